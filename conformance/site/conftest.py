"""The built site, served to a headless Chromium."""

import os
import shutil
import threading

import pytest
from playwright.sync_api import sync_playwright

from docs.__main__ import SITE, server

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def address():
    with server(SITE, 0) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield "http://{}:{}".format(*httpd.server_address)
        httpd.shutdown()


@pytest.fixture(scope="session")
def browser():
    if CHROMIUM is None and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def page(browser, address):
    """A tab that fails its test on any console error, and on any request that would leave the site."""
    faults = []

    def refuse(route):
        faults.append(f"asked for {route.request.url}")
        route.abort()

    tab = browser.new_page(base_url=address)
    tab.set_default_timeout(60_000)
    tab.route(lambda url: not url.startswith(f"{address}/"), refuse)
    tab.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    tab.on("pageerror", lambda error: faults.append(str(error)))
    yield tab
    tab.close()
    assert faults == []
