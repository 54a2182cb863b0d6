import csv
import io
from decimal import Decimal

import pytest

from reviews.changes.differences import side_by_side
from tests.support.bank import NET, PERIOD, settle
from tests.support.desk import TOTAL, named
from tests.support.events import dataset
from tests.support.sharing import shared

pytestmark = pytest.mark.one_database

STAGE = "SELECT * FROM entries"
CREDITS = f"{STAGE} WHERE kind = 'credit'"


def results(change):
    return {check["name"]: check["result"] for check in change["checks"]}


def notes(change, name):
    return " ".join(next(check["notes"] for check in change["checks"] if check["name"] == name))


def impact(change):
    return [(Decimal(line["before"]), Decimal(line["after"])) for line in change["impact"]]


@pytest.mark.quick
def test_the_effect_is_carried_through_code_and_sql_to_the_line_with_the_rows_that_moved(bank, desk, people):
    staged = bank.sql("staged", STAGE, bank.source(), tags={"row_key": "id"})
    lineage = {"ref": "staged.id", "kind": "staged.kind", "amount": "staged.amount"}
    copied = bank.code("copied", "SELECT id AS ref, kind, amount FROM staged", staged, lineage=lineage, suffix="csv")
    bank.sql("report", NET.format("copied"), copied)
    line = bank.file("77.25")
    desk.baseline()
    change = desk.change(desk.propose("staged", CREDITS, "v2"))
    assert (change["state"], change["effect"]) == ("validated", "30.25")
    assert impact(change) == [(Decimal("77.25"), Decimal("107.50"))]
    assert "New: Keeps only rows where kind is 'credit'." in notes(change, "version")
    assert "is code. It is taken to carry each row over" in notes(change, "impact")
    rows = people.auditor.api("GET", f"/changes/{change['id']}{line.path}/rows.csv").getvalue().decode()
    assert [(row["Id"], row["Change ($)"]) for row in csv.DictReader(io.StringIO(rows))] == [("e2", "30.25")]
    assert "30.25" in people.risk_officer.page(moved := f"/changes/{change['id']}{line.path}")
    assert moved in people.auditor.page(f"/changes/{change['id']}")
    assert moved not in people.engineer.page(f"/changes/{change['id']}")
    assert "<ins> WHERE kind = &#x27;credit&#x27;</ins>" in people.risk_officer.page(f"/changes/{change['id']}")
    assert line["computed"] == "77.25"

    code = desk.change(desk.propose("copied", label="v2"))
    assert (code["state"], code["impact"], code["effect"]) == ("validated", [], None)
    assert "cannot replay this version" in people.risk_officer.page(f"/changes/{code['id']}")


def test_a_change_that_has_already_run_is_measured_against_the_approved_version(bank, desk):
    shared(desk.ready_line)
    ran = f"{TOTAL} WHERE kind <> 'void'"
    bank.sql("report", ran, desk.source, version="v2")
    bank.file("137.75")
    for sql in (ran, f"{ran} AND true"):  # a trifle on top of it hides nothing either
        assert impact(desk.change(desk.propose("report", sql))) == [(Decimal("1136.75"), Decimal("137.75"))]


def test_a_new_input_is_read_from_its_latest_snapshot_and_shown_in_the_provenance(bank, desk):
    shared(desk.ready_line)
    bank.sql("other", "FROM rates", bank.source("rates", "kind VARCHAR, rate INT", [("credit", 2)], amount=None))
    sql = "SELECT sum(amount * rate) AS value FROM entries JOIN rates USING (kind)"
    undeclared = desk.change(desk.propose("report", sql))
    assert (undeclared["state"], "“rates”" in notes(undeclared, "reproducibility")) == ("failed", True)
    change = desk.change(desk.propose("report", sql, inputs=named("entries", "rates")))
    assert impact(change) == [(Decimal("1136.75"), Decimal(215))]
    assert "It now rests on the source rates (warehouse)." in notes(change, "provenance")


def test_what_cannot_run_or_is_not_reproducible_fails_and_what_is_beyond_tieout_does_not(desk):
    shared(desk.ready_line)
    states = {
        "SELECT sum(amont) AS value FROM entries": "failed",
        "SELEKT 1 FROM": "failed",
        "SELECT sum(amount * random()) AS value FROM entries": "failed",
        "SELECT amount AS value FROM entries ORDER BY account LIMIT 1": "failed",
        "SELECT sum(amount) AS value FROM entries NATURAL JOIN entries e": "validated",
    }
    changes = {sql: desk.change(desk.propose("report", sql)) for sql in states}
    assert {sql: change["state"] for sql, change in changes.items()} == states
    *failed, declined = changes.values()
    assert (results(declined)["impact"], declined["impact"], declined["effect"]) == ("not_run", [], None)
    desk.decide(failed[0]["id"], expect=409)


def test_breaking_a_job_downstream_fails_unless_that_job_is_changing_too(bank, desk, people):
    shared(bank.simple_line)
    desk.baseline()
    renamed = "SELECT id, kind, amount AS dollars FROM entries"
    change = desk.change(desk.propose("staged", renamed))
    assert (change["state"], "“make_report” no longer runs" in notes(change, "impact")) == ("failed", True)
    desk.decide(change["id"], "withdraw", by=people.engineer)
    desk.propose("report", "SELECT sum(dollars) AS value FROM staged")
    change = desk.change(desk.propose("staged", renamed))
    assert (change["state"], len(change["unmeasured"]), change["effect"]) == ("validated", 1, None)


def test_nothing_is_measured_through_a_hop_that_is_not_proven(bank, desk):
    staged = bank.sql("staged", STAGE, bank.source())
    bank.sql("report", NET.format("staged"), staged, really="SELECT 5.00 AS value")
    bank.file("5")
    change = desk.change(desk.propose("staged", CREDITS))
    assert (change["impact"], "is not proven" in change["unmeasured"][0]["remark"]) == ([], True)


def test_a_new_filing_has_an_open_change_measured_again_and_voids_a_first_approval(bank, desk):
    shared(desk.ready_line)
    desk.policy(threshold="100")
    change = desk.propose("report", f"{TOTAL} WHERE kind <> 'void'")
    desk.decide(change)
    bank.parameters["reporting_date"] = "2026-12-31"
    bank.sql("report", TOTAL, bank.source(rows=[("e9", "a", "void", "5000.00")]))
    bank.file("5000", period="2026-12-31")
    found = desk.change(change)
    assert (found["state"], [each["is_void"] for each in found["decisions"]]) == ("validated", [True])
    assert (impact(found), found["impact"][0]["remark"]) == ([(5000, 0)], "Its cell would be blank.")


@pytest.mark.quick
def test_new_content_in_a_mapping_table_blocks_with_its_effect_until_it_is_waived(bank, desk, people):
    sql = "SELECT sum(amount * sign) AS value FROM entries JOIN signs USING (kind)"
    entries = bank.source()

    def run_with(*rows, **tags):
        bank.sql("report", sql, entries, bank.source("signs", "kind VARCHAR, sign INT", rows, amount=None, **tags))

    run_with(("credit", 1), ("debit", -1), reference=True)
    bank.file("77.25")
    desk.baseline()
    run_with(("debit", -1), ("credit", 1))
    assert bank.all_findings() == [], "the same rows in another order are not new"
    run_with(("credit", 1), ("debit", 1), reference=False)
    line = bank.file("137.75")
    [finding] = desk.open_findings("reference_changed")
    assert (finding["amount"], desk.blockers(line)) == ("60.50", ["Mapping table changed: signs"])
    desk.decide(desk.propose_waiver(finding))
    people.auditor.api("POST", f"/filings/{line.filing}/replays")
    settle()
    assert desk.blockers(line) == []


@pytest.mark.parametrize(
    ("old", "new", "rows"),
    [
        ("a\n  b", "a\nb", [(1, 1, False), (2, 2, False)]),
        ("a\nb", "x\na\nb", [(None, 1, True), (1, 2, False), (2, 3, False)]),
        ("", "a", [(None, 1, True)]),
    ],
)
def test_sql_is_lined_up_side_by_side(old, new, rows):
    assert [(row.old.number, row.new.number, row.differs) for row in side_by_side(old, new)] == rows


def test_the_comparison_shows_markup_as_text():
    [row] = side_by_side("'<b>'", "'<i>'")
    assert row.new.markup == "&#x27;&lt;<ins>i</ins>&gt;&#x27;"


def test_revoking_the_waiver_of_a_mapping_table_reaches_later_copies_of_its_rows(bank, desk):
    def run_with(*rows):
        signs = bank.source("signs", "kind VARCHAR, sign INT", rows, amount=None, reference=True)
        bank.send(*bank.events(dataset("report"), signs, sql="SELECT sum(sign) AS value FROM signs"))

    bank.define()
    run_with(("credit", 1), ("debit", -1))
    run_with(("credit", 1), ("debit", 1))
    desk.decide(waiver := desk.propose_waiver(desk.open_findings("reference_changed")[0]))
    run_with(("debit", 1), ("credit", 1))
    line = bank.file("2")
    assert "Mapping table changed: signs" not in desk.blockers(line)
    desk.decide(waiver, "revoke")
    assert "Mapping table changed: signs" in desk.blockers(line)


def test_a_new_input_is_the_filings_own_entitys(bank, desk):
    shared(desk.ready_line)
    for entity, rate in (("bank", 2), ("sister", 3)):
        rates = bank.source("rates", "kind VARCHAR, rate INT", [("credit", rate)], amount=None)
        bank.send(*bank.events(dataset("other"), rates, parameters=bank.parameters | {"entity": entity}))
    sql = "SELECT sum(amount * rate) AS value FROM entries JOIN rates USING (kind)"
    change = desk.change(desk.propose("report", sql, inputs=named("entries", "rates")))
    assert impact(change) == [(Decimal("1136.75"), Decimal(215))]


def test_a_column_that_varies_fails_a_change_only_if_a_filed_line_uses_it(desk):
    shared(desk.ready_line)
    beside = desk.change(desk.propose("report", "SELECT sum(amount) AS value, random() AS other FROM entries"))
    assert (beside["state"], results(beside)["reproducibility"]) == ("validated", "attention")
    within = desk.change(desk.propose("report", "SELECT sum(amount * random()) AS value, count(*) AS n FROM entries"))
    assert (within["state"], results(within)["impact"]) == ("failed", "failed")


@pytest.mark.parametrize(
    ("parameters", "is_measured"),
    [({"entity": "sister"}, False), ({"reporting_date": "2026-06-30"}, False), (None, True)],
)
def test_a_new_input_is_never_another_periods_or_entitys(bank, desk, parameters, is_measured):
    shared(desk.ready_line)
    rates = bank.source("rates", "kind VARCHAR, rate INT", [("credit", 2)], amount=None)
    bank.send({"dataset": rates.mention()})
    bank.send(*bank.events(dataset("other"), rates, parameters=parameters and bank.parameters | parameters))
    sql = "SELECT sum(amount * rate) AS value FROM entries JOIN rates USING (kind)"
    change = desk.change(desk.propose("report", sql, inputs=named("entries", "rates")))
    assert (change["state"], results(change)["reproducibility"]) == ("validated", "passed")
    assert (change["effect"] is not None, "Not measured" not in notes(change, "impact")) == (is_measured, is_measured)


def test_an_edited_seed_is_a_mapping_table_unless_a_line_adds_up_its_rows(bank, desk):
    def build(amount, sign):
        entries = bank.source(rows=[("e1", "a", "credit", amount)], amount=None, dbt_seed=True)
        signs = bank.source("signs", "kind VARCHAR, sign INT", [("credit", sign)], amount=None, dbt_seed=True)
        bank.sql(
            "report", "SELECT sum(amount) AS value FROM entries JOIN signs USING (kind) WHERE sign > 0", entries, signs
        )
        bank.file(amount)

    build("100", 1)
    build("200", 2)
    assert [each["subject"] for each in desk.open_findings("reference_changed")] == ["signs"]


def test_each_line_has_its_own_rows_and_unit(bank, desk, people):
    staged = bank.sql("staged", STAGE, bank.source())
    small = "sum(amount) FILTER (amount < 500)"
    report = f"SELECT account, {small} AS value, count(*) AS entries, 1e6 * avg(amount) / {small} AS ratio FROM staged"
    bank.sql("report", f"{report} GROUP BY account", staged)
    cell = {"dataset": named("report")[0], "column": "value"}
    lines = [
        cell | {"code": "A", "title": "First", "where": {"account": "a"}},
        cell | {"code": "B", "title": "Second", "where": {"account": "b"}},
        cell | {"code": "T", "title": "Both", "total": True},
        cell | {"code": "N", "title": "Entries", "column": "entries", "kind": "count", "total": True},
        cell
        | {"code": "R", "title": "Share", "column": "ratio", "kind": "ratio", "where": {"account": "a"}, "unit": "%"},
    ]
    people.preparer.api("PUT", "/reports/form", {"title": "Form", "currency": "EUR", "lines": lines})
    values = {"A": "130.25", "B": "7.50", "T": "137.75", "N": "4", "R": "500000"}
    body = {"entity": "bank", "period": PERIOD, "rounding": "0.01", "values": values}
    filing = people.preparer.api("POST", "/reports/form/filings", body).json()["id"]
    settle()
    desk.baseline()
    change = desk.change(desk.propose("staged", CREDITS, "v2"))
    assert change["effect"] is None  # a count and a ratio move too
    assert {line["code"]: line["rows_moved"] for line in change["impact"]} == {"A": 1, "B": 0, "T": 1, "N": 2, "R": 0}
    assert notes(change, "impact").startswith(
        "It moves 4 of 5 lines. The most is (€30.25), on First. The most in a count is (2), on Entries. "
        "The most in a ratio is 500,000%, on Share."
    )
    rows = people.auditor.api("GET", f"/changes/{change['id']}/filings/{filing}/lines/N/rows.csv").getvalue().decode()
    assert [(row["Id"], Decimal(row["Change"])) for row in csv.DictReader(io.StringIO(rows))] == [
        ("e2", -1),
        ("e4", -1),
    ]
    assert '<dd id="effect">€30.25</dd>' in people.risk_officer.page(f"/changes/{change['id']}")


@pytest.mark.slow
def test_a_change_to_one_of_two_jobs_that_write_a_table_leaves_the_others_runs(bank, desk, people):
    opening, daily = "SELECT * FROM entries", "SELECT * FROM balances UNION ALL SELECT * FROM fees"
    entries, fees = bank.source(), bank.source("fees", rows=[("f1", "a", "credit", "5.00")])
    opened = bank.upload(bank.compute("balances", opening, entries))
    job = {"namespace": "jobs", "name": "make_opening"}
    bank.send(*(each | {"job": each["job"] | job} for each in bank.events(opened, entries, sql=opening)))
    bank.sql("report", NET.format("balances"), bank.sql("balances", daily, opened, fees))
    bank.file("82.25")
    desk.baseline()
    for name, sql, after in [("opening", CREDITS, "112.50"), ("balances", f"{daily} WHERE amount > 5", "77.25")]:
        change = desk.propose(name, sql, "v2")
        people.auditor.api("GET", restatement := f"/changes/{change}/restatement", expect=202)
        settle()
        restated = {"impact": bank.listed(restatement)}
        assert impact(desk.change(change)) == impact(restated) == [(Decimal("82.25"), Decimal(after))]
