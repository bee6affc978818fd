"""The what-if page in Chromium, used as a case worker would use it. Text is typed key by key."""

import re

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from fastapi import FastAPI
from playwright.sync_api import expect
from serve.lending import explainer_of, returning_app, running

import elsewise as ew

TOKEN = "made-up-for-this-test"
PHONE = {"width": 360, "height": 700}
AXE = Axe()
expect.set_options(timeout=20_000)


def wide_app():
    """Eighty columns, of which only the last counts, with two clocks, a one-hot group and a date."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 100, (300, 77))).add_prefix("x")
    data["north"] = rng.integers(0, 2, len(data))
    data["south"], data["opened"] = 1 - data["north"], pd.date_range("2020-01-01", periods=len(data))
    data.loc[0, ["x0", "x1", "x76", "north", "south"]] = 30, 10, 20, 0, 1
    data["x2"] %= 3
    words = ew.Glossary(values={"x2": {0: "low", 1: "middle", 2: "high"}})
    stated = ew.Constraints(clocks={"x0": 1, "x1": 12}, one_hot={"site": ["north", "south"]})
    made = ew.Explainer(
        lambda rows: (rows["x76"] + 5.0 * rows["north"]).to_numpy(), data, constraints=stated, glossary=words
    )
    return ew.serve.app(made, ew.Range(70, None), rows=data)


def untargeted_app():
    data = pd.DataFrame({"wage": [*range(40, 0, -1)] * 2})
    return ew.serve.app(ew.Explainer(ew.Model(lambda rows: rows["wage"] > 20, output="label"), data), rows=data)


def spanish_app():
    """A policy. Its one case uses too much of its credit, and pays too much for its income."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"uso": rng.random(300).round(3), "sueldo": rng.integers(900, 6000, 300)})
    data["cuota"] = rng.uniform(100, 1500, 300).round(2)
    data.loc[0] = 0.627, 2000, 1000.5
    policy = ew.Policy(
        {"riesgo": (ew.Model(lambda rows: rows["uso"] < 0.4, output="label"), True), "carga": "cuota <= 0.4 * sueldo"}
    )
    words = ew.Glossary(language="es", units={"uso": "{:.0%}", "sueldo": "{:,.0f} €", "cuota": "{:,.2f} €"})
    limits = ew.Constraints(ranges={"cuota": (300, None)})
    return ew.serve.app(ew.Explainer(policy, data, constraints=limits, glossary=words), rows=data.head(1))


@pytest.fixture(scope="module")
def address(app):
    host = FastAPI()
    host.mount("/own/advice", ew.serve.app(explainer_of(), "good", token=TOKEN))
    host.mount("/either", untargeted_app())
    host.mount("/wide", wide_app())
    host.mount("/back", returning_app())
    host.mount("/es", spanish_app())
    host.mount("/", app)
    with running(host) as address:
        yield address


@pytest.fixture
def page(browser, address):
    """Any script error, breach of the policy or request to another site fails the test."""
    page, faults = browser.new_page(base_url=address, viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
    yield page
    page.close()
    assert not faults


def open_case(page, path="/", name="a0"):
    page.goto(path)
    page.locator("#query").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#options article").first).to_be_visible()


def box(page, name):
    return page.get_by_role("textbox", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, *names):
    for name in names:
        button(page, name).click()


def type_in(page, name, text, then="Tab"):
    box(page, name).select_text()
    page.keyboard.press("Backspace")
    page.keyboard.type(text)
    page.keyboard.press(then)


def expect_fault(page, name, message):
    expect(box(page, name)).to_have_attribute("aria-invalid", "true")
    expect(box(page, name)).to_have_accessible_description(re.compile(re.escape(message)))


def check_access(page):
    """axe finds nothing, in either theme, and nothing lies beyond the screen's sides."""
    expect(page.locator("#verdict.stale, #options.stale")).to_have_count(0)
    for scheme, options in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
        page.emulate_media(color_scheme=scheme)
        found = AXE.run(page, options={"resultTypes": ["violations"], **options})
        assert not found.violations_count, found.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_it_leads_with_the_decision_and_its_reasons_and_a_plan_is_built(page):
    open_case(page)
    expect(page.locator("#today")).to_contain_text("Refused")
    expect(page.locator("#reasons li").first).to_contain_text(re.compile("(Monthly income: .3,000|Degree: <b>no</b>)"))
    expect(page.get_by_text("Meets the target at $4,001 or more.")).to_be_visible()
    expect(page.get_by_text("It can only rise.")).to_be_visible()
    expect(box(page, "Age")).to_have_count(0)
    press(page, "Try it: Option A")
    expect(page.locator("#planned")).to_contain_text("Approved, which meets")
    press(page, "Clear changes", "Show all details")
    type_in(page, "Monthly income", "4750")
    expect(box(page, "Monthly income")).to_have_value("4,750")
    type_in(page, "Age", "45")
    expect(page.locator("#objections")).to_have_text("Age cannot change.")
    expect(page.locator("#planned")).to_contain_text("Approved, but ruled out")
    expect(page.locator("#print")).to_be_disabled()
    check_access(page)
    press(page, "Undo")
    expect(box(page, "Age")).to_have_value("40")


def test_a_typed_value_counts_as_meant_or_stays_marked_with_no_decision(page):
    open_case(page)
    for text, meant in {"$4 500": "4,500", " 3,900 ": "3,900"}.items():
        type_in(page, "Monthly income", text)
        expect(box(page, "Monthly income")).to_have_value(meant)
        expect(page.locator("#plan")).to_contain_text(f"${meant}")
    for text, message in {
        "45o0": "is not a number",
        "4,50,0": "is not a number",
        "4500,5": "is not a whole number",
        "": "Give a value",
        "-4500": "-$4,500 is far outside",
        "5.000": "can be read in two ways",
    }.items():
        type_in(page, "Monthly income", text)
        expect_fault(page, "Monthly income", message)
        expect(page.locator("#distance")).to_have_text("No decision until you check: Monthly income")
    type_in(page, "Loan", "4000")
    expect(box(page, "Monthly income")).to_have_value("5.000")
    expect_fault(page, "Monthly income", "can be read in two ways")
    expect(page.locator("#planned")).to_be_empty()
    expect(page.locator("#print")).to_be_disabled()
    check_access(page)
    press(page, "Use $5,000: Monthly income")
    expect(page.locator("#planned")).to_contain_text("Approved")
    type_in(page, "Monthly income", "45000")
    expect(page.locator("#planned")).to_be_empty()
    press(page, "Use $45,000 anyway: Monthly income")
    expect(page.locator("#planned")).to_contain_text("Approved")


def test_a_new_case_asks_for_every_value_under_a_prefix_and_a_token_that_lapses(page):
    page.goto("/own/advice/")
    page.get_by_label("Access token", exact=True).fill("wrong é")
    press(page, "Continue")
    expect(page.get_by_text("That token was not accepted.")).to_be_visible()
    check_access(page)
    page.keyboard.type(f"{TOKEN}\n")
    press(page, "Type in a case")
    type_in(page, "Age", "355")
    type_in(page, "Income", "3500", then="Enter")
    expect_fault(page, "Loan", "Give a value.")
    expect_fault(page, "Age", "far outside")
    expect(box(page, "Loan")).to_be_focused()
    expect(page.get_by_role("combobox", name="Degree")).to_have_accessible_description("Choose one.")
    check_access(page)
    for name, level in {"Degree": "none", "Sex": "f"}.items():
        page.get_by_role("combobox", name=name).select_option(level)
    for name, value in {"Loan": "10,000", "Term": "180", "Age": "40"}.items():
        type_in(page, name, value)
    page.get_by_role("combobox", name="Sex").press("Enter")
    expect(page.locator("#distance")).to_contain_text("38%")
    expect(page.locator("#options article").first).to_be_visible()

    page.route(
        "**/api/what-if",
        lambda route: route.continue_(headers={**route.request.headers, "authorization": "Bearer lapsed"}),
        times=1,
    )
    press(page, "Try it: Option A")
    expect(page.get_by_text("Your token is no longer accepted.")).to_be_visible()
    page.keyboard.type(f"{TOKEN}\n")
    expect(page.locator("#planned")).to_contain_text("Good")


@pytest.mark.parametrize("size", [{"width": 1280, "height": 800}, PHONE], ids=["desk", "phone"])
def test_a_comparison_comes_into_view_fits_and_marks_what_is_ruled_out(page, size):
    page.set_viewport_size(size)
    open_case(page)
    press(page, "Compare: Option A", "Compare: Option B")
    type_in(page, "Monthly income", "4750")
    press(page, "Compare: Your plan")
    decisions = page.locator("#comparison tbody tr").first.locator("td")
    expect(decisions).to_have_count(4)
    expect(page.locator("#comparison h3")).to_be_in_viewport()
    expect(decisions.last).to_be_in_viewport(ratio=1)
    expect(decisions.last).to_contain_text("Approved, which meets")
    press(page, "Lock: Monthly income")
    expect(decisions.last).to_contain_text(re.compile("Approved, but ruled out.*Monthly income cannot change"))
    check_access(page)


def test_work_stays_or_the_page_asks_and_a_correction_is_printed_on_one_sheet(page):
    open_case(page)
    press(page, "Compare: Option A", "Lock: Degree")
    type_in(page, "Monthly income", "4750")
    expect(page.locator("#options")).to_contain_text("Option")
    expect(page.locator(".stale")).to_have_count(0)
    names = page.locator("#options h4").all_inner_texts()
    press(page, "New case")
    check_access(page)
    press(page, "Keep working", "Correct the details", "Cancel")
    expect(page.locator("#options h4")).to_have_text(names)
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.evaluate("history.back()")
    assert asked.value.type == "beforeunload"

    press(page, "Correct the details")
    type_in(page, "Age", "41", then="Enter")
    expect(page.locator("#corrections")).to_contain_text("Age, 40 → 41")
    expect(page.locator("#plan li")).to_have_text(["Monthly income $3,000 → $4,750"])
    expect(page.locator("#wishes")).to_contain_text("Degree: locked")
    expect(page.get_by_role("columnheader")).to_have_text(["Today", "Option A"])
    press(page, "Print plan")
    sheet = page.get_by_role("dialog")
    for text in ("$4,750", "A0", "age is 41, and not 40"):
        expect(sheet.get_by_text(text)).to_be_visible()
    check_access(page)
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf())) == 1
    page.emulate_media(media="print")
    expect(page.get_by_role("button")).to_have_count(0)


def test_wishes_give_fresh_options_and_a_dead_end_offers_its_relaxation(page):
    open_case(page)
    press(page, "Show all details", "Lock: Loan", "Lock: Degree", "Lock: Term")
    expect(page.locator("#options article")).to_have_text([re.compile("Raise monthly income")])
    press(page, "Limit: Monthly income")
    type_in(page, "At most: Monthly income", "3900")
    expect(page.get_by_role("heading", name=re.compile("There is an option if you (unlock|let)"))).to_be_visible()
    expect(page.get_by_text("it would meet the target at $4,001 or more, which is ruled out.")).to_be_visible()
    expect(page.get_by_text("it would meet the target with “MSc”, which is ruled out.")).to_be_visible()
    check_access(page)
    press(page, "Allow that, and try it")
    expect(page.locator("#planned")).to_contain_text("Approved, which meets")
    expect(page.locator("#options article")).not_to_have_count(0)
    with page.expect_request("**/api/options") as request:
        press(page, "Hard: Monthly income")
    assert request.value.post_data_json["constraints"]["weights"] == {"income": 5}


def test_a_failure_is_told_by_its_cause_and_can_be_tried_again(page):
    open_case(page)
    for cause, answer in {
        "cannot be reached": lambda route: route.abort(),
        "too busy": lambda route: route.fulfill(status=503, json={"detail": "A queue is full."}),
    }.items():
        page.route("**/api/*", answer)
        type_in(page, "Monthly income", "4750")
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.locator("#distance")).to_have_text("There is no decision until the service answers.")
        page.unroute("**/api/*")
        press(page, "Try again")
        expect(page.locator("#planned")).to_contain_text("Approved")
        expect(page.get_by_role("alert")).to_be_empty()


def test_a_late_reply_never_overwrites_a_newer_one(page):
    open_case(page)
    held = {}

    def hold_the_first(route):
        if held.setdefault(route.request.url, route) is not route:
            route.continue_()

    page.route(re.compile("/api/(what-if|options)$"), hold_the_first)
    box(page, "Monthly income").fill("5000")
    box(page, "Monthly income").fill("3500")
    expect(page.locator("#distance")).to_contain_text("38%")
    press(page, "Lock: Degree", "Lock: Loan")
    options = page.locator("#options article")
    expect(options).to_have_text([re.compile("Raise monthly income")])
    assert len(held) == 2
    for route in held.values():
        with page.expect_request_finished(lambda request, route=route: request == route.request):
            route.continue_()
    page.evaluate("fetch('healthz').then((reply) => reply.json())")  # by now the page has read them
    assert "38%" in page.locator("#distance").inner_text()
    assert options.count() == 1


def test_the_keyboard_alone_is_enough_on_a_phones_screen(page):
    def tab_to(name):
        control = page.get_by_label(name, exact=True).or_(button(page, name))
        for _ in range(80):
            if control.evaluate("control => control === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"{name} cannot be reached")

    page.set_viewport_size(PHONE)
    page.goto("/")
    expect(page.get_by_label("Find by ID")).to_be_focused()
    check_access(page)
    page.keyboard.type("A0\n")
    expect(page.get_by_role("article", name="Option A")).to_be_visible()
    tab_to("Try it: Option A")
    page.keyboard.press("Enter")
    expect(page.locator("#planned")).to_contain_text("Approved, which meets the target")
    expect(page.get_by_role("button", name="Try it: Option A", pressed=True)).to_be_focused()
    tab_to("Show all details")
    page.keyboard.press("Enter")
    tab_to("Term, slider")
    page.keyboard.press("ArrowRight")
    expect(box(page, "Term")).to_have_value("360")
    expect(page.locator("#gauge .zone")).to_be_in_viewport()
    page.context.new_cdp_session(page).send("Page.setFontSizes", {"fontSizes": {"standard": 32}})
    expect(page.locator("body")).to_have_css("font-size", "32px")
    expect(page.locator("#bar")).to_have_css("position", "static")
    check_access(page)


def test_a_policy_shows_its_parts_in_the_glossarys_language_and_units(page):
    open_case(page, "/es/", "0")
    results = page.locator("#parts tbody td")
    expect(results).to_have_text([re.compile("no se cumple")] * 2)
    expect(page.locator("#reasons")).to_contain_text("Uso: 63%")
    expect(box(page, "Uso")).to_have_value("63")
    expect(box(page, "Cuota")).to_have_value("1.000,50")
    type_in(page, "Uso", "32.5 %")
    expect(box(page, "Uso")).to_have_value("32,5")
    expect(page.locator("#distance")).to_have_text("Requisitos cumplidos: 1 de 2.")
    type_in(page, "Sueldo", "2.600")
    expect(page.locator("#plan")).to_contain_text("2.000 € → 2.600 €")
    expect(results).to_have_text(["✗ no se cumple", "✓ se cumple"] * 2)
    type_in(page, "Cuota", "900.5")
    expect(box(page, "Cuota")).to_have_value("900,50")
    press(page, "Limitar: Cuota")
    type_in(page, "Como máximo: Cuota", "200")
    expect_fault(page, "Como máximo: Cuota", "contradice los límites que fija este servicio. Este dato debe")
    expect(page.locator("#planned")).to_contain_text("Cumple los criterios")
    check_access(page)


def test_someone_who_is_back_sees_how_far_they_have_come(page):
    open_case(page, "/back/")
    step = page.locator("#progress li")
    expect(step).to_have_text("Monthly income: $3,000 → $4,00159% of the way. Today: $3,600.")
    expect(page.get_by_role("article", name="Option A")).to_contain_text("from $3,600 to")
    check_access(page)
    press(page, "Correct the details")
    type_in(page, "Monthly income", "4100", then="Enter")
    expect(step).to_contain_text("Done. Today: $4,100.")
    expect(page.locator("#today")).to_contain_text("Approved")


def test_a_wide_table_shows_what_matters_first(page):
    open_case(page, "/wide/", "0")
    expect(page.get_by_text("Meets the target at 70 or more.")).to_be_visible()
    assert page.locator(".feature").count() <= 5
    page.get_by_label("Find a detail").fill("x")
    expect(page.get_by_role("combobox", name="X2").locator("option")).to_have_text(["low", "middle", "high"])
    type_in(page, "X0", "32")
    expect(box(page, "X1")).to_have_value("34")
    page.get_by_label("Find a detail").fill("site")
    page.get_by_role("combobox", name="Site").select_option("north")
    expect(page.locator("#distance")).to_have_text("Prediction: 25. That is 45 below the 70 needed.")
    expect(page.locator("#objections")).to_be_empty()
    press(page, "Correct the details")
    type_in(page, "Opened", "last May", then="Enter")
    expect_fault(page, "Opened", "This cannot be read.")


def test_no_plan_is_printed_without_a_target(page):
    open_case(page, "/either/", "0")
    page.get_by_role("button", name="Try it").first.click()
    expect(page.locator("#verdict")).not_to_have_class(re.compile("stale"))
    button(page, "Print plan").click(force=True)
    expect(page.locator("#problems")).to_contain_text("name the target")
    expect(page.locator("#letter")).to_be_hidden()
