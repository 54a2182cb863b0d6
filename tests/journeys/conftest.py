import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.live import Live, installation

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with installation(tmp_path_factory.mktemp("live")) as server:
        yield server.start()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    # Neither URL leads anywhere, and the demo must not care.
    server = Live(tmp_path_factory.mktemp("demo"), DATABASE_URL="postgresql:///unused", REDIS_URL="unused://")
    try:
        yield server.start("demo")
    finally:
        server.kill()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def sign_in(browser):
    """Gives a page on which someone has signed in. Any error in its console fails the test."""
    errors = []

    def as_user(server, name, password):
        page = browser.new_context(base_url=server.url).new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto("/")
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        return page

    yield as_user
    assert errors == []
