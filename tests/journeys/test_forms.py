"""Forms against real servers: requests that overlap in two processes, and a browser whose requests fail."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from bs4 import BeautifulSoup
from django.template.loader import render_to_string
from playwright.sync_api import expect

from tests.support import PASSWORD
from tests.support.forms import Form
from tests.support.live import Live
from tests.support.services import eventually

pytestmark = pytest.mark.slow

LINES = "Code,Caption,Namespace,Dataset,Column,Row\nL1,Cash,warehouse,report,value,\n"


@pytest.fixture(scope="module")
def admin(live):
    return live.token("admin", "admin")


@pytest.fixture(scope="module")
def send_at_once(live, admin, tmp_path_factory):
    """Sends forms to two web processes in turn. Each is its address, its hidden fields and what was typed."""
    other = Live(tmp_path_factory.mktemp("other"))
    other.env = live.env
    other.launch("web")
    session = requests.Session()
    session.trust_env, session.headers["Cookie"] = False, live.cookie("admin")

    def is_up():
        try:
            return session.get(f"{other.url}/healthz/live").ok
        except requests.ConnectionError:
            return False

    def send(path, typed, *, from_one_page):
        def opened():
            tag = BeautifulSoup(session.get(live.url + path).text, "html.parser").select_one("main form[method=post]")
            return Form(None, path, tag).values

        pages = [opened()] * len(typed) if from_one_page else [opened() for _ in typed]

        def post(number):
            address = (live, other)[number % 2].url + path
            return session.post(address, pages[number] | typed[number], allow_redirects=False)

        with ThreadPoolExecutor(len(typed)) as pool:
            return list(pool.map(post, range(len(typed))))

    try:
        eventually(is_up, "the second web process", 300)
        yield send
    finally:
        other.kill()


def test_repeats_that_overlap_in_two_processes_all_get_the_outcome_of_one(send_at_once):
    # Hashing the password keeps the first request busy while the others arrive.
    typed = {"username": "auditor", "password": PASSWORD, "roles": "auditor"}
    responses = send_at_once("/people", [typed] * 6, from_one_page=True)
    assert {(each.status_code, each.headers.get("Location")) for each in responses} == {(302, "/people")}
    responses = send_at_once("/account/tokens", [{"label": "CI"}] * 6, from_one_page=True)
    assert len({re.search(r"tieout_[\w-]{40,}", each.text)[0] for each in responses}) == 1


def test_of_edits_that_overlap_in_two_processes_one_is_saved(live, admin, send_at_once):
    responses = send_at_once("/policy", [{"days_to_file": days} for days in range(1, 7)], from_one_page=False)
    saved = [days for days, each in enumerate(responses, 1) if "kept=" not in each.headers["Location"]]
    assert saved == [live.get("/policy", admin)["days_to_file"]]


def picture(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def test_a_double_click_places_one_hold_and_says_so(live, admin, sign_in):
    page = sign_in(live, "admin", PASSWORD)
    page.goto("/retention/new-hold")
    page.get_by_label("Reason").fill("A subpoena.")
    # The first click reaches the server, and its response never reaches the page.
    held = []
    page.route(
        "**/new-hold", lambda route: held.append(route.fetch(max_redirects=0)) or route.fulfill(status=204), times=1
    )
    page.get_by_role("button", name="Place it").click(no_wait_after=True)
    eventually(lambda: page.wait_for_timeout(50) or held, "the first click")
    page.get_by_role("button", name="Place it").dblclick()
    expect(page.get_by_role("status").first).to_contain_text("is in force")
    assert len(live.get("/retention/holds", admin)["results"]) == 1


def test_a_report_comes_back_after_its_session_and_after_a_conflict(live, sign_in):
    token = live.token("preparer", "preparer")
    line = {"code": "L1", "title": "Cash", "dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
    live.send("PUT", "/reports/form", token, {"title": "Form", "lines": [line]})
    page = sign_in(live, "preparer", PASSWORD)
    page.goto("/reports/form/edit")
    page.get_by_role("button", name="Add a line").click()
    for name, text in {
        "code": "L2",
        "title": "Loans",
        "namespace": "warehouse",
        "dataset": "report",
        "column": "x",
    }.items():
        page.locator(f"[name=form-2-{name}]").fill(text)
    live.send("PUT", "/reports/form", token, {"title": "Schedule RC", "lines": [line | {"title": "Cash in hand"}]})
    page.context.clear_cookies(name="tieout_session")
    page.get_by_role("button", name="Save the report").click()
    page.get_by_label("Username").fill("preparer")
    page.get_by_label("Password").fill(PASSWORD)
    picture(page, "sign-in-first")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("Your session had ended")
    picture(page, "session-ended")
    page.get_by_role("button", name="Save the report").click()
    expect(page.get_by_role("alert")).to_contain_text("Cash in hand")
    picture(page, "conflict")
    page.get_by_role("button", name="Save the report").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    report = live.get("/reports/form", token)
    assert (report["title"], [each["title"] for each in report["lines"]]) == ("Schedule RC", ["Cash in hand", "Loans"])


def test_an_upload_that_fails_says_why_and_keeps_the_form(live, browser, tmp_path):
    live.token("uploader", "preparer")
    context = browser.new_context(base_url=live.url)  # its console is expected to have errors
    cookies = (each.partition("=") for each in live.cookie("uploader").split("; "))
    context.add_cookies([{"name": name, "value": value, "url": live.url} for name, _, value in cookies])
    page, file = context.new_page(), tmp_path / "lines.csv"
    page.goto("/new-report/upload")
    page.get_by_label("Title").fill("Uploaded")
    page.get_by_label("Short name").fill("uploaded")
    file.write_text(LINES)
    page.get_by_label("File", exact=True).set_input_files(file)
    preview, alert = page.get_by_role("button", name="Preview"), page.get_by_role("alert")

    context.set_offline(True)
    preview.click()
    expect(alert).to_contain_text("Tieout did not answer")
    context.set_offline(False)

    page.route("**/upload", lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    preview.click()
    expect(alert).to_contain_text("status 502")

    file.write_text(LINES + "L2,Loans,warehouse,report,loans,\n")
    os.utime(file, (0, 1e9))
    preview.click()
    expect(alert).to_contain_text("lines.csv has changed")
    picture(page, "file-changed")

    page.get_by_label("File", exact=True).set_input_files([])
    page.get_by_label("File", exact=True).set_input_files(file)
    preview.click()
    expect(page.get_by_role("button", name="Save the report")).to_be_visible()
    expect(alert).to_have_count(0)

    context.clear_cookies(name="tieout_session")
    page.get_by_role("button", name="Save the report").click()
    page.get_by_label("Username").fill("uploader")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(alert).to_contain_text("Choose lines.csv again")
    expect(page.get_by_label("Title")).to_have_value("Uploaded")
    picture(page, "upload-after-session")


def test_a_page_that_refreshes_itself_keeps_what_is_being_typed(live, admin, sign_in):
    def as_if_work_were_under_way(route):
        refreshes = render_to_string("web/refreshes.html", {"request": {"get_full_path": "/policy"}, "seconds": "0.2"})
        page = route.fetch()
        route.fulfill(response=page, body=page.text().replace('<main id="main"', f'<main id="main" {refreshes}'))

    page = sign_in(live, "admin", PASSWORD)
    page.route("**/policy", as_if_work_were_under_way)
    page.goto("/policy")
    days = page.get_by_label("Days to decide")
    # Playwright selects the old value and then types, and a refresh can come between the two.
    eventually(lambda: days.fill("77") or days.input_value() == "77", "the typing")
    for _ in range(2):
        page.wait_for_event("requestfinished", lambda request: request.resource_type == "xhr")
    expect(days).to_have_value("77")
    page.unroute_all(behavior="ignoreErrors")
    page.close()


def test_a_list_of_items_is_paged_and_corrected_without_choosing_its_file_again(live, sign_in, tmp_path):
    token, file = live.token("importer", "preparer"), tmp_path / "items.csv"
    file.write_text("Code,Caption\n" + "".join(f"L{n},Item {n}\n" for n in range(150)))
    page = sign_in(live, "importer", PASSWORD)
    page.goto("/new-report/upload")
    for label, text in {"Title": "Items", "Short name": "items", "Dataset": "wide", "Namespace": "marts"}.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_role("button", name="Preview").click()
    page.get_by_label("Kind of L7", exact=True).select_option("count")
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_label("Kind of L149")).to_be_visible()
    page.get_by_role("button", name="Save the report").click()
    expect(page.get_by_role("heading", name="Items")).to_be_visible()
    assert live.get("/reports/items", token)["lines"][7]["kind"] == "count"
