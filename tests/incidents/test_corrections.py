"""A signed amendment's corrected rows, found in the other filings that still rest on the old ones."""

from decimal import Decimal

import pytest

from lineage_app.findings.models import Finding
from reviews.filings.models import Filing
from reviews.incidents import corrections, reach
from tests.support.bank import settle

MARCH, JUNE, SEPTEMBER = "2026-03-31", "2026-06-30", "2026-09-30"
COLUMNS = "id INTEGER, day DATE, amount DECIMAL(18,2), memo VARCHAR"
SQL = "SELECT sum(amount) AS value FROM entries WHERE day <= CAST($reporting_date AS DATE)"


def entries(first="900000", memo="", *more):
    return [(1, "2026-03-01", first, memo), (2, "2026-05-01", "100", memo), (3, "2027-01-01", "5", memo), *more]


class Quarters:
    def __init__(self, desk):
        self.desk, self.bank = desk, desk.bank

    def draft(self, period, rows):
        self.bank.parameters["reporting_date"] = period
        self.bank.sql("report", SQL, self.bank.source(columns=COLUMNS, rows=rows))
        total = sum(Decimal(amount) for _, day, amount, _ in rows if day <= period)
        return self.bank.file(total, period=period, reason="A row was wrong.")

    def signed(self, period, rows):
        line = self.draft(period, rows)
        self.desk.sign(line)
        settle()
        return line

    @property
    def findings(self):
        found = Finding.objects.filter(kind="source_corrected", state="open")
        return sorted((each.checked_id, each.amount) for each in found)


@pytest.fixture
def quarters(desk):
    quarters = Quarters(desk)
    march = quarters.draft(MARCH, entries())
    desk.baseline()
    desk.sign(march)
    quarters.june = quarters.signed(JUNE, entries(memo="loaded in June"))
    return quarters


def test_a_correction_reaches_a_signed_filing_until_that_is_amended_too(quarters, desk):
    amendment = quarters.draft(MARCH, entries("90000", "loaded again"))
    assert quarters.findings == []
    desk.sign(amendment)
    settle()
    assert quarters.findings == [(quarters.june.filing, 810000)]

    finding, browser = Finding.objects.get(kind="source_corrected"), desk.people.risk_officer.browser
    assert "is computed as $900,100.00, and should be $90,100.00" in finding.message
    assert "Source corrected" in browser.get("/").text
    assert "Source corrected" in browser.get(f"/filings/{quarters.june.filing}/sign-off").text
    [fault] = corrections.faults_of(finding)
    reach.check(fault)
    assert [line.after for line in reach.measure(fault, Filing.objects.get(pk=quarters.june.filing)).lines] == [90100]

    quarters.signed(JUNE, entries("90000"))
    assert quarters.findings == []


@pytest.mark.slow
def test_a_later_draft_on_the_old_rows_cannot_be_signed(quarters, desk):
    quarters.signed(MARCH, [*entries()[1:], (4, "2026-03-02", "1", "")])
    draft = quarters.draft(SEPTEMBER, entries())
    assert quarters.findings == [(quarters.june.filing, 900000), (draft.filing, 900000)]
    assert "Source corrected" in desk.sign(draft, expect=409)["detail"]
    quarters.signed(SEPTEMBER, entries()[1:])
    assert quarters.findings == [(quarters.june.filing, 900000)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "rows",
    [entries("900000", "", (4, "2026-03-02", "7", "")), entries()[:2], entries(memo="another memo")],
    ids=["added", "unused row", "unused column"],
)
def test_an_amendment_that_corrects_nothing_in_another_filing_raises_nothing(quarters, rows):
    quarters.signed(MARCH, rows)
    assert quarters.findings == []


@pytest.mark.slow
def test_a_second_amendment_takes_the_place_of_the_first(quarters, desk):
    quarters.signed(MARCH, entries("90000"))
    september = quarters.signed(SEPTEMBER, entries("90000"))
    quarters.signed(MARCH, entries("95000"))
    assert quarters.findings == [(quarters.june.filing, 805000), (september.filing, 5000)]

    undoing = quarters.draft(MARCH, entries())
    [finding] = (each for each in desk.open_findings("source_corrected") if MARCH in each["subject"])
    desk.decide(desk.propose_waiver(finding))
    desk.sign(undoing)
    settle()
    assert quarters.findings == [(september.filing, 810000)]


@pytest.mark.slow
def test_rows_that_two_amendments_correct_raise_one_finding(quarters, desk):
    quarters.signed(MARCH, entries("90000"))
    quarters.signed(MARCH, [entries("90000")[0], (2, "2026-05-01", "10", ""), entries()[2]])
    assert quarters.findings == [(quarters.june.filing, 810090)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("was", "corrected", "earlier"),
    [
        ((1, "2026-03-01", "900", ""), (1, "2026-04-01", "900", ""), (1, "2026-03-01", "850", "")),
        ((1, "2026-03-01", "0", ""), (1, "2026-03-01", "50", ""), (1, "2026-03-02", "0", "")),
    ],
    ids=["another balance", "a zero of its own"],
)
def test_another_periods_state_of_a_corrected_row_raises_nothing(desk, was, corrected, earlier):
    quarters, other = Quarters(desk), (2, "2026-01-01", "1", "")
    march = quarters.draft(MARCH, [was, other])
    desk.baseline()
    desk.sign(march)
    quarters.signed(MARCH, [corrected, other])
    quarters.draft("2026-03-15", [earlier, other])
    assert quarters.findings == []


@pytest.mark.slow
def test_a_correction_is_found_when_the_rerun_reads_one_snapshot_in_place_of_two(desk):
    bank, quarters = desk.bank, Quarters(desk)

    def march(*sides):
        bank.parameters["reporting_date"] = MARCH
        sources = (bank.source(columns=COLUMNS, rows=rows) for rows in sides)
        made = [bank.sql(name, SQL, source) for name, source in zip(("early", "late"), sources, strict=True)]
        bank.sql("both", "SELECT sum(value) AS value FROM (FROM early UNION ALL FROM late)", *made)
        return bank.file(2 * Decimal(sides[0][0][2]), dataset="both", period=MARCH, reason="A row was wrong.")

    june, first = quarters.draft(JUNE, entries(memo="June")), march(entries(), entries(memo="later"))
    desk.baseline()
    desk.sign(first)
    desk.sign(march(entries("90000"), entries("90000")))
    settle()
    assert quarters.findings == [(june.filing, 810000)]
