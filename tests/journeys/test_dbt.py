"""The recipe in docs/dbt.md, with the real dbt-duckdb and dbt-ol, against `tieout serve`."""

from types import SimpleNamespace
from urllib.parse import quote, urlencode

import pytest

from tests.support.dbt import NAMESPACE, DbtProject
from tests.support.live import Live

pytestmark = pytest.mark.slow

MODELS = ["call_report_rc", "postings", "stg_entries"]
PERIOD = "2026-09-30"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """On SQLite alone: dbt is slow, and tests/backfill covers both databases."""
    folder = tmp_path_factory.mktemp("dbt")
    server = Live(folder)
    try:
        token = server.start().token("pipeline", "engineer")
        project = DbtProject(folder, server, token)
        project.run("dbt-ol build", PERIOD)
        server.settle(token)
        from_events = runs_by_job(server, token)
        project.run("dbt docs generate --no-compile", PERIOD)
        imported = server.run("import", project.target)
        assert imported.returncode == 0, imported.stderr
        server.settle(token)
        yield SimpleNamespace(server=server, token=token, project=project, from_events=from_events)
    finally:
        server.kill()


def runs_by_job(server, token):
    jobs = [job["name"] for job in server.get("/namespaces/dbt/jobs", token)["jobs"]]
    jobs = [job for job in jobs if not job.endswith(".test")]
    return {job: len(server.get(f"/namespaces/dbt/jobs/{quote(job)}/runs", token)["runs"]) for job in jobs}


def upstream(built, column, **options):
    query = urlencode({"namespace": NAMESPACE, "name": "bank.main.call_report_rc", "field": column, **options})
    columns = built.server.get(f"/trace?{query}", built.token)["columns"]
    return {f"{table.removeprefix('bank.main.')}.{field}" for _, table, field in columns[1:]}


def test_the_artifacts_add_no_run_of_a_model_to_those_of_the_events(built):
    assert [built.from_events[f"bank.main.bank.{model}.build.run"] for model in MODELS] == [1, 1, 1]
    assert runs_by_job(built.server, built.token) == built.from_events
    assert built.server.get("/status", built.token)["quarantined"] == 0


def test_a_run_has_its_vars_and_reads_through_the_ephemeral_model(built):
    run = built.server.get(f"/runs/model.bank.postings@{built.project.invocation}", built.token)
    assert run["parameters"].pop("dbt_materialized").startswith('incremental {"unique_key": "entry_id"}')
    assert (run["state"], run["parameters"]) == ("COMPLETE", {"reporting_date": PERIOD})
    assert {each["name"] for each in run["inputs"]} == {"bank.main.accounts", "bank.main.stg_entries"}


def test_column_lineage_reaches_the_seeds(built):
    assert {"postings.amount", "stg_entries.amount", "entries.amount"} <= upstream(
        built, "total_deposits", edges="direct"
    )
    assert {each for each in upstream(built, "total_deposits") if each.startswith(("entries.", "accounts."))} == {
        *("entries.amount", "entries.account_id", "entries.status", "entries.booked_on"),
        *("accounts.account_id", "accounts.product"),
    }


def test_tags_and_meta_reach_the_tables(built):
    tables = built.server.get(f"/namespaces/{quote(NAMESPACE, safe='')}/datasets", built.token)["datasets"]
    tables = {table["name"].removeprefix("bank.main."): table for table in tables}
    assert (
        "system_of_record" in tables["entries"]["tags"],
        "regulatory_scope" in tables["call_report_rc"]["tags"],
    ) == (True, True)
    columns = {field["name"]: (field["type"], field["tags"]) for field in tables["entries"]["fields"]}
    assert (columns["entry_id"], columns["amount"]) == (("VARCHAR", ["row_key"]), ("DECIMAL(18,2)", ["amount"]))


def test_a_model_has_the_tests_that_dbt_ol_sent_in_runs_of_their_own(built):
    run = built.server.get(f"/runs/model.bank.call_report_rc@{built.project.invocation}", built.token)
    assert [(each["name"], each["outcome"]) for each in run["tests"]] == [("deposits_above_floor", "passed")]
