"""The what-if page in Chromium, used as a case worker would use it."""

import re

import numpy as np
import pandas as pd
import pytest
from fastapi import FastAPI
from playwright.sync_api import expect
from serve.lending import DATA, explainer, running

import elsewise as ew

TOKEN = "made-up-for-this-test"
expect.set_options(timeout=20_000)


def wide_app():
    """Sixty columns, of which only the last counts, with two clocks and a one-hot group."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 100, (300, 60))).add_prefix("x")
    data["north"] = rng.integers(0, 2, len(data))
    data["south"] = 1 - data["north"]
    data.loc[0, ["x0", "x1", "x59", "north", "south"]] = 30, 10, 20, 0, 1
    stated = ew.Constraints(clocks={"x0": 1, "x1": 12}, one_hot={"site": ["north", "south"]})
    made = ew.Explainer(lambda rows: (rows["x59"] + 5.0 * rows["north"]).to_numpy(), data, constraints=stated)
    return ew.serve.app(made, ew.Range(70, None), rows=data)


@pytest.fixture(scope="module")
def address(app):
    host = FastAPI()
    host.mount("/own/advice", ew.serve.app(explainer(), "good", token=TOKEN))
    host.mount("/wide", wide_app())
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
    page.get_by_label("Find by ID").fill(name)
    page.keyboard.press("Enter")
    expect(page.get_by_role("article", name="Option A")).to_be_visible()


def box(page, name):
    return page.get_by_role("spinbutton", name=name, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_option_is_applied_adjusted_compared_undone_and_printed(page):
    open_case(page)
    expect(page.locator("#today")).to_contain_text("refused")
    expect(page.get_by_text("Meets the target at $4,001 or more.")).to_be_visible()
    expect(page.get_by_role("combobox", name="Degree")).to_contain_text("<b>no</b> degree")
    expect(page.get_by_text("It can only rise.")).to_be_visible()
    press(page, "Try it: Option A")
    expect(page.locator("#planned")).to_contain_text("approved")
    press(page, "Compare: Option A")
    press(page, "Clear changes")
    box(page, "Monthly income").fill("4750")
    press(page, "Compare: your plan")
    expect(page.get_by_role("columnheader")).to_have_text(["Today", "Option A", "Plan 1"])
    expect(page.get_by_role("row", name="Monthly income")).to_contain_text("$4,750")
    box(page, "Age").fill("45")
    expect(page.locator("#objections")).to_have_text("Age cannot change.")
    expect(page.locator("#print")).to_be_disabled()
    press(page, "Undo")
    expect(box(page, "Age")).to_have_value("40")
    press(page, "Print plan")
    sheet = page.frame_locator("#sheet").locator("body")
    expect(sheet).to_contain_text("$4,750")
    expect(sheet).to_contain_text("Applicant A0")


def test_wishes_give_fresh_options_and_a_dead_end_offers_its_relaxation(page):
    open_case(page)
    for name in ("Loan", "Degree", "Term"):
        press(page, f"Lock: {name}")
    expect(page.locator("#options article")).to_have_text([re.compile("Raise monthly income")])
    press(page, "Limit: Monthly income")
    box(page, "Monthly income, at most").fill("3900")
    page.keyboard.press("Tab")
    expect(page.get_by_role("heading", name=re.compile("There is an option if you (unlock|let)"))).to_be_visible()
    expect(page.get_by_text("it would meet the target at $4,001 or more, which is ruled out.")).to_be_visible()
    expect(page.get_by_text("it would meet the target with “MSc”, which is ruled out.")).to_be_visible()
    press(page, "Allow that, and try it")
    expect(page.locator("#planned")).to_contain_text("approved")
    expect(page.locator("#options article")).not_to_have_count(0)
    expect(page.locator("#objections")).to_be_empty()
    with page.expect_request("**/api/explain") as request:
        press(page, "Hard: Monthly income")
    assert request.value.post_data_json["constraints"]["weights"] == {"income": 5}


def test_a_late_reply_never_overwrites_a_newer_one(page):
    open_case(page)
    held = {}

    def hold_the_first(route):
        if held.setdefault(route.request.url, route) is not route:
            route.continue_()

    page.route(re.compile("/api/(what-if|explain)$"), hold_the_first)
    box(page, "Monthly income").fill("5000")
    box(page, "Monthly income").fill("3500")
    expect(page.locator("#distance")).to_contain_text("38%")
    press(page, "Lock: Degree")
    press(page, "Lock: Loan")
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
        control = page.get_by_label(name, exact=True).or_(page.get_by_role("button", name=name, exact=True))
        for _ in range(80):
            if control.evaluate("control => control === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"{name} cannot be reached")

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/")
    expect(page.get_by_label("Find by ID")).to_be_focused()
    page.keyboard.type("A0\n")
    expect(page.get_by_role("article", name="Option A")).to_be_visible()
    tab_to("Try it: Option A")
    page.keyboard.press("Enter")
    expect(page.locator("#planned")).to_contain_text("approved, which meets the target")
    expect(page.get_by_role("button", name="Try it: Option A", pressed=True)).to_be_focused()
    tab_to("Term, slider")
    page.keyboard.press("ArrowRight")
    expect(box(page, "Term")).to_have_value("360")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    nameless = "all => all.filter((one) => !one.labels.length && !one.ariaLabel && !one.textContent.trim()).length"
    assert page.locator("input, select, button").evaluate_all(nameless) == 0


def test_a_case_is_typed_in_under_a_prefix_and_a_token(page):
    page.goto("/own/advice/")
    page.get_by_label("Access token").fill("wrong é")
    press(page, "Continue")
    expect(page.get_by_text("That token was not accepted.")).to_be_visible()
    page.get_by_label("Access token").fill(TOKEN)
    press(page, "Continue")
    press(page, "Type in a case")
    expect(box(page, "Age")).to_have_value(str(DATA.age.quantile(0.5, interpolation="lower")))
    box(page, "Monthly income").fill("")
    press(page, "Show the decision")
    expect(page.get_by_text("It may need a value for 'monthly income'.")).to_be_visible()
    for name, value in {"Monthly income": "3500", "Loan": "10000", "Age": "40"}.items():
        box(page, name).fill(value)
    page.get_by_role("combobox", name="Degree").select_option(index=0)
    press(page, "Show the decision")
    expect(page.locator("#distance")).to_contain_text("38%")


def test_a_wide_table_shows_what_matters_first(page):
    open_case(page, "/wide/", "0")
    expect(page.get_by_text("Meets the target at 70 or more.")).to_be_visible()
    assert page.locator(".feature").count() < 10
    page.get_by_label("Find a detail").fill("x")
    box(page, "X0").fill("32")
    expect(box(page, "X1")).to_have_value("34")
    page.get_by_label("Find a detail").fill("site")
    page.get_by_role("combobox", name="Site").select_option("north")
    expect(page.locator("#distance")).to_have_text("The prediction is 25: 45 below the 70 needed.")
    expect(page.locator("#objections")).to_be_empty()
