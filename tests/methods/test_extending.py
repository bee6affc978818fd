"""A user's own method, and the methods of an installation without torch."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

import elsewise as ew

X, Y = load_iris(return_X_y=True, as_frame=True)
MODEL = LogisticRegression(max_iter=500).fit(X, Y)
TORCH_FREE = {"codice", "codice-paper", "codice-l1", "nearest", "pareto", "growing-spheres", "causal-gp"}
TORCH_FREE |= {"face", "face-kde", "face-epsilon", "durable", "likely", "exact"}
WITHOUT_TORCH = """
import json, sys
from dataclasses import replace

class NoTorch:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in ("torch", "zuko"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, NoTorch())
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier
import elsewise as ew

X, y = (part[::3] for part in load_iris(return_X_y=True))
model, said = DecisionTreeClassifier(random_state=0).fit(X, y), {}
for name in ew.methods.names():
    method = ew.methods.get(name)
    method = replace(method, graph={3: [2]}) if name.startswith("causal") else method
    try:
        said[name] = ew.Explainer(model, X, labels=y, method=method).explain(X[-1:], 1).status.status[0]
    except ew.InputError as error:
        said[name] = str(error)
print(json.dumps(said))
"""


@dataclass(frozen=True)
class Slide(ew.methods.Method):
    """Moves straight towards the data's mean, and proposes every point on the way."""

    stops: int = 20

    def propose(self, problem, n):
        owner = np.repeat(np.arange(len(problem.rows)), self.stops)
        share = np.tile(np.linspace(0, 1, self.stops), len(problem.rows))
        codes = problem.rows[owner] + share[:, None] * (problem.reference.codes.mean(axis=0) - problem.rows[owner])
        return ew.methods.Proposals(owner, codes, [{"share": value} for value in share.tolist()])


def test_a_users_method_is_rounded_constrained_and_verified():
    rows, frozen = X[:3], ew.Constraints(immutable=["sepal width (cm)"])
    result = ew.Explainer(MODEL, X, method=Slide(), constraints=frozen).explain(rows, 1, n=2)
    new = result.counterfactuals
    assert MODEL.predict(new).tolist() == [1] * 6
    assert new.equals(new.round(1))
    assert new["sepal width (cm)"].tolist() == rows["sepal width (cm)"].repeat(2).tolist()
    assert result.details.share.between(0.1, 1).all()
    assert (result.run["method"], result.run["settings"]) == ("Slide", {"stops": 20})


def test_a_users_method_is_refused_what_it_does_not_declare():
    with pytest.raises(ew.InputError, match="'Slide' cannot serve a Probability"):
        ew.Explainer(MODEL, X, method=Slide()).explain(X[:1], ew.Probability(1, at_least=0.7))


def test_without_torch_a_method_runs_or_says_how_to_install_it():
    run = subprocess.run([sys.executable, "-c", WITHOUT_TORCH], capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    said = json.loads(run.stdout)
    assert {name: said[name] for name in TORCH_FREE} == dict.fromkeys(TORCH_FREE, "found")
    for name in set(ew.methods.names()) - TORCH_FREE:
        assert 'pip install "elsewise[torch]"' in said[name], name
