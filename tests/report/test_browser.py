"""The report in headless Chromium, opened from a file."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from report.cases import HOSTILE, case, many

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
# Added to a copy of the report. It acts as a reader would, and leaves what it saw in the page.
VISIT = """<script>
const errors = [];
addEventListener("error", (event) => errors.push(event.message), true);
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
addEventListener("load", () => {
  const the = (id) => document.getElementById(id);
  const names = () => [...document.querySelectorAll("article bdi")].map((name) => name.textContent);
  const enter = (id, value, event) => (the(id).value = value, the(id).dispatchEvent(new Event(event)), names());
  const find = (text) => enter("query", text, "input"), pick = (kind) => enter("kind", kind, "change");
  const click = (id) => (the(id).click(), names());
  document.body.dataset.seen = JSON.stringify({ %s, errors });
});
</script>"""


@pytest.fixture
def visit(tmp_path):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")

    def seen(result, steps, *flags, **options):
        path = tmp_path / "report.html"
        result.to_html(path, **options)
        path.write_text(path.read_text("utf-8").replace("</head>", VISIT % steps + "</head>"), "utf-8")
        command = [program, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}", *flags]
        command += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        page = subprocess.run([*command, "--dump-dom", path.as_uri()], capture_output=True, check=True, timeout=120)
        return json.loads(html.unescape(re.search('data-seen="([^"]*)"', page.stdout.decode())[1]))

    return seen


def test_each_of_ten_thousand_rows_can_be_reached(visit):
    result = replace(many(10_000), _origin=None)
    seen = visit(
        result,
        """first: names(), second: click("next"), back: click("previous"), last: find("id-9999"), short: find("ID-12"),
        none: find("no such row"), cleared: find(""), unanswered: (pick("ew-not_found"), find("ID-2"), click("all")),
        told: the("showing").textContent, printed: (pick("ew-row"), find("ID-99"),
        dispatchEvent(new Event("beforeprint")), names()),
        restored: (dispatchEvent(new Event("afterprint")), names())""",
    )
    labels = list(result.status.index)
    unanswered = [label for label in result.status.query("status == 'not_found'").index if "ID-2" in label]
    assert len(unanswered) > 100
    assert seen["errors"] == []
    assert seen["first"] == seen["back"] == seen["cleared"] == labels[:100]
    assert seen["second"] == labels[100:200]
    assert (seen["last"], seen["short"][0], seen["none"]) == (["ID-9999"], "ID-12", [])
    assert seen["unanswered"] == unanswered
    assert seen["told"] == f"Showing {len(unanswered):,} matching rows, out of 10,000."
    assert (len(seen["printed"]), len(seen["restored"])) == (111, 100)


def test_users_text_stays_text_fits_a_phone_and_prints(visit, tmp_path):
    result = case("hostile")
    seen = visit(
        result,
        """title: document.title, scripts: document.scripts.length, names: names(),
        pictures: [...document.images].map((image) => image.naturalWidth > 0),
        overflow: (document.body.style.width = "360px", document.body.scrollWidth - 360),
        tag: find("</noscript><article >&lt;4"), accents: find("_GROße 收入3"),
        flagged: (find(""), pick("ew-flagged"))""",
        "--window-size=500,800",
        f"--print-to-pdf={tmp_path / 'report.pdf'}",
        group=HOSTILE[2],
        title="</title>" + HOSTILE[0],
    )
    labels = list(result.status.index)
    assert seen == {
        "title": "</title>" + HOSTILE[0],
        "scripts": 2,
        "names": labels,
        "pictures": [True, True],
        "overflow": 0,
        "tag": [labels[4]],
        "accents": [labels[3]],
        "flagged": [labels[row] for row in result.changes.query("not coherent")["row"].unique()],
        "errors": [],
    }
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
