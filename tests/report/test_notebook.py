"""The view of a result that ends a notebook's cell."""

import re
from dataclasses import replace

import nbformat
import pandas as pd
from nbclient import NotebookClient
from report.cases import Page, case, many, stored


def test_a_real_kernel_shows_it(tmp_path):
    case("loans").save(tmp_path / "result")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("import elsewise as ew\new.load('result')")])
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": str(tmp_path)}}).execute()
    (output,) = notebook.cells[0].outputs
    assert output.data["text/plain"] == repr(case("loans"))
    assert "Row ann 2 options The model says 'bad'." in Page(output.data["text/html"]).text


def test_the_notebook_view_is_bounded_and_keeps_its_styles_to_itself():
    source = many(1_500)._repr_html_()
    assert len(source) < 300_000
    assert "Showing 10 of 1,500 rows" in source
    assert not {"script", "html", "body"} & set(re.findall(r"<(\w+)", source))
    assert " id=" not in source
    css = re.sub(r"/\*.*?\*/|@media[^{]*\{", "", re.search("<style>(.*)</style>", source, re.DOTALL)[1])
    selectors = [part.strip() for rule in re.findall(r"([^{}]+)\{", css) for part in rule.split(",")]
    assert len(selectors) > 50
    assert all(selector.startswith(".ew-report") for selector in selectors)


def test_the_notebook_view_stays_bounded_when_rows_are_huge():
    result = stored(case("wide"))
    huge = replace(result, changes=pd.concat([result.changes] * 5))
    assert len(huge._repr_html_()) < 130_000
