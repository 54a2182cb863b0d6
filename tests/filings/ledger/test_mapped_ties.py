"""Lines that are tied to a trial balance through a mapping."""

from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from lineage_app.formats.ledger.trial_balances import Account
from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks.files import check_kept_files
from reviews.evidence.integrity.checks.ledger import check_ledger
from reviews.filings.actions.drafts import refresh_draft
from reviews.filings.ledger.charts import Chart
from reviews.filings.ledger.models import Tying
from reviews.filings.models import Filing
from tests.evidence.integrity.superuser import drop_triggers
from tests.support.bank import PERIOD, settle
from tests.support.closing import LINES, Close

# The pipeline has 130.25 for line a, 1,006.50 for b, and nothing for c.
BOOKS = (
    "Account,Name,Debit,Credit\n1000,Cash,100.00,\n1010,Till,{till},\n2001,Savings,,1006.50\n9000,Suspense,876.25,\n"
)
MAPPED = [
    {"code": "a", "accounts": ["1000..1099", "1500"], "tolerance": "0.05"},
    {"code": "b", "accounts": ["2*"], "sign": "credit"},
]
DATASET = {"namespace": "warehouse", "name": "gl"}


class Books(Close):
    def map(self, lines=MAPPED, expect=202, **more):
        body = {"lines": lines, "reason": "The chart."} | more
        return self.people.preparer.api("PUT", "/reports/form/ledger-mapping", body, expect=expect).json()

    def give(self, till="30.25", expect=201, query="", content=BOOKS):
        path = f"/reports/form/trial-balances?entity=bank&period={PERIOD}&name=tb.csv{query}"
        reply = self.people.preparer.api("POST", path, content.format(till=till).encode(), expect=expect).json()
        settle()
        return reply

    def extract(self, till="30.25", **tags):
        rows = [("1000", "Cash", "100"), ("1010", "Till", till), ("2001", "Savings", "-1006.50")]
        table = self.bank.source("core", "account VARCHAR, name VARCHAR, amount DECIMAL(18,2)", rows, **tags)
        return self.bank.sql("gl", "SELECT account, name, amount AS balance FROM core", table)

    def refresh(self):
        refresh_draft(Filing.objects.get(pk=self.filing), actor=self.people.preparer.user)
        settle()

    @property
    def ties(self):
        return {tie["code"]: (tie["state"], tie["difference"]) for tie in self.get("/ledger/ties")["results"]}

    @property
    def breaks(self):
        return [each["message"] for each in self.bank.listed("/findings?state=open&kind=reconciliation_break")]


TIED = {"a": ("tied", "0.00"), "b": ("tied", "0.00")}


@pytest.fixture
def books(bank):
    books = Books(bank)
    books.run()
    books.define()
    books.line = books.start()
    return books


def test_mapped_lines_tie_once_the_mapping_is_approved_and_there_is_a_trial_balance(books, desk, people):
    proposal = books.map()["id"]
    assert books.ties == {}
    desk.decide(proposal)
    assert books.ties == dict.fromkeys("ab", ("no_balance", None))
    assert any("Reconciliation" in each for each in desk.blockers(books.line))

    read = books.give()
    assert (books.ties, books.breaks, read["out_of_balance"]) == (TIED, [], "0.00")
    assert [each["account"] for each in books.get("/ledger/unmapped")["results"]] == ["9000"]
    assert books.get("/ledger/lacking")["results"] == [{"code": "a", "accounts": "1500"}]
    assert [each["contribution"] for each in books.get("/lines/b/accounts")["results"]] == ["1006.50"]
    assert (books.get("/ledger")["mapping"], books.get("/ledger")["unmapped_balance"]) == (proposal, "876.25")
    assert "It balances" in people.auditor.page(f"/filings/{books.filing}/ledger")
    kept = people.auditor.api("GET", f"/trial-balances/{read['id']}/content").getvalue()
    assert kept == BOOKS.format(till="30.25").encode()
    people.preparer.api(
        "POST", f"{books.line.path}/ties", {"account": "1", "balance": "1", "tolerance": "0"}, expect=409
    )
    assert check_ledger() == 4
    assert check_kept_files()


@pytest.mark.slow
def test_replacing_a_trial_balance_takes_a_second_person_and_stays_on_view(books, desk, people):
    desk.decide(books.map()["id"])
    books.give("40.25")
    assert books.breaks == ["The line is $10.00 from the trial balance, and the tolerance is $0.05."]
    assert "It does not balance" in people.auditor.page(f"/filings/{books.filing}/ledger")
    assert "Row 3" in books.give("lots", 400, "&reason=Late")["detail"]
    books.give(expect=400)
    read = books.give(expect=202, query="&reason=Late")
    assert books.ties["a"] == ("differs", "-10.00")
    assert "is outside tolerance by $10.00" in people.risk_officer.page(f"/proposals/{read['proposal']}")
    assert "(10.00)" in people.risk_officer.page(f"/trial-balances/{read['id']}")

    desk.decide(read["proposal"])
    assert (books.ties, books.breaks) == (TIED, [])
    for page in ("ledger", "sign-off"):
        assert "The trial balance was replaced" in people.auditor.page(f"/filings/{books.filing}/{page}")


@pytest.mark.slow
def test_each_periods_trial_balance_is_found_in_the_pipeline_and_a_rerun_counts_after_a_refresh(books, desk):
    desk.decide(books.map(dataset=DATASET)["id"])
    assert "No event has named the dataset" in books.breaks[0]
    books.extract("31.25")
    assert books.ties["a"] == ("differs", "-1.00")
    books.refresh()
    books.extract()
    books.refresh()
    assert books.ties == TIED
    assert books.get("/ledger/ties")["results"][0]["differed_from"]
    books.give(expect=202, query="&reason=Mine")

    books.bank.parameters["reporting_date"] = "2026-12-31"
    books.run()
    books.start()
    assert books.ties["a"] == ("no_balance", None)
    books.extract()
    assert (books.ties, books.get("/ledger")["trial_balance"]["period"]) == (TIED, "2026-12-31")


@pytest.mark.slow
def test_a_named_snapshot_is_read_without_its_personal_columns(books, desk):
    desk.decide(books.map()["id"])
    books.give(content="", query=f"&snapshot=sha256:{'0' * 64}", expect=400)
    books.give(content="", query=f"&snapshot={books.extract(pii='name').snapshot}")
    assert (books.ties, [each["name"] for each in books.get("/lines/a/accounts")["results"]]) == (TIED, ["", ""])


@pytest.mark.slow
def test_adjustments_are_reconciling_items_whether_or_not_the_ledger_holds_them(books, desk, people):
    desk.decide(books.map()["id"])
    books.give("40.25")
    desk.decide(desk.adjust(books.line, "500.00"))
    assert books.ties["a"] == ("differs", "490.00")
    desk.decide(desk.adjust(books.line, "10.00"))
    [tie, _] = books.get("/ledger/ties")["results"]
    items = [(item["amount"], item["in_ledger"]) for item in tie["reconciling_items"]]
    assert (books.ties, items) == (TIED, [("500.00", False), ("10.00", True)])
    assert "is not in the ledger" in people.auditor.page(books.line.path)


@pytest.mark.slow
def test_a_blank_line_whose_accounts_have_a_balance_is_a_break(books, desk):
    desk.decide(books.map([{"code": "c", "accounts": ["9000"]}])["id"])
    books.give()
    assert books.breaks == ["The line is blank, which is $876.25 from the trial balance, and the tolerance is $0.00."]


@pytest.mark.slow
def test_a_signed_filing_keeps_the_mapping_that_it_was_tied_with(books, desk, people):
    desk.decide(first := books.map()["id"])
    books.give()
    desk.waive_all()
    desk.sign(books.line)
    second = books.map([{"code": "a", "accounts": ["9000"]}])["id"]
    details = " ".join(people.auditor.get(f"/proposals/{second}")["details"])
    assert "Line b was 2* (credit) within $0.00, and becomes not mapped" in details
    assert "would be outside tolerance by $746.00" in details
    desk.decide(second)
    people.auditor.api("POST", f"/filings/{books.filing}/replays", {})
    settle()
    assert (books.ties, books.get("/ledger")["mapping"], books.breaks) == (TIED, first, [])
    assert "Removed" in people.auditor.page("/reports/form/ledger-mapping", version=second)


@pytest.mark.slow
def test_a_mapping_is_typed_or_uploaded_and_a_bad_row_is_named(books, desk, people):
    form = {"reason": "The chart.", "rows": "Line\tAccounts\ncount\t1\nzz\t1\na\t20..10\nb\t2*3"}
    page = people.preparer.browser.post("/reports/form/ledger-mapping/edit", form).text
    assert all(f"Row {row}:" in page for row in (2, 3, 4, 5))
    file = SimpleUploadedFile("map.csv", b"Chart\n\nCode;From;To;Sign;Tolerance\na;1000;1099;+;0,05\nb;2001;;CR;\n")
    proposal = people.preparer.browser.post("/reports/form/ledger-mapping/edit", form | {"file": file}).url
    desk.decide(proposal.rpartition("/")[2])
    books.give()
    assert books.ties == TIED
    saved = people.preparer.page("/reports/form/ledger-mapping", download="").encode()
    people.preparer.api("POST", "/reports/form/ledger-mapping/file?reason=Again", saved, expect=409)
    assert len(people.auditor.get("/reports/form/ledger-mapping")["lines"]) == 2


@pytest.mark.slow
def test_tying_again_writes_nothing_new_and_altered_balances_are_noticed(books, desk):
    desk.decide(books.map()["id"])
    books.give()
    books.refresh()
    assert Tying.objects.count() == 2
    drop_triggers()
    Tying.objects.update(problem="None.")
    with pytest.raises(Altered, match="problem"):
        check_ledger()


@pytest.mark.parametrize(
    ("selector", "found"),
    [
        ("0100", ["0100"]),
        ("100", []),
        ("900..2000", ["900", "1000", "1000.1", "2000", "2000.5"]),
        ("1000 to 1999", ["1000", "1000.1"]),
        ("1000-1999", ["1000", "1000.1"]),
        ("1*", ["1000", "1000.1", "10000"]),
        ("A1..A20", ["A3"]),
    ],
)
def test_a_selector_names_an_account_a_range_or_a_prefix(selector, found):
    numbers = sorted(["0100", "900", "1000", "1000.1", "10000", "2000", "2000.5", "A3", "A100"])
    chart = Chart([Account(number, "", Decimal(1)) for number in numbers])
    assert [numbers[at] for at in chart.matching(selector)] == found


@pytest.mark.slow
def test_a_typed_value_that_the_pipeline_does_not_explain_is_tied_as_it_is_filed(books, desk):
    desk.decide(books.map()["id"])
    books.give()
    books.line = books.start(values={"a": "140", "b": "1007"})
    assert books.ties == TIED | {"a": ("differs", "9.75")}
    assert books.breaks == ["As filed, the line is $9.75 from the trial balance, and the tolerance is $0.05."]
    desk.decide(books.give("40.25", 202, "&reason=Late")["proposal"])
    assert books.ties["a"] == ("tied", "-0.25")  # which is rounded away


@pytest.mark.slow
def test_a_broken_line_without_a_computed_value_is_tied_as_it_is_filed(books, desk):
    desk.decide(books.map([{"code": "c", "accounts": ["9000"]}])["id"])
    books.give()
    books.start(values={"c": "500"})
    assert (books.statuses["c"], books.ties, len(books.breaks)) == ("broken", {"c": ("differs", "-376.25")}, 1)


@pytest.mark.slow
def test_one_person_cannot_take_a_line_away_from_its_tie(books, desk):
    as_count, without = [LINES[0] | {"kind": "count"}, *LINES[1:]], LINES[1:]
    proposal = books.map()["id"]
    assert "line a" in books.define(as_count, expect=409)["detail"]
    desk.decide(proposal)
    for lines in (as_count, without):
        assert "line a" in books.define(lines, expect=409)["detail"]
    books.post("/lines/all/ties", {"account": "1", "balance": "1", "tolerance": "0"})
    assert "line all" in books.define([*LINES[:3], *LINES[4:]], expect=409)["detail"]
    books.define([*LINES[:2], *LINES[3:]], expect=200)
    assert 'name="reason"' in books.people.preparer.page("/reports/form/edit")


@pytest.mark.slow
def test_a_draft_from_when_a_mapped_line_was_a_count_is_tied_too(books, desk):
    books.define([LINES[0] | {"kind": "count"}, *LINES[1:]])
    books.start()
    books.define()
    desk.decide(books.map()["id"])
    books.give("40.25")
    assert books.ties["a"] == ("differs", "-10.00")
