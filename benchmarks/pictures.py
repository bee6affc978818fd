"""Redraws the pictures in docs/images from scikit-learn's wine data: python benchmarks/pictures.py"""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from PIL import Image
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elsewise as ew

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --hide-scrollbars --window-size=1000,1040"
)


def shrink(path: Path) -> None:
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(path, optimize=True)


def save(figure: plt.Figure, name: str) -> None:
    figure.savefig(IMAGES / name, dpi=130)
    shrink(IMAGES / name)


def photograph(result: ew.Result, name: str) -> None:
    with TemporaryDirectory() as scratch:
        page = Path(scratch) / "report.html"
        result.to_html(page)
        flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={scratch}/profile", f"--screenshot={IMAGES / name}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True, timeout=120)
    shrink(IMAGES / name)


def main() -> None:
    data, codes = load_wine(return_X_y=True, as_frame=True)
    data = data.rename(columns={"od280/od315_of_diluted_wines": "od280/od315"}).round(2)
    cultivar = codes.map(dict(enumerate(["cultivar A", "cultivar B", "cultivar C"])))
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.05)).fit(data, cultivar)
    rows, target = data[cultivar == "cultivar B"].iloc[2::4], ew.Probability("cultivar A", at_least=0.6)
    explainer = ew.Explainer(model, data)
    result = explainer.explain(rows, target)

    figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 3.9), layout="constrained", width_ratios=[1, 1.15])
    three_or_more = result.summary.query("changed >= 3")
    ew.plot.changes(result, row=three_or_more["row"].iloc[three_or_more["before"].argmax()], ax=left)
    ew.plot.embedding(result, ax=right)
    save(figure, "overview.png")

    figure, axes = plt.subplots(2, 2, figsize=(10.5, 7.6), layout="constrained")
    ew.plot.importance(result, ax=axes[0, 0])
    ew.plot.scores(explainer.evaluate(result, ["implausibility"]), ax=axes[0, 1])
    ew.plot.tradeoff(ew.Explainer(model, data, method="pareto").explain(rows, target, n=8), ax=axes[1, 0])
    walks = ew.Explainer(model, data, method="face").explain(data[cultivar == "cultivar C"].iloc[::16], "cultivar A")
    ew.plot.embedding(walks, coordinates="diffusion", ax=axes[1, 1])
    save(figure, "plots.png")

    if shutil.which("chromium"):
        photograph(result, "report.png")
    else:
        print("Chromium is not installed, so report.png stays as it is.")


if __name__ == "__main__":
    main()
