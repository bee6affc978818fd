"""The report and the page for one person in headless Chromium, opened from a file."""

import re
from dataclasses import replace

import pandas as pd
import pytest
from report.cases import HOSTILE, LOANS, Steps, case, loan_data, two_classes

import elsewise as ew

DESKTOP, PHONE = {"width": 1100, "height": 800}, {"width": 390, "height": 800}
LABELS = [str(number) for number in range(350) if number != 12]
# Each word or number that takes two lines, and each piece of text that is off the screen.
BROKEN_OR_LOST = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), found = [];
  for (let node; (node = walker.nextNode()); ) {
    if (node.parentElement.closest("noscript, select, [hidden], #record")) continue;
    for (const word of node.data.matchAll(/[\\w.,]+/g)) {
      const range = new Range();
      range.setStart(node, word.index), range.setEnd(node, word.index + word[0].length);
      const boxes = [...range.getClientRects()];
      if (boxes.length ? boxes.length > 1 || boxes[0].right > innerWidth : !node.parentElement.closest("thead"))
        found.push(word[0]);
    }
  }
  return found;
}"""


@pytest.fixture(scope="module")
def result():
    data = loan_data(len(LABELS)).rename(columns={"debt": "outstanding_credit_amount"})
    model = ew.Model(
        lambda rows: LOANS.model(rows.set_axis(["income", "debt", "region"], axis=1)),
        output="proba",
        classes=["bad", "good"],
    )
    explainer = ew.Explainer(model, data, method=Steps(((20, 0, 0), (0, -20, 0), (30, 5, 0))))
    found = explainer.explain(data.set_axis(LABELS), "good", n=3, progress=False)
    return replace(found, run=found.run | {"files": {"data": "/private/applicants.csv"}}, _origin=None)


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    result.to_html(path, group="region")
    return path


@pytest.fixture(scope="module")
def three_options(result):
    """The label of a row that has three."""
    return LABELS[result.summary.query("rank == 3")["row"].iloc[0]]


@pytest.fixture
def visit(browser):
    contexts, errors = [], []

    def opened(path, viewport=DESKTOP, **options):
        contexts.append(browser.new_context(viewport=viewport, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert errors == []


def names(page):
    return page.locator("main article:visible h3 bdi").all_text_contents()


def sheets(page):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter")))  # shorter than A4


def printed(page):
    page.emulate_media(media="print")
    return page.inner_text("body")


def test_every_row_can_be_reached_and_the_first_result_is_in_view(visit, report):
    page = visit(report)
    assert names(page) == LABELS[:100]
    for act, expected in (
        (lambda: page.click("#next"), LABELS[100:200]),
        (lambda: page.click("#previous"), LABELS[:100]),
        (lambda: page.click("#all"), LABELS),
        (lambda: page.fill("#query", "349"), ["349"]),
    ):
        page.locator("#cards article").nth(60).scroll_into_view_if_needed()
        act()
        assert page.locator("#cards h3 bdi").all_text_contents() == expected
        finder, first = (page.locator(name).first.bounding_box() for name in ("#finder", "#cards article"))
        assert 0 <= finder["y"] < finder["y"] + finder["height"] <= first["y"] < DESKTOP["height"] / 2


def test_a_name_finds_its_row_alone_or_says_that_it_is_absent(visit, report, result):
    page = visit(report)
    for typed in ("10", "row 10"):
        page.fill("#query", typed)
        assert names(page) == ["10"]
    page.fill("#query", "12")
    assert (names(page), page.inner_text("#showing")) == ([], "Row “12” is not in this report.")
    page.click("#mentions")
    assert "112" in names(page)
    page.fill("#query", "Smith")
    assert page.inner_text("#showing") == "“Smith” is not in this report, as a name or as text."
    page.fill("#query", "Credit Amount")
    changed = result.changes.query("feature == 'outstanding_credit_amount'")["row"].unique()
    assert names(page) == [LABELS[row] for row in changed[:100]]


def test_the_controls_and_the_list_agree_after_back(visit, report, result):
    page = visit(report)
    page.select_option("#kind", "ew-not_found")
    page.fill("#query", "no answer")
    expected = list(result.status.query("status == 'not_found'").index[:100])
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#kind"), page.input_value("#query")) == ("ew-not_found", "no answer")
    assert names(page) == expected


def test_a_copy_of_the_live_page_holds_every_row_once(visit, report, tmp_path):
    page, copy = visit(report), tmp_path / "copy.html"
    page.fill("#query", "200")
    copy.write_text(page.content(), "utf-8")
    page = visit(copy)
    page.click("#all")
    assert page.locator("#cards h3 bdi").all_text_contents() == LABELS
    for path in (report, copy):
        assert names(visit(path, java_script_enabled=False)) == LABELS


def test_a_row_that_is_found_prints_as_its_own_sheet(visit, report, three_options):
    page = visit(report)
    page.fill("#query", three_options)
    assert sheets(page) == 1
    text = printed(page)
    assert re.findall(r"(?:Row|Reference:) (\d+)", text) == [three_options]
    assert "Option 3" in text
    assert not re.search("harder|applicants.csv|own effect|Incoherent", text)


def test_a_search_prints_all_its_rows_and_nothing_about_the_others(visit, report, result):
    page = visit(report)
    page.select_option("#kind", "ew-already_met")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    met, text = result.status.query("status == 'already_met'").index, printed(page)
    assert len(met) > 100
    assert re.findall(r"Row (\d+)", text) == list(met)
    assert not re.search("harder|applicants.csv", text)


def test_a_rows_own_page_is_saved_without_the_others(visit, report, result, three_options, tmp_path):
    page = visit(report)
    page.locator("#cards article", has=page.locator(f"bdi:text-is('{three_options}')")).get_by_text("Own page").click()
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "saved.html")
    source = (tmp_path / "saved.html").read_text("utf-8")
    assert re.findall("Reference: (.*?)<", source) == [three_options]
    assert not re.search("<script|harder|applicants.csv", source)
    result.to_html(tmp_path / "letter.html", row=LABELS.index(three_options))
    assert visit(tmp_path / "saved.html").inner_text("body") == visit(tmp_path / "letter.html").inner_text("body")
    page.click("#back")
    page.wait_for_selector("#cards")
    assert names(page) == LABELS[:100]


@pytest.mark.parametrize("changes", [1, 4, 7, 12])
def test_three_options_fit_one_sheet(changes, visit, tmp_path):
    columns = [f"amount_on_savings_account_{number}" for number in range(3 * changes)]
    data = pd.DataFrame(pd.concat([loan_data()["income"].sample(frac=1, random_state=seed, ignore_index=True) * 100
                                   for seed in range(len(columns))], axis=1, keys=columns))  # fmt: skip
    moves = [[2000 * (column // changes == option) for column in range(len(columns))] for option in range(3)]
    model = ew.Model(lambda rows: two_classes(rows.sum(axis=1) / 1000 - 2 * changes + 0.5), output="proba")
    explainer = ew.Explainer(model, data, method=Steps(moves), constraints=ew.Constraints(increase=columns))
    result = explainer.explain(data[:1] * 0, 1, n=3)
    assert result.summary["changed"].tolist() == [changes] * 3
    result.to_html(tmp_path / "letter.html", row=0)
    assert sheets(visit(tmp_path / "letter.html")) == 1


def test_a_phone_loses_nothing_and_breaks_no_word(visit, result, three_options, tmp_path):
    rows = result.status.index[:40]
    small = replace(result, **{name: getattr(result, name).query("row < 40") for name in ("summary", "details")})
    small = replace(small, changes=result.changes.query("row < 40"))
    small = replace(small, **{name: getattr(result, name).loc[rows] for name in ("status", "outcomes", "rows")})
    small.to_html(tmp_path / "report.html", group="region")
    result.to_html(tmp_path / "letter.html", row=LABELS.index(three_options))
    for name in ("letter.html", "report.html"):
        page = visit(tmp_path / name, PHONE)
        assert page.evaluate(BROKEN_OR_LOST) == []
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    # The header of a table gives way to a label in each cell.
    labels = page.locator(".ew-groups tbody tr").first.locator("td")
    shown = labels.evaluate_all("cells => cells.map(cell => getComputedStyle(cell, '::before').content)")
    assert shown == [f'"{name}: "' for name in page.locator(".ew-groups thead th").all_text_contents()[1:]]


def test_users_text_stays_text(visit, tmp_path):
    result, title = case("hostile"), "</title>" + HOSTILE[0]
    result.to_html(tmp_path / "report.html", group=HOSTILE[2], title=title)
    page, labels = visit(tmp_path / "report.html", PHONE), list(result.status.index)
    assert (page.title(), page.locator("script").count(), names(page)) == (title, 1, labels)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    for typed, row in (("_GROße 收入3", 3), (labels[4], 4), (labels[0], 0)):
        page.fill("#query", typed)
        assert names(page) == [labels[row]]
    page.get_by_role("button", name="Own page").click()
    assert (page.inner_text("#letter .ew-reference"), page.inner_text("#letter h1")) == (
        f"Reference: {labels[0]}",
        title,
    )
    assert page.locator("script").count() == 1


def test_a_report_with_no_target_opens_and_prints_no_letter(visit, tmp_path):
    data = loan_data(20)
    ew.Explainer(LOANS, data).explain(data[:3]).to_html(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    page.fill("#query", "1")
    assert names(page) == ["1"] and not page.get_by_role("button", name="Own page").count()
    page.emulate_media(media="print")
    assert not page.is_visible("#letter")
