"""Sentences, numbers and dates in other languages, from our catalogue and from a user's."""

from dataclasses import replace
from importlib.resources import files
from io import StringIO

import pandas as pd
import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po
from report.cases import Page, html

import elsewise as ew

SOURCE = files("elsewise.presentation")
SPANISH = (SOURCE / "catalogues/es.po").read_text(encoding="utf-8")
DATA = pd.DataFrame({"pay": [12000.5 + 250 * step for step in range(40)], "months": range(40)}).assign(
    months=lambda rows: rows["months"] * 7 % 40
)
MODEL = ew.Model(lambda rows: (rows["pay"] >= 15000.5) & (rows["months"] >= 3), output="label")
STEP = "raise {name} from {old} to {new}"


def explained(glossary):
    limits = ew.Constraints(allowed={"pay": [15000.5]}, clocks={"months": 12})
    result = ew.Explainer(MODEL, DATA, constraints=limits, glossary=glossary).explain(
        {"pay": 12000.5, "months": 2}, True
    )
    return replace(result, run=result.run | {"time": "2031-03-09T10:00:00+01:00"})


def catalogue(folder, text):
    (folder / "own.po").write_text(text, encoding="utf-8")
    return folder / "own.po"


def test_the_spanish_catalogue_has_every_message_and_no_other():
    keywords = {"say": None, "later": None, "plural": (1, 2)}
    used = {message for _, _, message, _, _ in extract_from_dir(str(SOURCE), keywords=keywords)}
    held = {message.id: message.string for message in read_po(StringIO(SPANISH)) if message.id}
    assert used == set(held)
    assert all(text and all(text) for text in held.values())


@pytest.mark.parametrize(
    ("language", "parts"),
    [
        ("en", ["9 March 2031", "from 12,000.5 to 15,000.5", "1 month"]),
        ("en-US", ["March 9, 2031"]),
        ("es", ["9 de marzo de 2031", "Aumentar pay de 12.000,5 a 15.000,5.", "Esperar 1 mes"]),
        ("es_MX", ["de 12,000.5 a 15,000.5"]),
    ],
)
def test_a_letter_follows_its_language(language, parts):
    source = html(explained(ew.Glossary(language=language)), row=0)
    assert f'<html lang="{language.replace("_", "-")}">' in source
    assert [part for part in parts if part not in Page(source).text] == []


def test_tables_and_the_report_stay_in_english():
    result = replace(explained(ew.Glossary(language="es")), _origin=None)
    assert result.describe().startswith("Fila 0: el modelo indica")
    assert "Raise pay from 12,000.5" in Page(html(result)).text and "Aumentar pay" in html(result)
    assert result.outcomes["goal"].item() == "class True"


def test_a_users_language_is_stored_with_the_result(tmp_path):
    catalogue(tmp_path, SPANISH.replace('aumentar {name} de {old} a {new}"', '{name} von {old} auf {new} erhöhen"'))
    (tmp_path / "words.toml").write_text('language = "de"\ncatalogue = "own.po"')
    explained(ew.Glossary.from_file(tmp_path / "words.toml")).save(tmp_path / "result")
    (tmp_path / "own.po").unlink()
    text = Page(html(ew.load(tmp_path / "result"), row=0)).text
    assert "9. März 2031" in text and "Pay von 12.000,5 auf 15.000,5 erhöhen." in text


def test_a_few_sentences_can_be_replaced_and_a_gap_in_a_new_language_is_warned_of(tmp_path):
    own = catalogue(tmp_path, f'msgid "{STEP}"\nmsgstr "take {{name}} from {{old}} up to {{new}} {{0.real}}"\n')
    assert "take pay from 12,000.5 up to 15,000.5 {0.real}" in explained(ew.Glossary(catalogue=own)).describe()
    assert "esperar 1 mes" in explained(ew.Glossary(language="es", catalogue=own)).describe()
    with pytest.warns(UserWarning, match="will be in English"):
        ew.Glossary(language="fr", catalogue=own)


@pytest.mark.parametrize(
    ("language", "text", "message"),
    [
        ("fr", None, "no sentences in the language 'fr'.*`catalogue`"),
        ("Spanish", None, "no language 'Spanish'"),
        ("en", f'msgid "{STEP}"\nmsgstr "raise {{name}}"', "does not have the places"),
        ("en", f'msgid "{STEP}"\nmsgstr "{{name}} {{old}} {{new}} {{other}}"', "does not have the places"),
        ("en", "Dear reader", "no valid .po file"),
    ],
)
def test_a_fault_is_named_at_once(language, text, message, tmp_path):
    with pytest.raises(ew.InputError, match=message):
        ew.Glossary(language=language, catalogue=text and catalogue(tmp_path, text))
