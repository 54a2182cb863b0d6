import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.live import Live, installation

pytest.register_assert_rewrite("tests.journeys.demo")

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
def open_page(browser):
    """Gives a server's first page, in a new browser with these cookies. Any error in its console fails the test."""
    errors, contexts = [], []

    def of(server, cookies=()):
        contexts.append(context := browser.new_context(base_url=server.url))
        context.add_cookies(list(cookies))
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto("/")
        return page

    yield of
    found = list(errors)
    for context in contexts:  # or their pages would go on polling the server during later tests
        context.close()
    assert found == []


@pytest.fixture
def sign_in(open_page):
    """Gives a page on which someone has signed in."""

    def as_user(server, name, password):
        page = open_page(server)
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        return page

    return as_user
