"""Two subsidiaries and their parent have attested three quarters on a loan of $900,000 that was really $90,000."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.journeys.test_closing import Person, Pipeline
from tests.support import PASSWORD

pytestmark = pytest.mark.one_database

QUARTERS = FIRST, SECOND, THIRD = "2026-03-31", "2026-06-30", "2026-09-30"
ENTITIES = EAST, WEST, PARENT = "east_bank", "west_bank", "holding"
SUBSIDIARIES = EAST, WEST
COLUMNS = "id VARCHAR, booked_on DATE, amount DECIMAL(18,2)"
BOOK = "SELECT id, amount, $reporting_date AS period FROM {}_loans WHERE booked_on <= CAST($reporting_date AS DATE)"
SIGNERS = {"prepared": "preparer", "reviewed": "reviewer", "attested": "attester"}


class Group(Pipeline):
    def __init__(self, live, folder):
        super().__init__(live, folder)
        roles = {"preparer": "preparer", "reviewer": "risk_officer", "attester": "risk_officer", "admin": "admin"}
        self.tokens = {name: live.token(name, role) for name, role in roles.items()} | {"engineer": self.token}
        self.books = {period: {} for period in QUARTERS}

    def api(self, who, path, body, method="POST"):
        return self.live.send(method, path, self.tokens[who], body)

    def approve(self, proposal):
        decision = {"decision": "approve", "comment": "Read it.", "password": PASSWORD}
        self.api("reviewer", f"/proposals/{proposal}/decisions", decision)

    def events(self, *tables, **options):
        """Each entity has jobs of its own."""
        own = {"namespace": self.parameters["entity"]}
        return [each | {"job": each["job"] | own} for each in super().events(*tables, **options)]

    def run(self, entity, *rows):
        """Runs a subsidiary's jobs for each quarter, and then its parent's, on the latest book of each subsidiary."""
        loans = self.source(f"{entity}_loans", COLUMNS, rows)
        for period in QUARTERS:
            self.parameters = {"reporting_date": period, "entity": entity}
            books = self.books[period]
            books[entity] = self.sql(f"{entity}_book", BOOK.format(entity), loans)
            self.add_up(books[entity])
            if len(books) == len(SUBSIDIARIES):
                self.parameters["entity"] = PARENT
                self.add_up(*books.values())

    def add_up(self, *books):
        rows = " UNION ALL ".join(f"SELECT amount FROM {book.name}" for book in books)
        self.sql("totals", f"SELECT sum(amount) AS value FROM ({rows})", *books)

    def run_east(self, amount):
        self.run(EAST, ("LN-1", "2026-02-10", amount), ("LN-2", "2026-01-05", "4000000"))

    def attest_three_quarters(self):
        line = {"code": "LOANS", "title": "Total loans", "dataset": {"namespace": "warehouse", "name": "totals"}}
        self.api("preparer", "/reports/call", {"title": "Call Report", "lines": [line | {"column": "value"}]}, "PUT")
        rule = {"material_percent": "1", "material_line": "LOANS"}
        self.approve(self.api("admin", "/policy", self.live.get("/policy", self.token) | rule, "PUT")["proposal"])
        for entity in ENTITIES:
            self.api("preparer", f"/entities/{entity}", {}, "PUT")
        for entity in SUBSIDIARIES:
            bought = {"entity": entity, "parent": PARENT, "as_of": "2026-01-01", "reason": "Bought."}
            self.approve(self.api("preparer", "/parents", bought)["id"])
        self.run(WEST, ("LN-3", "2026-01-20", "70000000"), ("LN-4", "2026-08-01", "30000000"))
        self.run_east("900000")
        self.approve(self.api("engineer", "/baselines", {"reason": "It is what runs today."})["id"])
        drafts = [{"entity": entity, "period": period, "rounding": "1"} for entity in ENTITIES for period in QUARTERS]
        filings = [self.api("preparer", "/reports/call/filings", draft)["id"] for draft in drafts]
        for meaning, who in SIGNERS.items():
            self.settle()
            for filing in filings:
                self.api(who, f"/filings/{filing}/signatures", {"meaning": meaning, "password": PASSWORD})


def picture(person, name):
    if folder := os.environ.get("SCREENSHOTS"):
        person.page.screenshot(path=Path(folder, f"incident-journey-{name}.png"), full_page=True)


def open_from_queue(person, task, entity, period):
    person.home().page.get_by_role("link", name="Queue", exact=True).click()
    waiting = person.main.get_by_role("row").filter(has_text=f"{period}, {entity}")
    waiting.get_by_role("link", name=task).click()
    return person


def decide(officer, entity, period, button, reason):
    open_from_queue(officer, "Decide whether to amend", entity, period).sees("LOANS is overstated by $810,000.00")
    picture(officer, "decision")
    officer.send(button, {"Reason": reason, "Your password": PASSWORD}).sees("to be amended")


def test_an_incident_goes_from_a_bad_row_to_the_last_amendments_signature(live, sign_in, tmp_path):
    (group := Group(live, tmp_path)).attest_three_quarters()
    people = {name: Person(sign_in(live, name, PASSWORD), group) for name in SIGNERS.values()}
    preparer, reviewer, _ = people.values()

    # The preparer names the row, on its dataset's page. One of the keys is mistyped.
    preparer.home().page.get_by_role("link", name="Lineage", exact=True).click()
    preparer.page.get_by_role("link", name="Datasets", exact=True).click()
    preparer.follow("east_bank_loans", "Report wrong rows")
    picture(preparer, "form")
    named = {"Keys": "LN-1\nLN-11", "What they should have had": "amount = 90000"}
    preparer.send("Open the incident", {"What went wrong": "A loan was keyed with one zero too many.", **named})
    preparer.sees("6 filings reached, 6 to decide on", "1 of 2 keys matches no row")
    picture(preparer, "opened")
    rows = preparer.main.locator("#filings tbody tr")
    expect(rows.filter(has_text="LOANS is overstated by $810,000.00")).to_have_count(6)
    expect(rows.filter(has_text=WEST)).to_have_count(0)
    # It is over 1% of the subsidiary's loans, and of the parent's until the third quarter.
    expect(rows.filter(has_text="Immaterial")).to_contain_text([THIRD])
    preparer.home().sees("Incident 1: Rows of “east_bank_loans”", "6 to decide on")
    picture(preparer, "home")

    # The first amendment starts before the pipeline has run again, and cannot be signed like that.
    decide(reviewer, EAST, FIRST, "Amend it", "It is 17% of the line.")
    open_from_queue(preparer, "Sign as prepared", EAST, FIRST).sees("It rests on the error in incident 1")
    group.run_east("90000")
    preparer.follow("It rests on the error in incident 1", "Open the filing")
    picture(preparer, "draft")
    preparer.send("Refresh the draft").sees("4,090,000")

    decide(reviewer, PARENT, THIRD, "Do not amend", "It is under 1% of the group's loans.")
    others = [(EAST, SECOND), (EAST, THIRD), (PARENT, FIRST), (PARENT, SECOND)]
    for entity, period in others:
        decide(reviewer, entity, period, "Amend it", "It is over 1% of the line.")
    for entity, period in [(EAST, FIRST), *others]:
        preparer.home().sees("Incident 1")
        for meaning, name in SIGNERS.items():
            open_from_queue(people[name], f"Sign as {meaning}", entity, period)
            people[name].send(f"Sign as {meaning}", {"Your password": PASSWORD}).sees(meaning.capitalize())

    # The last signature closes it, and the decision not to amend has settled that filing's finding.
    preparer.home().page.get_by_role("link", name="Incidents", exact=True).click()
    preparer.follow("Incident 1").sees("Closed", "Every filing was settled")
    picture(preparer, "closed")
    expect(rows.filter(has_text="■ Amended")).to_have_count(5)
    expect(rows.filter(has_text="Not to be amended")).to_have_count(1)
    assert live.get("/findings?state=open", group.token)["results"] == []
    lines = (
        live.get(f"/filings/{each['id']}", group.token) for each in live.get("/filings", group.token)["results"][:5]
    )
    amended = sorted(float(each["lines"][0]["filed"]) for each in lines)
    assert amended == [4_090_000] * 3 + [74_090_000] * 2
    assert (verified := live.run("verify")).returncode == 0, verified.stdout
