"""Headless Chromium, for the tests of pages. Import `browser` into a `conftest.py`."""

import os
import shutil

import pytest


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which other modules need
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program)
        yield launched
        launched.close()
