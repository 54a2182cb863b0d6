import os
import signal
from pathlib import Path

import pytest

from tests.support.tables import from_query
from tieout_engine.backends.base import LimitReached, Limits, QueryFailed
from tieout_engine.backends.sandbox import Sandbox


@pytest.fixture
def files(tmp_path):
    return [from_query(tmp_path, name, "SELECT 1 AS n").path for name in ("allowed", "other")]


@pytest.fixture
def sandbox(tmp_path, files):
    with Sandbox(tmp_path, Limits(seconds=30, memory_mb=200)) as opened:
        opened.open(files=files[:1])
        yield opened


def test_the_number_of_threads_follows_the_limits_and_not_the_host(tmp_path):
    with Sandbox(tmp_path, Limits(threads=1)) as opened:
        opened.open()
        assert opened.rows("SELECT current_setting('threads'), current_setting('async_threads')") == [[1, 1]]
        assert len(list(Path(f"/proc/{opened._process.pid}/task").iterdir())) <= 3


def test_recorded_sql_reads_its_input_with_its_parameters(sandbox, files):
    sandbox.keep_result(
        "kept", f"SELECT n + $more::INT AS n, 0.10 AS d FROM '{files[0]}'", {"more": "2", "unused": "x"}
    )
    assert sandbox.rows("FROM kept") == [[3, "0.10"]]


@pytest.mark.parametrize(
    "sql",
    [
        "FROM '{other}'",
        "FROM read_text('{other}')",
        "FROM glob('{folder}/*')",
        "COPY (SELECT 2 AS n) TO '{allowed}'",
        "COPY (SELECT 2 AS n) TO '{folder}/new.csv'",
        "SELECT 1; COPY (SELECT 2 AS n) TO '{allowed}'",
        "ATTACH '{folder}/new.duckdb'",
        "SET enable_external_access = true",
        "CREATE TABLE stolen AS FROM '{other}'; FROM stolen",
        "CREATE TABLE t (n INT); COPY t FROM '{other}'; FROM t",
        "EXPORT DATABASE '{folder}/out'; SELECT 1",
        "CREATE PERSISTENT SECRET s (TYPE http); SELECT 1",
    ],
)
def test_recorded_sql_touches_no_other_file_and_writes_none(sandbox, files, tmp_path, sql):
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    with pytest.raises(QueryFailed):
        sandbox.keep_result("kept", sql.format(allowed=files[0], other=files[1], folder=tmp_path), {})
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_the_settings_are_locked(sandbox):
    with pytest.raises(QueryFailed, match="locked"):
        sandbox.rows("SET memory_limit = '100GB'")


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="There is no /proc to look in.")
def test_the_child_has_no_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://secret")
    with Sandbox(tmp_path, Limits()) as sandbox:
        sandbox.open()
        assert b"secret" not in Path(f"/proc/{sandbox._process.pid}/environ").read_bytes()


def test_a_runaway_query_ends_at_the_deadline_and_the_sandbox_goes_on(tmp_path):
    with Sandbox(tmp_path, Limits(seconds=3)) as sandbox:
        sandbox.open()
        with pytest.raises(LimitReached, match="3 seconds"):
            sandbox.keep_result("kept", "SELECT sum(hash(i)) FROM range(10000000000000) t(i)", {})
        sandbox.open()
        assert sandbox.rows("SELECT 1") == [[1]]


def test_a_greedy_query_ends_at_the_memory_limit(sandbox):
    with pytest.raises(LimitReached, match="memory"):
        sandbox.keep_result("kept", "SELECT repeat('x', 3000000000) || i FROM range(4) t(i)", {})


def test_a_child_that_dies_is_reported(sandbox):
    os.kill(sandbox._process.pid, signal.SIGKILL)
    with pytest.raises(LimitReached, match="died"):
        sandbox.rows("SELECT 1")


def test_a_process_that_is_used_again_keeps_nothing_and_one_that_has_ended_is_replaced(tmp_path, files):
    limits = Limits(seconds=77)
    with Sandbox(tmp_path, limits) as first:
        first.open(files=files)
        first.rows("CREATE TABLE kept AS SELECT 1")
        process = first._process
    with Sandbox(tmp_path, limits) as second:
        second.open()
        assert second._process is process
        for sql in ("FROM kept", f"FROM '{files[0]}'"):
            with pytest.raises(QueryFailed):
                second.rows(sql)
    process.kill()
    with Sandbox(tmp_path, limits) as third:
        third.open()
        assert third.rows("SELECT 1") == [[1]]


def test_a_full_disk_is_no_fault_of_the_query(sandbox):
    sandbox.open(files=[Path("/dev/full")])
    with pytest.raises(OSError, match="No space left"):
        sandbox.rows("COPY (FROM range(100000)) TO '/dev/full' (FORMAT parquet, USE_TMP_FILE false)")
    with pytest.raises(QueryFailed):
        sandbox.rows("SELECT error('No space left on device')")
