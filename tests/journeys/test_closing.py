"""A team closes a quarter, from the pipeline's run to the exported file. People only click, from the home page on."""

import re

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.support import PASSWORD
from tests.support.bank import Bank

pytestmark = pytest.mark.one_database

PATIENCE = 60_000
TITLE = "Call Report"
DEMAND, SAVINGS, TOTAL = "RCON2210", "RCON0352", "RCON2200"
ENTRIES = [
    ("e1", DEMAND, "credit", "1200400.00"),
    ("e2", DEMAND, "credit", "300000.00"),
    ("e3", SAVINGS, "credit", "2000000.00"),
]
LATE_ENTRY = ("e4", SAVINGS, "credit", "100000.00")
DEPOSITS = (
    "SELECT account AS code, sum(amount) AS value FROM entries GROUP BY ALL "
    f"UNION ALL SELECT '{TOTAL}', sum(amount) FROM entries"
)
ITEMS = f"""schedule,schedule_title,line,code,caption,kind
RC-E,Deposit Liabilities,1,{DEMAND},Demand deposits,amount
RC-E,Deposit Liabilities,2,{SAVINGS},Savings deposits,amount
RC-E,Deposit Liabilities,3,{TOTAL},Total deposits,amount
CI,Contact Information,1,TEXTC490,Chief Financial Officer,text
"""
EDITS = [
    ("V1", "validity", f"Abs(cc:{TOTAL} - cc:{DEMAND} - cc:{SAVINGS}) <= 1000"),
    ("V2", "validity", "ExistsNonNil(cc:TEXTC490)"),
    ("Q1", "quality", f"cc:{SAVINGS} <= 1900000"),
]
MAPPING = f"Line,Accounts,Sign,Tolerance\n{DEMAND},2000..2099,credit,1.00\n{SAVINGS},21*,credit,1.00"
TRIAL_BALANCE = "Account,Name,Debit,Credit\n1000,Cash,{cash},\n2000,Demand,,1525400.00\n2100,Savings,,{savings}\n"


class Pipeline(Bank):
    """Sends its snapshots and events to a live server."""

    def __init__(self, live, folder):
        super().__init__(None, folder)
        self.live, self.token = live, live.token("engineer", "engineer")

    def upload(self, table):
        status, _ = self.live.request("PUT", f"/api/v1/snapshots/{table.snapshot}", self.token, table.path.read_bytes())
        assert status < 300
        return table

    def send(self, *events):
        for each in events:
            assert self.live.request("POST", "/api/v1/lineage", self.token, each)[0] < 300
        self.settle()

    def run(self, rows):
        self.sql("deposits", DEPOSITS, self.source(rows=rows))

    def settle(self):
        self.live.settle(self.token)


class Person:
    def __init__(self, page, pipeline):
        self.page, self.main, self.pipeline = page, page.get_by_role("main"), pipeline

    def home(self):
        """Goes to the home page, once the workers have caught up."""
        self.pipeline.settle()
        self.page.get_by_role("link", name="Tieout", exact=True).click()
        return self

    def follow(self, *links):
        for name in links:
            self.main.get_by_role("link", name=name, exact=isinstance(name, str)).first.click()
        return self

    def filing(self, *links):
        return self.home().follow(TITLE, *links)

    def report(self, *links):
        self.home().page.get_by_role("link", name="Reports", exact=True).click()
        return self.follow(TITLE, *links)

    def take_up(self, task):
        self.home().page.locator("#queue").get_by_role("link", name=task).click()
        return self

    def send(self, button, typed=None, chosen=None, file=None):
        for label, value in (typed or {}).items():
            self.main.get_by_label(label, exact=True).fill(value)
        for label, option in (chosen or {}).items():
            self.main.get_by_label(label, exact=True).select_option(option)
        if isinstance(file, str):
            file = {"name": "file.csv", "mimeType": "text/csv", "buffer": file.encode()}
        if file:
            self.main.locator("input[type=file]").set_input_files(file)
        with self.page.expect_response(lambda response: response.request.method == "POST"):
            self.main.get_by_role("button", name=button, exact=True).click()
        return self

    def sees(self, *texts, within=None):
        for text in texts:
            expect(self.main.locator(within) if within else self.main).to_contain_text(text, timeout=PATIENCE)
        return self

    def approve(self, kind, *texts):
        self.take_up(f"Decide on {kind}").sees(*texts)
        self.send("Approve", {"Comment": "Read it.", "Your password": PASSWORD}).sees("Approved by")

    def expect_schedule(self, *values):
        self.filing("Deposit Liabilities").sees("3 of 3 proven")
        for code, value in zip((DEMAND, SAVINGS, TOTAL), values, strict=True):
            expect(self.main.get_by_role("row").filter(has_text=code)).to_contain_text(value)
        return self


def set_the_report_up(preparer, reviewer):
    preparer.home().follow("Create a filing", "Upload a report")
    rule = {"Dataset": "deposits", "Its column of values": "value", "Its column of codes": "code"}
    preparer.send("Preview", {"Title": TITLE, "Short name": "call-report", **rule}, file=ITEMS)
    preparer.sees("has a row for 3 of the 3 lines").send("Save the report").sees("4 lines in 2 schedules")
    preparer.follow("Edits")
    for name, kind, formula in EDITS:
        preparer.follow("Add an edit").send("Save", {"Id": name, "Formula": formula}, {"Kind": kind}).sees(formula)
    preparer.report("Preparers and reviewers").main.get_by_label("RC-E").check()
    preparer.send("Save", chosen={"Preparer": "preparer", "Reviewer": "reviewer"})
    preparer.report("Ledger mapping", "Map accounts to lines")
    preparer.send("Propose it", {"Rows": MAPPING, "Reason": "The chart of accounts."})
    reviewer.approve("ledger mapping", f"Line {SAVINGS} was not mapped")


def explain_the_quality_edit(preparer, *texts):
    preparer.filing("Edits", "Explain Q1").sees(*texts)
    preparer.send("Explain it", {"Explanation": "Savers moved their money for a better rate."}).sees("Explained")


def test_a_team_closes_a_quarter(live, sign_in, tmp_path):
    pipeline = Pipeline(live, tmp_path)
    roles = {"preparer": "preparer", "reviewer": "risk_officer", "attester": "risk_officer"}
    for name, role in roles.items():
        assert live.run("add-user", name, f"--role={role}").returncode == 0
    preparer, reviewer, attester, engineer = (
        Person(sign_in(live, name, PASSWORD), pipeline) for name in [*roles, "engineer"]
    )
    pipeline.run(ENTRIES)
    set_the_report_up(preparer, reviewer)

    # The draft has the pipeline's values, with nothing retyped.
    preparer.report("Create a filing").send("Create and trace").sees("bank · September 30, 2026", "3 of 3")
    engineer.home().follow("Propose a baseline").send("Propose the baseline", {"Reason": "It is what runs today."})
    reviewer.approve("baseline")

    # One failed edit is corrected, and another is explained.
    preparer.filing("Edits", "V2").sees("cannot be explained or waived").follow("not reported")
    preparer.send("Save the value", {"Value": "The CFO"})
    explain_the_quality_edit(preparer, "2,000,000 <= 1900000")

    # An adjustment counts once a second person approves it, and rolls up into the total.
    preparer.expect_schedule("1,500", "2,000", "3,500").follow(re.compile("1,500"), "Propose an adjustment")
    preparer.send("Propose it", {"Amount, in dollars": "$25,000", "Reason": "Booked late."}, file="Voucher,17\n")
    preparer.sees("It waits for a risk officer").expect_schedule("1,500", "2,000", "3,500")
    reviewer.approve("adjustment", "$25,000.00", "Total deposits")
    preparer.expect_schedule("1,525", "2,000", "3,525")

    # The refresh after a rerun keeps the adjustment. The explanation was for other values, so it lapses.
    pipeline.run([*ENTRIES, LATE_ENTRY])
    preparer.filing().sees("The pipeline has run again", "2 items block sign-off").send("Refresh the draft")
    preparer.sees("The last refresh changed 2 values", "Explanations of edits to give again: 1").expect_schedule(
        "1,525", "2,100", "3,625"
    )
    explain_the_quality_edit(preparer, "2,100,000 <= 1900000", "It has lapsed")

    # The first trial balance lacks the late entry, and a second person accepts the one that has it.
    early = TRIAL_BALANCE.format(cash="3525400.00", savings="2000000.00")
    preparer.filing("Ledger", "Give a trial balance").send("Read it", file=early)
    preparer.filing().sees("$100,000.00 from the trial balance", within="#sign-off")
    final = TRIAL_BALANCE.format(cash="3625400.00", savings="2100000.00")
    preparer.follow("Ledger", "Give a trial balance").send("Read it", {"Reason": "It has the late entry."}, file=final)
    reviewer.approve("change of trial balance", "is outside tolerance by $100,000.00")
    preparer.filing("Ledger").sees("Within tolerance 2", "The trial balance was replaced")

    # The schedule is signed off before the filing is.
    preparer.filing().sees("1 item blocks sign-off")
    for person, meaning in (preparer, "prepared"), (reviewer, "reviewed"):
        person.take_up(f"Sign off schedule RC-E as {meaning}").send(
            f"Sign off as {meaning}", {"Your password": PASSWORD}
        )
    for person, meaning in (preparer, "prepared"), (reviewer, "reviewed"), (attester, "attested"):
        person.take_up(f"Sign as {meaning}").send(f"Sign as {meaning}", {"Your password": PASSWORD})
    preparer.filing().sees("Signed", "Attested attester", within="#sign-off")

    # Both exports are read back to the same values.
    for export in "Export the values", "Export the workbook":
        with preparer.page.expect_download() as download:
            preparer.filing(export)
        download.value.save_as(exported := tmp_path / download.value.suggested_filename)
        preparer.follow("Match to a filed file").send("Match", file=exported)
        preparer.sees("Every line agrees with the file")
    cells = {cell for sheet in openpyxl.load_workbook(exported) for row in sheet.values for cell in row}
    assert cells >= {1525, 2100, 3625, "The CFO", "Savers moved their money for a better rate."}
