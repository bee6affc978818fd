"""The examples in the manual and in docstrings run, and the manual's links lead somewhere."""

import doctest
import re
from contextlib import redirect_stdout
from importlib import import_module
from io import StringIO
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(?P<code>.*?)^```(?:\n\n```text\n(?P<output>.*?)^```)?", re.DOTALL | re.MULTILINE)
WITH_EXAMPLES = [page for page in PAGES if EXAMPLE.search(page.read_text(encoding="utf-8"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)


def run_examples(page, rewrite):
    """A text block right under an example is its output. It is not compared, since numbers differ between machines."""
    names, text = {"__name__": "__main__"}, page.read_text(encoding="utf-8")

    def with_output(example):
        with redirect_stdout(StringIO()) as printed:
            exec(compile(example["code"], page.name, "exec"), names)
        if example["output"] is None:
            return example[0]
        assert printed.getvalue().strip(), f"{page.name} shows output under an example that prints nothing"
        return f"{text[example.start() : example.start('output')]}{printed.getvalue().rstrip()}\n```"

    fresh = EXAMPLE.sub(with_output, text)
    if rewrite and fresh != text:
        page.write_text(fresh, encoding="utf-8", newline="\n")


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, pytestconfig):
    run_examples(page, pytestconfig.getoption("--rewrite-output"))


def test_only_the_output_under_an_example_is_rewritten(tmp_path):
    page = tmp_path / "page.md"
    text = "```python\nx = 2\nprint(x)\n```\n\nA tree:\n\n```text\nkept\n```\n\n"
    text += "```python\nprint(x * 3)\n```\n\n```text\nstale\n```\n\nThe end.\n"
    page.write_text(text)
    run_examples(page, rewrite=False)
    assert page.read_text() == text
    run_examples(page, rewrite=True)
    assert page.read_text() == text.replace("stale", "6")


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    outcome = doctest.testmod(import_module(name), optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
