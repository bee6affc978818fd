"""Redraws the pictures of plots and pages in docs/images: python benchmarks/pictures.py"""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from fastapi.testclient import TestClient
from PIL import Image
from playwright.sync_api import Route, sync_playwright
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elsewise as ew

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --hide-scrollbars"
)


def shrink(path: Path) -> None:
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(path, optimize=True)


def save(figure: plt.Figure, name: str) -> None:
    figure.savefig(IMAGES / name, dpi=130)
    shrink(IMAGES / name)


def photograph(result: ew.Result, name: str, size: str, **options: Any) -> None:
    with TemporaryDirectory() as scratch:
        page = Path(scratch) / "report.html"
        result.to_html(page, **options)
        flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={scratch}/profile", f"--screenshot={IMAGES / name}"]
        flags += [f"--window-size={size}", *["--no-sandbox"] * (os.geteuid() == 0)]
        subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True, timeout=120)
    shrink(IMAGES / name)


def photograph_the_page(explainer: ew.Explainer, row: pd.DataFrame) -> None:
    """The what-if page, with its first option applied. The browser's requests are handed to the app in this process."""
    client = TestClient(ew.serve.app(explainer, True, rows=row), base_url="http://localhost")

    def answer(route: Route) -> None:
        asked = route.request
        reply = client.request(asked.method, asked.url, content=asked.post_data, headers=asked.headers)
        route.fulfill(status=reply.status_code, headers=dict(reply.headers), body=reply.content)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1240, "height": 844})
        page.route("**/*", answer)
        page.goto("http://localhost/")
        page.get_by_role("button", name=f"Open {row.index[0]}").click()
        page.get_by_role("button", name="Try it: Option A").click()
        page.locator(".stale").first.wait_for(state="detached")
        page.screenshot(path=IMAGES / "what-if.png")
    shrink(IMAGES / "what-if.png")


def application() -> tuple[ew.Explainer, pd.DataFrame]:
    """A made-up lender, and one applicant."""
    rng, count = np.random.default_rng(0), 1_000
    data = pd.DataFrame(
        {
            "inc": rng.integers(15, 90, count) * 100,
            "loan": rng.integers(10, 300, count) * 100,
            "late": rng.integers(0, 6, count),
            "age": rng.integers(20, 70, count),
        }
    )
    repaid = data["inc"] / 1_000 - data["loan"] / 5_000 - 0.8 * data["late"] + rng.logistic(size=count) > 0
    words = ew.Glossary(
        names={"inc": "your monthly income", "loan": "the amount borrowed", "late": "the number of bills overdue"},
        units={"inc": "${:,.0f}", "loan": "${:,.0f}"},
        outcomes={True: "approved", False: "declined"},
    )
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(data, repaid)
    limits = ew.Constraints(immutable=["age"], steps={"inc": 100, "loan": 500})
    row = pd.DataFrame([[3_600, 14_000, 2, 34]], pd.Index([1042], name="application"), data.columns)
    return ew.Explainer(model, data, constraints=limits, glossary=words), row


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
        photograph(result, "report.png", "1000,1040")
        lender, applicant = application()
        fields = {"sender": "The loans team", "contact": "the loans team at your branch"}
        advice = lender.explain(applicant, True, n=3, reasons=4)
        photograph(advice, "letter.png", "800,990", row=0, title="Your application", fields=fields)
        photograph_the_page(lender, applicant)
    else:
        print("Chromium is not installed, so the pictures of pages stay as they are.")


if __name__ == "__main__":
    main()
