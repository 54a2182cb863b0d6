"""What a person does on the demo bank's pages."""

from datetime import UTC, datetime

from reviews.demo.books import Calendar
from tests.support.live import TIEOUT

CLIENT = TIEOUT.with_name("tieout-client")
_, PRIOR, CURRENT = map(str, Calendar.on(datetime.now(UTC).date()))
WHILE_WORKERS_RUN = 120_000


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name).click()
        page.wait_for_load_state()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def row(within, text):
    return within.get_by_role("row").filter(has_text=text)


def open_filing(page, period):
    page.goto("/")
    row(page.locator("#filings"), period).get_by_role("link", name="Call Report").first.click()


def open_from_queue(page, text):
    page.goto("/queue")
    row(page.locator("#queue"), text).get_by_role("link").first.click()


def download(page, link):
    with page.expect_download() as started:
        link.click()
    return started.value


def decide(page, password, comment, button="Approve"):
    page.get_by_label("Comment").fill(comment)
    page.get_by_label("Your password").fill(password)
    press(page, button)
