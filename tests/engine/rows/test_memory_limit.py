"""Work on SQL that needs more memory than the limit, which is made small here."""

import gc
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from lineage_app.findings.models import Finding
from lineage_app.graph.models import ColumnMap
from tests.support.bank import PERIOD, Line, settle
from tests.support.events import dataset, event
from tests.support.live import installation
from tieout_engine import memory
from tieout_engine.sizes import MB
from tieout_engine.sql.descriptions import in_words
from tieout_engine.sql.parser import Relation, parse
from tieout_engine.sql.script_lineage import script_lineage

pytestmark = pytest.mark.slow

LIMIT_MB = 40
STOPPED = f"It was stopped at the limit of {LIMIT_MB} MB of memory."
PLAIN = "SELECT sum(amount) AS value FROM t"
# Each alias is twice the one before, once it is written out.
DOUBLING = f"SELECT amount AS x0, {', '.join(f'x{n} + x{n} AS x{n + 1}' for n in range(30))} FROM t"
GREEDY = f"SELECT sum(x30) AS value FROM ({DOUBLING})"
LONG = f"{PLAIN} WHERE id IN ({'1,' * 190_000}1)"


@pytest.fixture(autouse=True)
def small_limit(settings):
    gc.collect()
    memory.set_limit(LIMIT_MB)
    yield
    memory.set_limit(settings.TIEOUT_REPLAY_MEMORY_MB)


def megabytes(process="self", kind="VmRSS"):
    status = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith(kind)) * 1024 // MB


def lineage_of(sql):
    return script_lineage(sql, "duckdb", [Relation("t", ["id", "amount"])], [Relation("result")])


@pytest.mark.parametrize(
    "sql", [GREEDY, LONG, f"SELECT 1; {GREEDY.replace('SELECT', 'CREATE TABLE r AS SELECT', 1)}"], ids=len
)
def test_lineage_names_the_limit_and_gives_the_memory_back(sql):
    before = megabytes()
    assert lineage_of(sql).unknown == [f"The SQL could not be read. {STOPPED}"]
    assert megabytes() < before + LIMIT_MB / 2
    assert lineage_of(PLAIN).unknown == []


def test_edges_that_would_not_fit_are_not_made():
    columns = [f"c{n}" for n in range(400)]
    sql = f"SELECT * FROM t WHERE {' AND '.join(columns)}"
    found = script_lineage(sql, "duckdb", [Relation("t", columns)], [Relation("result")])
    assert (found.columns, found.unknown) == ({}, [f"The SQL could not be read. {STOPPED}"])


def test_sql_that_cannot_be_put_in_words_is_not_said_to_have_no_filter():
    assert in_words(LONG, "duckdb") == (f"The SQL could not be read. {STOPPED}",)


def test_garbage_does_not_count():
    gc.disable()  # a worker collects seldom
    try:
        with memory.limited():
            counts = {len(parse(f"SELECT {'1, ' * 5000}1", "")[0].expressions) for _ in range(30)}
    finally:
        gc.enable()
    assert counts == {5001}


def test_another_thread_is_not_stopped_for_it():
    is_done = Event()

    def read_plain_sql():
        with memory.limited():
            while not is_done.is_set():
                parse(PLAIN, "")

    with ThreadPoolExecutor() as threads:
        modest = threads.submit(read_plain_sql)
        found = lineage_of(GREEDY)
        is_done.set()
    assert (STOPPED in found.unknown[0], modest.exception()) == (True, None)


def test_only_the_line_behind_that_sql_is_recorded(bank):
    t = bank.source("t", "id INT, amount DECIMAL(18,2)", [(1, "5.00")])
    bank.sql("greedy", GREEDY, t, really=PLAIN)
    bank.sql("plain", PLAIN, t)
    lines = [
        {"code": name, "title": name, "dataset": {"namespace": "warehouse", "name": name}, "column": "value"}
        for name in ("greedy", "plain")
    ]
    bank.people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": lines})
    body = {"entity": "bank", "period": PERIOD, "rounding": "0.01", "values": {"greedy": "5", "plain": "5"}}
    filing = bank.people.preparer.api("POST", "/reports/form/filings", body).json()["id"]
    settle()
    greedy, plain = Line(bank, filing, "greedy"), Line(bank, filing, "plain")
    assert (greedy["status"], plain["status"]) == ("recorded", "proven")
    assert STOPPED in json.dumps(greedy["hops"])
    assert Finding.objects.filter(kind="replay_stopped").count() == 1
    assert STOPPED in str(ColumnMap.objects.values_list("unknown"))


def test_a_real_worker_stays_within_the_setting_and_builds_the_other_events(tmp_path):
    with installation(tmp_path, TIEOUT_REPLAY_MEMORY_MB=str(LIMIT_MB)) as live:
        token = live.start().token("engineer", "engineer")
        live.settle(token)
        [worker] = [pid for pid, command in live.processes().items() if "--queues=ingest" in command]
        before = megabytes(worker, "VmHWM")
        for name, sql in {"greedy": GREEDY, "plain": PLAIN}.items():
            tables = {"inputs": [dataset("t", fields=["id", "amount"])], "outputs": [dataset(name, fields=["value"])]}
            sent = event("COMPLETE", name, name, "2026-10-01T00:00:00Z", sql=sql, **tables)
            assert live.request("POST", "/api/v1/lineage", token, sent, **{"Content-Type": "application/json"})[0] < 300
        live.settle(token)
        greedy, plain = (
            live.get(f"/trace?namespace=warehouse&name={name}&field=value", token) for name in ("greedy", "plain")
        )
        assert greedy["edges"] == []
        assert ["warehouse", "t", "amount"] in plain["columns"]
        assert megabytes(worker, "VmHWM") < before + 3 * LIMIT_MB
