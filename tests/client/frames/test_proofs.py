"""What decorated functions record, as far as a filed line."""

import runpy
from dataclasses import replace
from datetime import date

import duckdb
import pandas
import pyarrow.parquet
import pytest

from tests.client.conftest import spooled
from tests.client.frames.support import (
    CONTRIBUTIONS,
    LOANS,
    PERIOD,
    REPORT,
    RULE,
    SOURCES,
    WEIGHTS,
    deliver,
    line_a,
    parameters,
)
from tests.support.manual import commands
from tieout_client import Query, Snapshot
from tieout_engine.sql.fingerprint import fingerprint

pytestmark = pytest.mark.one_database


def weighted(loans, weights, reporting_date, entity="bank"):
    due = loans[(loans.status == "open") & (loans.booked_on <= reporting_date)].merge(weights, on="kind")
    return due.assign(value=due.balance * due.weight).groupby("line")["value"].sum()


@pytest.mark.quick
def test_a_pandas_filter_merge_and_group_is_proven_to_its_source_rows(bank, offline):
    report = offline.frames("finance", inputs=SOURCES, output=REPORT, rule=RULE)(weighted)
    line = line_a(bank, offline, report(LOANS.to_pandas(), WEIGHTS.to_pandas(), PERIOD)["A"])
    assert (line["status"], line.rows, bank.findings()) == ("proven", CONTRIBUTIONS, [])
    assert line["hops"][0]["transform_version"] == report.version()


def test_amounts_that_pandas_holds_as_floats_are_proven_to_the_cent(bank, offline):
    report = offline.frames("finance", inputs=SOURCES, output=REPORT, rule=RULE)(weighted)
    report(LOANS.to_pandas().astype({"balance": float}), WEIGHTS.to_pandas(), PERIOD)
    line = line_a(bank, offline)
    assert (line["status"], {key: round(each, 2) for key, each in line.rows.items()}) == ("proven", CONTRIBUTIONS)


def test_a_function_that_disagrees_with_its_rule_is_broken(bank, offline):
    @offline.frames("finance", inputs=SOURCES, output=REPORT, rule=RULE)
    def report(loans, weights, reporting_date):
        loans.loc[loans.id == "L10", "status"] = "open"
        return weighted(loans, weights, reporting_date)

    line = line_a(bank, offline, report(LOANS.to_pandas(), WEIGHTS.to_pandas(), date(2026, 9, 30))["A"])
    assert (line["status"], "replay_mismatch" in bank.findings()) == ("broken", True)


def test_a_line_is_proven_from_a_jobs_file_through_pandas_and_lazy_polars(bank, offline, tmp_path):
    import polars

    pyarrow.parquet.write_table(LOANS, tmp_path / "loans.parquet")
    staged = Snapshot("warehouse", "staged", tmp_path / "staged.parquet")
    source = replace(SOURCES["loans"], source=tmp_path / "loans.parquet")
    with offline.run("finance", "stage", inputs=[source], sql="SELECT * FROM loans") as run:
        duckdb.read_parquet(str(run.inputs["loans"])).write_parquet(str(staged.source))
        run.output(staged)

    @offline.frames("finance", rule="SELECT * FROM staged WHERE status = 'open'")
    def open_loans(loans):
        return loans[loans.status == "open"]

    rule = RULE.replace("loans", "open_loans").replace("status = 'open' AND", "")

    @offline.frames("finance", inputs={"weights": SOURCES["weights"]}, output=REPORT, rule=rule, period="as_of")
    def report(open_loans, weights, as_of):
        due = open_loans.filter(polars.col("booked_on") <= as_of).join(weights.lazy(), on="kind")
        return due.group_by("line").agg(value=(polars.col("balance") * polars.col("weight")).sum())

    result = report(
        polars.from_pandas(open_loans(staged.read(pandas.read_parquet))).lazy(), polars.from_arrow(WEIGHTS), PERIOD
    )
    line = line_a(bank, offline, dict(result.collect().rows())["A"])
    assert (line["status"], line.rows, len(line["hops"]), bank.findings()) == ("proven", CONTRIBUTIONS, 3, [])


def test_an_ibis_expression_is_its_own_rule_and_the_same_version_in_the_next_quarter(bank, offline):
    import ibis

    warehouse = ibis.duckdb.connect(autoinstall_known_extensions=False)
    for name, table in {"all_loans": LOANS, "weights": WEIGHTS}.items():
        warehouse.con.from_arrow(table).create(name)
    queried = replace(SOURCES["weights"], source=Query(warehouse.con, "FROM weights"))

    @offline.frames("finance", inputs=SOURCES, output=Snapshot("warehouse", "staging.open"))
    def open_loans(loans):
        return loans.filter(loans.status == "open")

    @offline.frames("finance", inputs={"weights": queried}, output=REPORT)
    def report(loans, reporting_date):
        due = loans.filter(loans.booked_on <= reporting_date).join(warehouse.table("weights"), "kind")
        return due.group_by("line").agg(value=(due.balance * due.weight).sum())

    result = report(still_open := open_loans(warehouse.table("all_loans")), PERIOD)
    line = line_a(bank, offline, warehouse.execute(result).set_index("line").value["A"])
    assert (line["status"], line.rows, len(line["hops"]), bank.findings()) == ("proven", CONTRIBUTIONS, 2, [])

    report(still_open, date(2026, 12, 31))
    runs = [(each["job"]["facets"], parameters(each)) for each in spooled(offline)[3::2]]
    versions = {
        (fingerprint((job["sql"]["query"], "duckdb"), [], [], given), job["sourceCodeLocation"]["version"])
        for job, given in runs
    }
    assert (len(runs), len(versions)) == (2, 1)


def test_the_manuals_example_is_proven(bank, offline, tmp_path):
    code = commands("client.md", "Record a function of frames", "python")
    (example := tmp_path / "example.py").write_text(code.replace('"finance"', '"warehouse"'))
    runpy.run_path(str(example))
    deliver(bank, offline)
    line = bank.file("9.50", dataset="by_kind", column="balance")
    assert (line["status"], line.rows) == ("proven", {("loans", "1"): 9.5})
