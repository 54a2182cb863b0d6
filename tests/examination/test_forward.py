import pytest

from reviews.examination import transactions
from tests.examination.looking import key_of
from tests.support.bank import NET, SOME_ENTRIES, settle

pytestmark = pytest.mark.one_database


def reached(journey):
    return {(each["line"]["report"], each["line"]["period"], each["contribution"]) for each in journey["reached"]}


@pytest.mark.quick
def test_a_transaction_is_followed_to_every_report_and_period(bank, people, ask, monkeypatch):
    bank.parameters["reporting_date"] = "2026-06-30"
    bank.sql("report", NET.format("entries"), bank.source(rows=SOME_ENTRIES[1:2]))
    bank.file("-30.25", period="2026-06-30")
    bank.parameters["reporting_date"] = "2026-09-30"
    entries = bank.source()
    bank.sql("statement", "SELECT 2 * sum(amount) AS value FROM entries", entries)
    line = {
        "code": "S",
        "title": "Gross",
        "dataset": {"namespace": "warehouse", "name": "statement"},
        "column": "value",
    }
    people.preparer.api("PUT", "/reports/statement", {"title": "Statement", "lines": [line]})
    filing = {"entity": "bank", "period": "2026-09-30", "rounding": "0.01", "values": {"S": "2273.50"}}
    people.preparer.api("POST", "/reports/statement/filings", filing)
    bank.sql("report", NET.format("entries"), entries, really="SELECT 1.00 AS value")
    broken = bank.file("1")

    journey = ask("/transactions/e2?namespace=warehouse&name=entries")
    assert reached(journey) == {("Form", "2026-06-30", "-30.25"), ("Statement", "2026-09-30", "60.50")}
    assert [each["filing"] for each in journey["unknown"]] == [broken.filing]
    assert reached(ask("/transactions/e2?namespace=warehouse&name=other")) == set()
    assert "60.50" in people.auditor.page("/search", q="e2")
    assert "60.50" not in people.engineer.page("/search", q="e2")
    ask("/transactions/e2?name=entries", 400)
    ask("/transactions/e2?snapshot=sha256:00", 400)

    monkeypatch.setattr(transactions, "ROWS_AT_ONCE", 1)
    assert "/transactions?key=e2" in people.auditor.page("/search", q="e2")
    people.auditor.api("GET", "/transactions/e2", expect=202)
    settle()
    assert people.auditor.get("/transactions/e2") == journey


def test_a_row_without_an_id_is_followed_only_within_its_snapshot(bank, people, ask):
    bank.sql("report", NET.format("entries"), bank.source(rows=SOME_ENTRIES[1:], row_key=None))
    bank.file("-22.75")
    source = bank.source(row_key=None)
    bank.sql("report", NET.format("entries"), source)
    line = bank.file("77.25")
    assert "snapshot=sha256" in people.auditor.page(f"{line.path}/rows/{key_of(line, 'entries')}/1")
    assert reached(ask(f"/transactions/1?snapshot={source.snapshot}")) == {("Form", "2026-09-30", "100.00")}
    assert reached(ask("/transactions/1")) == set()


def test_a_line_that_ends_at_an_export_may_hold_the_originals_rows_until_the_two_are_reconciled(bank, people, ask):
    export = bank.source(suffix="csv", system_of_record=None, export_of="core")
    original = bank.source("core", pii="account")
    bank.send({"eventTime": str(bank.clock), "dataset": original.mention()})
    bank.sql("report", NET.format("entries"), export)
    line, path = bank.file("77.25"), "/transactions/e1?namespace=warehouse&name=core"
    assert (reached(ask(path)), len(ask(path)["unknown"])) == (set(), 1)

    bank.reconcile(export.snapshot, original.snapshot)
    assert (reached(ask(path)), ask(path)["unknown"]) == ({("Form", "2026-09-30", "100.00")}, [])
    key = key_of(line, "entries")
    assert list(ask(f"{line.path}/lists/hop-{key}")["results"][0]["values"]) == ["id", "kind", "amount"]
    assert "/runs/0" not in people.auditor.page(f"{line.path}/lists/hop-{key}/{key}/1")


def test_a_line_whose_export_differs_from_its_original_may_hold_the_exports_rows(bank, ask):
    for period, rows, value in [("2026-06-30", SOME_ENTRIES[:1], "100"), ("2026-09-30", SOME_ENTRIES, "77.25")]:
        bank.parameters["reporting_date"] = period
        export = bank.source(rows=rows, system_of_record=None, export_of="core")
        bank.sql("report", NET.format("entries"), export)
        line = bank.file(value, period=period)
    original = bank.source("core", rows=SOME_ENTRIES[1:])
    bank.send({"eventTime": str(bank.clock), "dataset": original.mention()})
    bank.reconcile(export.snapshot, original.snapshot)

    journey = ask("/transactions/e1")
    assert (line["status"], reached(journey)) == ("broken", {("Form", "2026-06-30", "100.00")})
    assert [each["filing"] for each in journey["unknown"]] == [line.filing]


@pytest.fixture
def two_quarters(bank):
    """June ends at an export. September's is reconciled, by another key, with an original that has other ids."""
    tags, columns = {"system_of_record": None, "export_of": "core"}, "id VARCHAR, number INT, amount DECIMAL(18,2)"
    for period, rows, value in [
        ("2026-06-30", [("paid", 6, "1.00"), ("e1", 7, "120.00")], "121"),
        ("2026-09-30", [("e1", 7, "100.00"), ("new", 8, "2.00")], "102"),
    ]:
        bank.parameters["reporting_date"] = period
        export = bank.source(columns=columns, rows=rows, **tags)
        bank.sql("report", "SELECT sum(amount) AS value FROM entries", export)
        line = bank.file(value, period=period)
    core = bank.source("core", "ref INT, id VARCHAR, amount DECIMAL(18,2)", [(b, a, c) for a, b, c in reversed(rows)])
    bank.send({"eventTime": str(bank.clock), "dataset": core.mention()})
    bank.reconcile(export.snapshot, core.snapshot, key=["number"], columns={"number": "ref"})
    assert line["status"] == "proven"
    return core


def test_a_row_of_an_export_and_of_its_original_are_one_transaction(two_quarters, people, ask, monkeypatch):
    june, september = ("Form", "2026-06-30", "120.00"), ("Form", "2026-09-30", "100.00")
    with monkeypatch.context() as patch:
        patch.setattr(transactions, "BYTES_AT_ONCE", 1)
        people.auditor.api("GET", "/transactions/e1", expect=202)
        settle()
    for address, expected in {
        "e1?namespace=warehouse&name=entries": {june, september},
        "7?namespace=warehouse&name=core": {june, september},
        "e1": {june, september},
        "7": {june, september},
        f"2?snapshot={two_quarters.snapshot}": {june, september},
        "paid?namespace=warehouse&name=entries": {("Form", "2026-06-30", "1.00")},
        "8?namespace=warehouse&name=core": {("Form", "2026-09-30", "2.00")},
    }.items():
        journey = ask(f"/transactions/{address}")
        assert (reached(journey), len(journey["reached"]), journey["unknown"]) == (expected, len(expected), []), address
    assert "Its id there" in people.auditor.page("/transactions", key="e1")
    # No reconciliation has matched this id, so June's export may know it by any other.
    assert len(ask("/transactions/6?namespace=warehouse&name=core")["unknown"]) == 1


def test_spaces_around_an_id_matter_only_where_they_tell_rows_apart(bank, people, ask):
    rows = [(key, "a", "credit", amount) for key, amount in [("e1", 1), ("padded  ", 2), ("twin", 4), ("twin ", 8)]]
    bank.sql("report", NET.format("entries"), bank.source(rows=rows))
    bank.file("15")
    for typed, amount in {"e1%20": "1.00", "%20padded": "2.00", "twin": "4.00", "twin%20": "8.00"}.items():
        assert [each["contribution"] for each in ask(f"/transactions/{typed}")["reached"]] == [amount]
    assert "2.00" in people.auditor.page("/search", q="padded")
    address = {"key": "e1", "namespace": "warehouse", "name": "misspelt"}
    assert "names a dataset that is not known" in people.auditor.browser.get("/transactions", address).text
