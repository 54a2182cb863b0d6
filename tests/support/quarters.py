"""A report that is filed for several periods or entities: entries → staged → report, with a line for each kind."""

from tests.support.bank import ENTRIES, Line, settle

Q1, Q2, Q3 = "2026-03-31", "2026-06-30", "2026-09-30"
WITHOUT_FEES = "SELECT * FROM entries WHERE kind <> 'fee'"
WITH_FEES = "SELECT * FROM entries"
BY_KIND = "SELECT kind, sum(amount) AS value FROM staged GROUP BY kind"
TOTALS = f"{BY_KIND} UNION ALL SELECT 'all', sum(amount) FROM staged"


def file_quarter(bank, period, credit, fee, *, entity="bank", sql=WITHOUT_FEES, **options):
    """Runs both jobs and files their values. Returns the total's line, with the id of the first job's run."""
    bank.parameters |= {"reporting_date": period, "entity": entity}
    rows = [("e1", entity, "credit", credit), ("e2", period, "fee", fee)]
    staged = bank.sql("staged", sql, bank.source("entries", ENTRIES, rows), **options)
    run_id = bank.last_run
    bank.sql("report", TOTALS, staged)
    line = file_report(bank, period, entity)
    line.run_id = run_id
    return line


def file_report(bank, period, entity="bank", codes=("all", "credit", "fee"), **more):
    cell = {"dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
    lines = [cell | {"code": code, "title": code.title(), "where": {"kind": code}} for code in codes]
    bank.people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": lines})
    body = {"entity": entity, "period": period, "rounding": "0.01", "from_pipeline": True} | more
    filing = bank.people.preparer.api("POST", "/reports/form/filings", body, expect=201).json()["id"]
    settle()
    return Line(bank, filing, codes[0])
