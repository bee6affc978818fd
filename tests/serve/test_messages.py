"""The page's sentences: the Spanish has every one, and a user's catalogue can add a language."""

import ast
import json
import re
from pathlib import Path

import pytest
from babel.messages.pofile import read_po
from fastapi.testclient import TestClient
from serve.lending import ROW, explainer_of

import elsewise as ew

SOURCE = Path(ew.serve.__file__).parent


def messages_in_the_code():
    for path in sorted(SOURCE.glob("page/*")):
        yield from map(json.loads, re.findall(r'\bsay\(("(?:[^"\\]|\\.)*")', path.read_text(encoding="utf-8")))
    for path in sorted(SOURCE.glob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "say":
                yield node.args[0].value


def test_the_spanish_has_every_message_and_no_other():
    with (SOURCE / "catalogues" / "es.po").open("rb") as file:
        spanish = {message.id for message in read_po(file) if message.id and message.string}
    assert spanish == set(messages_in_the_code())


def test_a_users_catalogue_gives_the_page_another_language(tmp_path):
    entries = {"What if?": "Was wäre, <wenn>?", "Today": "Heute", "the {end} needed": "den nötigen {end}"}
    text = "\n".join(f'msgid "{english}"\nmsgstr "{own}"\n' for english, own in entries.items())
    (tmp_path / "de.po").write_text(text, encoding="utf-8")
    with pytest.warns(UserWarning):  # it lacks the letters' sentences
        words = ew.Glossary(language="de", catalogue=tmp_path / "de.po")
    client = TestClient(ew.serve.app(explainer_of(glossary=words), "good"))
    assert '<html lang="de">' in (page := client.get("/").text) and "<h1>Was wäre, &lt;wenn&gt;?</h1>" in page
    assert '"Today": "Heute"' in (script := client.get("/page/catalogue.js").text) and 'decimal = ","' in script
    assert "den nötigen 50%" in client.post("/api/what-if", json={"row": ROW}).json()["before"]["distance"]
