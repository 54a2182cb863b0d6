import asyncio
import hashlib
import inspect
import os
import subprocess
import sys
from contextlib import nullcontext
from datetime import date
from decimal import Decimal

import duckdb
import pandas
import pyarrow
import pytest

from tests.client.conftest import spooled
from tieout_client import Client, Query, Snapshot
from tieout_client.emit import code
from tieout_engine.formats.assertions import read_assertions
from tieout_engine.formats.nodes import Node


def facet(part, name):
    return {key: value for key, value in part["facets"][name].items() if not key.startswith("_")}


def test_inputs_are_frozen_and_hashed_before_the_work_starts(offline, tmp_path):
    live = tmp_path / "entries.csv"
    live.write_text("id\n1\n")
    entries = Snapshot("core", "entries", live, fields={"id": "INT"}, row_key="id", system_of_record=True)
    options = {"sql": "FROM entries", "version": "a3f", "time_zone": "America/Chicago"}
    with offline.run("finance", "copy", inputs=[entries], parameters={"day": date(2026, 9, 30)}, **options) as run:
        live.write_text("id\n1\n2\n")
        assert ([each["eventType"] for each in spooled(offline)], run.inputs["entries"].read_text()) == (
            ["START"],
            "id\n1\n",
        )
        run.output(Snapshot("finance", "copy", live, carries={"id": "entries.id"}))
    start, end = spooled(offline)
    names = [facet(each, "version")["datasetVersion"] for each in (*start["inputs"], *end["outputs"])]
    assert names == [f"sha256:{hashlib.sha256(each).hexdigest()}" for each in (b"id\n1\n", b"id\n1\n2\n")]
    parameters = {each["key"]: each["value"] for each in facet(end["run"], "executionParameters")["parameters"]}
    assert (end["eventType"], parameters) == ("COMPLETE", {"day": "2026-09-30", "time_zone": "America/Chicago"})
    assert [facet(each["run"], "tieout_sequence")["number"] for each in (start, end)] == [1, 2]
    assert not run.inputs["entries"].exists()


@pytest.mark.parametrize(
    ("error", "outcome"),
    [(KeyError("a customer's name"), "FAIL"), (KeyboardInterrupt(), "ABORT"), (SystemExit(0), "COMPLETE")],
)
def test_an_exception_goes_on_and_is_reported_by_its_type_alone(offline, error, outcome):
    with pytest.raises(type(error)), offline.run("finance", "job"):
        raise error
    assert (spooled(offline)[-1]["eventType"], "customer" in str(spooled(offline))) == (outcome, False)


def test_the_decorator_makes_each_call_a_run(offline):
    @offline.job("finance", parameters=lambda day: {"reporting_date": day})
    def close(run, day):
        return run.id

    @offline.job("finance", "later")
    async def wait(run):
        return run.id

    ids = [close("2026-06-30"), close(day="2026-09-30"), asyncio.run(wait())]
    ends = [each for each in spooled(offline) if each["eventType"] == "COMPLETE"]
    assert [(each["run"]["runId"], each["job"]["name"]) for each in ends] == list(
        zip(ids, ["close", "close", "later"], strict=True)
    )
    assert facet(ends[1]["run"], "executionParameters")["parameters"][0]["value"] == "2026-09-30"
    assert list(inspect.signature(close).parameters) == ["day"]


@pytest.mark.slow
def test_the_version_is_the_commit_and_tells_uncommitted_edits_apart(tmp_path):
    def git(*arguments):
        subprocess.run(
            ["git", "-c", "user.name=ci", "-c", "user.email=ci@example.com", *arguments], cwd=tmp_path, check=True
        )

    def version_with(name, text):
        (tmp_path / name).write_text(text)
        return code.version_of.__wrapped__(str(tmp_path / "job.py"))

    assert version_with("job.py", "1").startswith("files.")
    for command in ("init -q", "add .", "commit -qm First"):
        git(*command.split())
    versions = [version_with(*each) for each in [("out.csv", ""), ("job.py", "2"), ("job.py", "3"), ("new.py", "4")]]
    assert (len(versions[0]), len(set(versions))) == (12, 4)
    assert all(each.startswith(f"{versions[0]}+uncommitted.") for each in versions[1:])
    version_with(".gitignore", "job.py")
    git("rm", "-qf", "--cached", "job.py")
    assert version_with("job.py", "5") != version_with("job.py", "6")


def test_outside_git_the_version_follows_the_code_and_not_its_place_or_its_data(tmp_path):
    job = "import rates, tieout_client\nwith tieout_client.Client().run('n', 'job'): pass"
    files = {"app/job.py": job, "app/sql/a.sql": "SELECT 1", "shared/rates.py": "RATE = 1"}

    def version_with(edits, place):
        for name, text in (files | edits).items():
            (path := tmp_path / place / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        search = os.pathsep.join([str(tmp_path / place / "shared"), os.environ.get("PYTHONPATH", "")])
        subprocess.run([sys.executable, tmp_path / place / "app/job.py"], env=os.environ | {"PYTHONPATH": search})
        return spooled(Client())[-1]["job"]["facets"]["sourceCodeLocation"]["version"]

    first = version_with({}, "first")
    assert version_with({"app/out.csv": "id", "app/.venv/lib.py": ""}, "moved") == first
    edited = {version_with({name: files[name] + "\n\n"}, str(number)) for number, name in enumerate(files)}
    assert len(edited - {first}) == len(files)


def rows_of(path):
    return duckdb.connect().execute("FROM read_parquet(?)", [str(path)]).fetchall()


def test_tables_are_frozen_as_parquet(offline):
    amounts = [Decimal("12417893123456.41"), None]
    frame = pandas.DataFrame({"amount": amounts}, index=pandas.Index(["a", "b"], name="id"))
    inputs = [Snapshot("n", "arrow", pyarrow.table({"amount": amounts})), Snapshot("n", "pandas", frame)]
    with offline.run("finance", "job", inputs=inputs) as run:
        assert rows_of(run.inputs["arrow"]) == [(each,) for each in amounts]
        assert rows_of(run.inputs["n", "pandas"]) == list(zip(amounts, "ab", strict=True))


def test_duckdb_tables_come_from_one_read_exactly_and_leave_the_callers_transaction_alone(offline):
    database = duckdb.connect()
    database.execute("CREATE TABLE t AS SELECT 9007199254740993 AS n")

    def add_a_row() -> int:
        database.cursor().execute("INSERT INTO t VALUES (1)")
        return 0

    database.create_function("add_a_row", add_a_row, side_effects=True)
    queries = {"first": "SELECT n, add_a_row() AS zero FROM t", "second": "SELECT sum(n) AS total FROM t;"}
    inputs = [Snapshot("n", name, Query(database, sql)) for name, sql in queries.items()]
    with offline.run("finance", "job", inputs=inputs) as run:
        assert rows_of(run.inputs["second"]) == [(9007199254740993,)]
        database.execute("BEGIN; CREATE TABLE mine AS SELECT 1 AS n")
        run.output(Snapshot("n", "mine", Query(database, "FROM mine")))
        database.execute("COMMIT")
    assert [database.execute(f"SELECT count(*) FROM {name}").fetchone() for name in ("mine", "t")] == [(1,), (2,)]


@pytest.mark.parametrize(("dialect", "version"), [("", duckdb.__version__), ("postgres", None)])
def test_a_run_of_sql_in_duckdb_states_its_version(offline, dialect, version):
    with offline.run("finance", "job", sql="SELECT 1", dialect=dialect):
        pass
    assert spooled(offline)[-1]["run"]["facets"].get("processing_engine", {}).get("version") == version


def test_an_input_that_cannot_be_read_is_the_pipelines_own_error(offline, tmp_path):
    with pytest.raises(FileNotFoundError), offline.run("finance", "job", inputs=[Snapshot("n", "x", tmp_path / "x")]):
        pass
    assert spooled(offline) == []


@pytest.mark.parametrize(
    ("options", "stated"),
    [
        ({"sql": "SELECT 1", "time_zone": "UTC"}, {"session_time_zone": "UTC"}),
        (
            {"sql": "SELECT 1", "time_zone": "UTC", "parameters": {"time_zone": "Asia/Tokyo"}},
            {"time_zone": "Asia/Tokyo"},
        ),
        ({"sql": "SELECT 1", "time_zone": ""}, {}),
        ({"time_zone": "UTC"}, {}),
    ],
)
def test_a_run_with_sql_says_that_its_session_is_in_utc_where_that_is_known(offline, options, stated):
    with offline.run("finance", "copy", **options):
        pass
    sent = facet(spooled(offline)[-1]["run"], "executionParameters")["parameters"]
    assert {each["key"]: each["value"] for each in sent} == stated


def test_a_check_is_sent_on_the_input_or_the_output_that_it_tested(offline, tmp_path):
    (file := tmp_path / "entries.csv").write_text("id\n1\n")
    entries, copy = Snapshot("core", "entries", file), Snapshot("core", "copy", file)
    with offline.run("finance", "copy", inputs=[entries]) as run:
        run.check(entries, "fresh", False, warn=True)
        with pytest.raises(RuntimeError, match="after `output`"):
            run.check(copy, "unique", True)
        run.output(copy)
        run.check(copy, "unique", False, column="id")
    stated = read_assertions(Node(spooled(offline)[-1]), nullcontext())
    assert [(each.dataset.name, each.is_output, each.name, each.column, each.outcome) for each in stated] == [
        ("entries", False, "fresh", "", "warned"),
        ("copy", True, "unique", "id", "failed"),
    ]
