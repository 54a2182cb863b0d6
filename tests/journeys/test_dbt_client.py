"""`tieout-client dbt` on PostgreSQL, and after a failure. test_engineer.py has the usual build on DuckDB."""

import os
import uuid
import zipfile
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support.dbt import DEPOSITS, DbtProject, file_deposits, proven_rows

pytestmark = pytest.mark.slow


def move_to_postgresql(project, server):
    """Returns the warehouse's namespace and its database."""
    address, name = urlsplit(server), f"bank_{uuid.uuid4().hex[:8]}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    profile = f"type: postgres, host: {address.hostname}, port: {address.port}, user: postgres, password: ''"
    (project.folder / "profiles.yml").write_text(
        f"bank: {{target: test, outputs: {{test: {{{profile}, dbname: {name}, schema: main}}}}}}"
    )
    return f"postgres://{address.hostname}:{address.port}", name


@pytest.mark.needs_postgresql
def test_a_line_on_postgresql_is_proven_through_an_incremental_model(live, tmp_path):
    token = live.token("pipeline", "engineer", "preparer")
    project = DbtProject(tmp_path, live, token)
    namespace, database = move_to_postgresql(project, os.environ["TEST_DATABASE_URL"])
    for period in ("2026-06-30", "2026-09-30"):  # the second adds to the incremental model
        project.run("tieout-client dbt build", period)
    project.run("tieout-client flush")
    assert proven_rows(live, token, file_deposits(live, token, namespace, database)) == DEPOSITS


@pytest.mark.one_database
def test_a_failed_build_uploads_no_row_and_its_retry_is_proven(live, tmp_path):
    token = live.token("retrying", "engineer", "preparer")
    project, spool = DbtProject(tmp_path, live, token), tmp_path / "spool/queue"
    sql = (model := project.folder / "models/call_report_rc.sql").read_text()
    model.write_text("select entry_id::int as total_deposits from {{ ref('postings') }}")
    project.env["TIEOUT_URL"] = ""
    assert "'E0" in project.run("tieout-client dbt build", "2026-09-30", expect=1)
    with zipfile.ZipFile(next(spool.glob("*.dbt"))) as bundle:
        assert b"Runtime Error" in bundle.read("run_results.json")
        assert not any(b"'E0" in bundle.read(name) for name in bundle.namelist())

    model.write_text(sql)
    project.env["TIEOUT_URL"] = live.url
    project.run("tieout-client dbt retry")
    project.run("tieout-client flush")
    assert proven_rows(live, token, file_deposits(live, token)) == DEPOSITS
    assert live.get(f"/runs/model.bank.call_report_rc@{project.invocation}", token)["job"]["name"].endswith(
        ".build.run"
    )


@pytest.mark.one_database
def test_a_logging_hook_keeps_its_version_until_a_macro_that_it_calls_is_edited(live, tmp_path):
    token = live.token("hooked", "engineer")
    project = DbtProject(tmp_path, live, token)
    with (project.folder / "dbt_project.yml").open("a") as settings:
        settings.write('on-run-end: ["{% if execute %}{{ log_run() }}{% endif %}"]\n')
    (project.folder / "macros").mkdir()

    def version(period, sql):
        (project.folder / "macros/log_run.sql").write_text(f"{{% macro log_run() %}}{sql}{{% endmacro %}}")
        project.run("tieout-client dbt build", period)
        project.run("tieout-client flush")
        live.settle(token)
        return live.get(f"/runs/model.bank.call_report_rc@{project.invocation}", token)["fingerprint"]

    logging = "select '{{ invocation_id }}', '{{ var(\"reporting_date\") }}'"
    assert version("2026-06-30", logging) == version("2026-09-30", logging) != version("2026-09-30", "select 0")


@pytest.mark.one_database
def test_a_custom_materialization_and_the_variables_that_it_reads_are_part_of_the_version(live, tmp_path):
    token = live.token("materializer", "engineer")
    project = DbtProject(tmp_path, live, token)
    settings = (project.folder / "dbt_project.yml").read_text()
    (project.folder / "macros").mkdir()
    (project.folder / "macros/own.sql").write_text(
        "{% materialization own, default %}{% call statement('main') %}"
        "create or replace table {{ this }} as select * from ({{ sql }}) limit {{ most() }}"
        "{% endcall %}{{ adapter.commit() }}{{ return({'relations': [this]}) }}{% endmaterialization %}"
        "{% macro most() %}{{ var('most') }}{% endmacro %}"
    )
    (project.folder / "models/own.sql").write_text("{{ config(materialized='own') }} select 1 as x")
    (project.folder / "dbt_project.yml").write_text(f"{settings}vars: {{most: 7, unread: 1}}\n")
    project.run("tieout-client dbt build", "2026-09-30")
    project.run("tieout-client flush")
    live.settle(token)
    own, ordinary = (
        live.get(f"/runs/model.bank.{name}@{project.invocation}", token)["parameters"]
        for name in ("own", "call_report_rc")
    )
    assert own.pop("dbt_materialization_macros").startswith("bank.materialization_own_default (")
    assert own.items() - ordinary.items() == {("dbt_materialized", "own"), ("dbt_var.most", "7")}


@pytest.mark.one_database
def test_a_failed_test_blocks_a_proven_line_although_it_passes_when_it_is_run_again(live, tmp_path):
    token = live.token("tester", "engineer", "preparer")
    project = DbtProject(tmp_path, live, token)
    project.env["DEPOSITS_FLOOR"] = "2000000"
    project.run("tieout-client dbt build", "2026-09-30", expect=1)
    del project.env["DEPOSITS_FLOOR"]
    project.run("tieout-client dbt test", "2026-09-30")
    project.run("tieout-client flush")
    filing = file_deposits(live, token)
    assert proven_rows(live, token, filing) == DEPOSITS
    tests = live.get(f"{filing}/lines/RCON2200", token)["tests"]
    assert [(each["name"], each["column"], each["outcome"]) for each in tests] == [
        ("deposits_above_floor", "", "failed"),
        ("all_posted", "status", "warned"),
        ("deposits_above_floor", "", "passed"),
        ("unique_postings_entry_id", "entry_id", "passed"),
    ]
    [finding] = live.get("/findings?state=open&kind=quality_failed", token)["results"]
    assert finding["blocking"]


PYTHON_MODEL = """
def model(dbt, session):
    dbt.config(materialized="table", meta={"stated_rule": "SELECT * FROM postings WHERE amount <> 0"})
    return dbt.ref("postings").filter("NOT amount = 0")
"""


@pytest.mark.one_database
def test_a_python_model_is_proven_by_the_rule_in_its_meta(live, tmp_path):
    token = live.token("python", "engineer", "preparer")
    project = DbtProject(tmp_path, live, token)
    (project.folder / "models/nonzero.py").write_text(PYTHON_MODEL)
    report = project.folder / "models/call_report_rc.sql"
    report.write_text(report.read_text().replace("ref('postings')", "ref('nonzero')"))
    project.run("tieout-client dbt build", "2026-09-30")
    project.run("tieout-client flush")
    filing = file_deposits(live, token)
    assert proven_rows(live, token, filing) == DEPOSITS
    [hop] = [each for each in live.get(f"{filing}/lines/RCON2200", token)["hops"] if each["stated_rule"]]
    assert (".nonzero" in hop["job"]["name"], hop["transform_version"].startswith("dbt-code.")) == (True, True)
