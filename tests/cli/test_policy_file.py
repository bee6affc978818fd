"""`--policy`: the answers pass every part, as the models and the formula judge them by themselves."""

from pathlib import Path

import pytest
import skops.io
from sklearn.linear_model import LinearRegression

pytestmark = pytest.mark.usefixtures("no_report")


def test_answers_pass_every_part(run, loans, linear, read):
    premium = LinearRegression().fit(loans[["debt"]], 10 * loans["debt"])
    Path("rules").mkdir()
    skops.io.dump(premium, "rules/premium.skops")
    Path("rules/policy.toml").write_text(
        'earns = "INCOME >= 2500"\n[risk]\nmodel = "../linear.skops"\ntarget = "GOOD"\nat_least = 0.8\n'
        '[premium]\nmodel = "premium.skops"\nrange = [-inf, 120]\n'
    )
    run("explain loans.csv --policy rules/policy.toml --ignore risk --id case --limit 8 --out out")
    answers = read("out/counterfactuals.csv")
    assert len(answers) == 8 and not Path("out/model.skops").exists()
    assert (answers["income"] >= 2500).all() and (answers["debt"] <= 12).all()
    assert (linear.predict_proba(answers[linear.feature_names_in_])[:, 1] >= 0.8).all()


def test_a_part_with_no_file_means_the_model_that_is_trained(run, loans, read):
    Path("policy.json").write_text('{"risk": {"target": "good"}, "light": "debt <= 10"}')
    run("explain loans.csv --policy policy.json --label risk --id case --limit 4 --out out")
    answers = read("out/counterfactuals.csv")
    model = skops.io.load("out/model.skops", trusted=skops.io.get_untrusted_types(file="out/model.skops"))
    assert len(answers) == 4 and (answers["debt"] <= 10).all()
    assert (model.predict(answers[model.feature_names_in_]) == "good").all()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("", "", "states no part"),
        ("a = 3", "", "neither a formula nor a model"),
        ('a = "wage > 3"', "", "'wage', which is not a column"),
        ('[a]\ntarget = "good"\nmodle = "x"', "", "no key 'modle'"),
        ('[a]\ntarget = "good"', "", "--label is missing"),
        ('[a]\ntarget = "fine"\nmodel = "linear.skops"', "", "part 'a'"),
        ('a = "debt < 3"', "--target good", "--target does not go with --policy"),
        ('a = "debt < 3"', "--model linear.skops", "uses --model"),
    ],
)
def test_a_bad_policy_is_refused(run, loans, text, flags, message):
    Path("policy.toml").write_text(text)
    assert message in run(f"explain loans.csv --policy policy.toml --out out {flags}", status=2).err


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ('target = "godo"', "`target`: There is no label 'godo'"),
        ('target = "godo"\nmodel = "linear.skops"', "`target`: There is no label 'godo'"),
        ('target = "good"\n[b]\ntarget = "godo"', "part 'b'"),
        ('range = [0, 1]\nmodel = "linear.skops"', "`range` is for a regression"),
        ('range = [0, 1]\ntarget = "good"', "Keep one kind"),
        ("range = [0, 1]\nat_least = 0.5", "Keep one kind"),
        ('range = [0, "many"]', "`range` takes two numbers"),
        ('target = "good"\nat_least = 70', "`at_least` must be above 0"),
        ("target = []", "names no class"),
    ],
)
def test_a_fault_in_the_file_is_not_blamed_on_a_flag(run, loans, entries, message):
    Path("policy.toml").write_text(f"[a]\n{entries}")
    said = " ".join(
        run("explain loans.csv --policy policy.toml --label risk --id case --out out", status=2).err.split()
    )
    assert message in said and "part '" in said
    assert "--" not in said and "Training" not in said


@pytest.mark.parametrize(
    ("entry", "label", "cure"), [("range = [0, 1]", "risk", "`target`"), ("target = 1", "debt", "`range`")]
)
def test_a_label_of_the_other_kind_asks_for_a_key_of_the_file(run, loans, entry, label, cure):
    Path("policy.toml").write_text(f"[a]\n{entry}")
    said = run(f"explain loans.csv --policy policy.toml --label {label} --id case --out out", status=2).err
    assert f"give {cure} in the policy" in " ".join(said.split())
