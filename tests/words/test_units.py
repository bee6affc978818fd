"""A unit is a template with one number in it, and can reach nothing else."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewise as ew
from elsewise.presentation.language import Language
from elsewise.presentation.units import Unit

QUICK = settings(max_examples=200, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize(
    "template", ["${:,.0f}", "{:.1%}", "{0:.2f} kg", "{:+.3g}", "{:.2e} m", "{{{:08.1f}}}", "{:_.0f}"]
)
@pytest.mark.parametrize("value", [0.0, 0.256, 7.0, 4200.75, 12_345_678.9])
def test_a_number_is_written_as_python_writes_it(template, value):
    assert Unit.parse(template).write(value) == template.format(value)


@pytest.mark.parametrize(
    ("template", "value", "text"),
    [("{} months", 8.0, "8 months"), ("{:,d}", 4200.0, "4,200"), ("${:,.0f}", -5.0, "-$5"), ("{}", 1 / 3, "0.33333")],
)
def test_a_number_is_written_as_people_write_it(template, value, text):
    assert Unit.parse(template).write(value) == text


@pytest.mark.parametrize(
    "template",
    [
        *("{0.__class__}", "{.real}", "{0[0]}", "{name}", "{1}", "{!r}", "{:{}}", "{:{0.real}}", "{:c}", "{:n}"),
        *("{} {}", "no number", "{", "{:>999999999}", "{:.999999999f}", "x" * 100 + "{}"),
    ],
)
def test_a_template_that_asks_for_more_than_its_number_is_refused(template):
    with pytest.raises(ew.InputError, match="The unit of 'income'") as caught:
        ew.Glossary(units={"income": template})
    assert caught.value.column == "income"


@QUICK
@given(st.text("0123456789.,_+- <>^=#!:[]{}zdfFeEgGsn%r", max_size=6), st.floats(-1e9, 1e9))
def test_any_template_is_refused_or_gives_a_short_text(spec, value):
    try:
        unit = Unit.parse(f"{{:{spec}}}")
    except ew.InputError:
        return
    assert len(unit.write(value)) < 60


@QUICK
@given(st.sampled_from(["{}", "${:,.0f}", "{:.1f}", "{:.2g}"]), st.floats(0.01, 1e9), st.floats(0, 1), st.floats(0, 1))
def test_rounding_stays_where_it_is_told_to(template, value, below, above):
    text = Unit.parse(template).write(value, value - below, value + above)
    assert value - below <= float(re.sub("[$,]", "", text)) <= value + above


@pytest.mark.parametrize(
    ("template", "language", "one"),
    [
        ("{} months", "en", "1 month"),
        ("{} late payments", "en", "1 late payment"),
        ("{} inquiries", "en", "1 inquiry"),
        ("{} searches", "en", "1 search"),
        ("{} hours per week", "en", "1 hour per week"),
        ("{} per class", "en", "1 per class"),
        ("{} ms", "en", "1 ms"),
        ("{} gross", "en", "1 gross"),
        ("{:.1f} years", "en", "1.0 years"),
        ("{} child|{} children", "en", "1 child"),
        ("{} meses", "es", "1 mes"),
    ],
)
def test_one_is_singular(template, language, one):
    unit = Unit.parse(template, Language(language))
    assert unit.write(1.0) == one
    assert unit.write(2.0) == template.split("|")[-1].format(2)


def test_a_percentage_keeps_its_last_digit():
    value = 7.123456789012347
    assert Unit.parse("{:.1%}").write(value, value, value) == "712.3456789012347%"
