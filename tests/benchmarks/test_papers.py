"""The commands that reproduce the papers run in their quick modes, and their tables hold what must be true."""

import re
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy.spatial.distance import cdist
from sklearn.neighbors import LocalOutlierFactor

pytest.importorskip("torch")


@pytest.fixture
def quick(data_folder, tmp_path):
    return lambda name, *more: import_module(name).main([str(data_folder), "--out", str(tmp_path), "--quick", *more])


def leading(cells):
    """The first number in each cell."""
    return cells.map(lambda cell: float(re.match(r"-?[\d.]+", str(cell))[0]))


def test_domnich(quick, tmp_path, capsys):
    tables = quick("domnich2024").tables
    printed = capsys.readouterr()
    assert "diabetes dice-ml ... " in printed.err
    assert all((tmp_path / f"{name}.md").read_text(encoding="utf-8") in printed.out for name in tables)

    methods = pd.concat([tables[f"table-{number}"] for number in (1, 2, 3)]).set_index(["Data", "Method"])
    assert methods.loc[("diabetes", "`codice-paper`"), "Diffusion"].endswith(" [0.38]")
    assert methods.loc[("german", "`codice-l1`"), "Coherence"].endswith(" [0.94]")
    assert leading(methods.xs("`dice-ml`", level="Method")["Valid %"]).min() > 0
    assert tables["targets"]["Both 100 % valid"].tolist() == ["yes"] * 3

    alone = tables["table-4"].set_index("Terms").map(str).apply(leading)
    assert alone.loc["diffusion only", "Diffusion"] < alone.loc["sparsity only", "Diffusion"]
    assert alone.loc["sparsity only", "Sparsity"] < alone.loc["diffusion only", "Sparsity"]
    assert alone.loc["coherence only", "Coherence"] == 1

    off = tables["figure-3"].groupby("Method")["Off the surface %"].mean()
    assert off["`codice`"] < off["`codice-l1`"]
    without, with_all = tables["figure-5"]["diffusion, unpolished"]
    assert with_all < without
    for number in (3, 4, 5):
        pixels = imread(tmp_path / f"figure-{number}.png")[..., :3]
        assert np.isclose(pixels, np.array([0x1F, 0x5F, 0xA8]) / 255).all(axis=2).sum() > 20  # codice-paper's marks

    shift = tables["stability"].set_index("Disturbance")["`codice-l1`"]
    assert shift["seed only"] < shift["retraining"]


def test_yucel(quick, data_folder, capsys):
    run = quick("yucel2024")
    assert run.tables["target"]["Answered"].tolist() == ["96 of 96"]
    assert run.tables["table-1"]["Adult, published"][0] == "5.054"
    assert run.tables["conclusions"]["Adult"][2] == "-0.09"
    statistics = leading(run.tables["multivariate"].set_index(["Against", "Sample"])["Adult"])
    assert statistics["model samples"].min() > statistics["real rows", "Real rows"]

    # The first cell of each table, from the kept answers, by SciPy and scikit-learn.
    data = import_module("papers.coded").coded(data_folder, "adult")
    run.resume = True
    answers = run.piece("adult network 0", pytest.fail)[0].loc["Generic"]
    peers, span = data.peers.to_numpy(), np.ptp(data.whole.to_numpy(), axis=0)
    expected = [
        cdist(answers, peers),
        -LocalOutlierFactor(5, novelty=True).fit(peers).score_samples(answers.to_numpy()),
        -LocalOutlierFactor(5, novelty=True, p=1).fit(peers / span).score_samples(answers.to_numpy() / span),
    ]
    for number, scores in enumerate(expected, 1):
        assert leading(run.tables[f"table-{number}"]["Adult"])[0] == pytest.approx(scores.mean(), abs=0.006)


def test_leaderboard(quick, capsys):
    table = quick("leaderboard").tables["diabetes-boosted"]
    board = table.set_index("Method").drop("Real rows").apply(leading)
    assert (board["Valid %"] == 100).all()
    assert board["Distance"].idxmin() == "`nearest`"
    assert board.loc["`face`", "Changed"] > board.loc["`codice`", "Changed"]
    assert board.loc["`codice + noise`", "Survives noise"] > board.loc["`codice`", "Survives noise"]
    starred = table.set_index("Method").map(lambda cell: "★" in str(cell))
    assert starred.loc["`codice + noise`", "Survives noise"]
    assert not starred.loc["`codice`"].any()
    assert not starred.loc["`face`", "Distance"]

    capsys.readouterr()
    assert quick("leaderboard", "--resume").tables["diabetes-boosted"].equals(table)
    assert not capsys.readouterr().err


def test_a_missing_data_folder_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        import_module("leaderboard").main([str(tmp_path / "absent"), "--out", str(tmp_path)])
    assert "docs/data.md" in capsys.readouterr().err
