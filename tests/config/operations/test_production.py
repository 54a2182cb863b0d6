"""The processes of docker-compose.yml, under faults and overload. The tests share them, and leave them running."""

import http.client
import json
import os
import select
import signal
import socket
import time
from contextlib import ExitStack, closing, contextmanager

import psycopg
import pytest
import redis

from lineage_app.config.operations.load_limits import LANES
from lineage_app.ingest.tasks.graph_builds import BATCH_EVENTS
from tests.config.operations.pipeline import FAULT_SECONDS, NOON, Pipeline, drill_the_store
from tests.config.operations.stack import LASTING, stack
from tests.support import PASSWORD
from tests.support.events import event
from tests.support.services import cluster, eventually, is_listening

pytestmark = pytest.mark.needs_postgresql
WRITES = {
    "web": "journal_payload",
    "ingest": "graph_runoutput",
    "sealer": "sealing_seal",
    "replay": "filings_filingrun",
}


@pytest.fixture(scope="module")
def production(tmp_path_factory):
    with stack(tmp_path_factory.mktemp("production")) as running:
        yield running


@pytest.fixture(scope="module")
def pipeline(production):
    return Pipeline(production)


def values(url, query):
    with psycopg.connect(url, dbname="tieout") as database:
        return [row[0] for row in database.execute(query)]


@contextmanager
def locked(production, table):
    """Whoever writes to the table is held up in the middle of a transaction."""
    waiting = f"SELECT 1 FROM pg_locks WHERE NOT granted AND relation = '{table}'::regclass"
    with psycopg.connect(production.database.url, dbname="tieout") as database:
        database.execute(f"LOCK {table} IN SHARE MODE")
        yield lambda: eventually(lambda: database.execute(waiting).fetchall(), f"a write to {table}")


def half_sent(production, token, path, body, *, is_chunked=False):
    connection = http.client.HTTPConnection("127.0.0.1", production.port, timeout=60)
    framing = {"Transfer-Encoding": "chunked"} if is_chunked else {"Content-Length": len(body)}
    start = b"1\r\n%b\r\n" % body[:1] if is_chunked else body[:1]
    connection.request("POST", path, start, {"Authorization": f"Bearer {token}"} | framing)
    return closing(connection)


def test_every_health_check_passes_and_the_log_is_json(production, pipeline):
    assert [name for name in (*LASTING, "postgres", "redis") if not production.is_healthy(name)] == []
    production.request("GET", "/api/v1/runs/secret?q=secret", pipeline.token, **{"X-Request-ID": "from-the-proxy"})
    [line] = [each for each in production.logged("web") if each.get("request_id") == "from-the-proxy"]
    assert (line["route"], line["status"], line["user"]) == ("/api/v1/runs/<path:run_id>", 404, "maker")
    assert "secret" not in json.dumps(line)


def test_more_workers_do_nothing_twice(production, pipeline):
    production.up(*(more := ("ingest-2", "sealer-2", "replay-2")))
    with pipeline.sending():
        lines = [pipeline.file() for _ in range(3)]
        pipeline.runs(1200)
    assert pipeline.has_lost_nothing()
    assert [production.stop(name) for name in more] == [0, 0, 0]
    assert {pipeline.status_of(line) for line in lines} == {"proven"}
    built = [line.get("events", 0) for name in ("ingest", "ingest-2") for line in production.logged(name)]
    assert sum(built) == len(pipeline.acknowledged)
    assert values(production.database.url, "SELECT count(*) FROM replays_replay GROUP BY run_id") == [1, 1, 1]
    assert "deadlock" not in production.database.log
    assert "Traceback" not in production.output


def test_a_replay_that_never_ends_holds_up_no_event(production, pipeline):
    os.killpg(stalled := production.running["replay"].pid, signal.SIGSTOP)
    try:
        line = pipeline.file()
        pipeline.runs(100)
        eventually(lambda: not any(pipeline.metric("queue_depth", queue=q) for q in ("ingest", "seal")), "the graph")
        assert (pipeline.status_of(line), pipeline.metric("queue_depth", queue="replay") > 0) == ("pending", True)
    finally:
        os.killpg(stalled, signal.SIGCONT)
    production.settle(pipeline.token)
    assert pipeline.status_of(line) == "proven"


@pytest.mark.parametrize(("victim", "table"), WRITES.items())
def test_a_kill_in_the_middle_of_a_write_loses_nothing(production, pipeline, victim, table):
    with pipeline.sending():
        with locked(production, table) as wait_for_a_writer:
            line = victim == "replay" and pipeline.file()
            wait_for_a_writer()
            production.crash(victim)
        time.sleep(FAULT_SECONDS)
        production.up(victim)
    assert pipeline.has_lost_nothing()
    assert not line or pipeline.status_of(line) == "proven"


def test_a_standby_takes_over_from_a_builder_that_freezes_in_the_middle_of_a_write(production, pipeline):
    with locked(production, WRITES["ingest"]) as wait_for_a_writer:
        pipeline.runs(10)
        wait_for_a_writer()
        os.killpg(frozen := production.running["ingest"].pid, signal.SIGSTOP)
    try:
        production.up("ingest-2")
        production.settle(pipeline.token)
    finally:
        os.killpg(frozen, signal.SIGCONT)
    assert production.stop("ingest-2") == 0
    pipeline.runs(10)
    assert pipeline.has_lost_nothing()


def test_events_are_acknowledged_while_redis_is_down_and_built_once_it_is_back_empty(production, pipeline):
    with pipeline.sending():
        production.crash("redis")
        # A listener that never answers is worse than none: a request that waited on the broker would hang here.
        with socket.create_server(("127.0.0.1", int(production.env["REDIS_URL"].rpartition(":")[2][:-2]))):
            time.sleep(FAULT_SECONDS)
            pipeline.goes_on()
            assert production.is_healthy("web")
            assert pipeline.metric("ingest_lag_seconds") > 0
        production.up("redis")
        pipeline.goes_on()
        with redis.from_url(production.env["REDIS_URL"]) as broker:
            broker.flushall()  # under the workers' open connections
    assert set(pipeline.statuses) == {201, 204}
    assert pipeline.has_lost_nothing()


def test_a_crash_of_postgresql_loses_nothing(production, pipeline):
    cookie = production.cookie("maker")
    with pipeline.sending():
        pipeline.runs(1000)
        production.database.crash()
        assert production.request("GET", "/healthz/live", "")[0] == 200
        status, page = production.request("GET", "/runs/secret", "", Cookie=cookie)
        assert (status, b"database does not answer" in page) == (503, True)
        time.sleep(FAULT_SECONDS)
        production.database.start()
    assert 503 in pipeline.statuses
    assert "secret" not in production.output
    assert all(each["request_id"] for each in production.logged("web") if each.get("status") == 503)
    assert pipeline.has_lost_nothing()


def test_an_unwritable_store_refuses_uploads_and_nothing_else(pipeline):
    drill_the_store(pipeline)
    assert pipeline.has_lost_nothing()


def test_a_full_lane_sheds_and_the_others_go_on(production, pipeline):
    with ExitStack() as open_requests:
        waiting = [
            open_requests.enter_context(half_sent(production, pipeline.token, "/api/v1/lineage/batch", b"[]"))
            for _ in range(sum(LANES["batches"]) + 3)
        ]
        sockets = [each.sock for each in waiting]
        eventually(lambda: len(select.select(sockets, [], [], 0)[0]) == 3, "three refusals")
        pipeline.runs(1)
        assert production.is_healthy("web")
        for connection in waiting:
            connection.send(b"]")
        replies = [(reply.status, reply.getheader("Retry-After")) for reply in (c.getresponse() for c in waiting)]
    assert sorted(replies) == [(204, None)] * sum(LANES["batches"]) + [(503, "2")] * 3


@pytest.mark.parametrize("is_chunked", [False, True])
def test_senders_that_stall_hold_up_no_other(production, pipeline, is_chunked):
    with ExitStack() as open_requests:
        for _ in range(3 * LANES["events"].at_once):
            stalled = half_sent(production, pipeline.token, "/api/v1/lineage", b"{}", is_chunked=is_chunked)
            open_requests.enter_context(stalled)
        assert production.is_healthy("web")  # by then they have been taken up
        pipeline.statuses.clear()
        pipeline.runs(1)
    assert pipeline.statuses == [201]
    production.settle(pipeline.token)


def test_sigterm_lets_a_request_and_a_batch_finish(production, pipeline):
    with locked(production, WRITES["ingest"]) as wait_for_a_writer:
        pipeline.runs(BATCH_EVENTS + 7)
        wait_for_a_writer()
        production.running["ingest"].terminate()
    assert production.running["ingest"].wait(30) == 0
    assert values(production.database.url, "SELECT 1 FROM work_lease WHERE name = 'graph'") == []
    assert pipeline.metric("queue_depth", queue="ingest") == 7

    body = json.dumps(event("COMPLETE", "job", "last", NOON)).encode()
    with half_sent(production, pipeline.token, "/api/v1/lineage", body) as connection:
        assert production.is_healthy("web")  # by then the first request has been taken up
        production.running["web"].terminate()
        time.sleep(0.5)
        connection.send(body[1:])
        assert connection.getresponse().status == 201
    pipeline.acknowledged.append("last")
    assert (production.running["web"].wait(30), is_listening(production.port)) == (0, False)
    production.up("web", "ingest")
    assert production.settle(pipeline.token)["events"] == len(pipeline.acknowledged)


def test_the_replica_answers_only_what_it_has_caught_up_with(production, pipeline):
    primary, officer = production.database, production.token("officer", "risk_officer")
    pipeline.file()
    production.settle(pipeline.token)
    [job] = values(primary.url, "SELECT id FROM graph_job WHERE name = 'report'")
    with cluster(
        primary.programs, *primary.options, "-c", "log_statement=all", user=primary.user, standby_of=primary
    ) as replica:
        production.crash("web")
        production.up("web", TIEOUT_REPLICA_URL=replica.url.removesuffix("postgres") + "tieout")
        cookie, trace = production.cookie("officer"), "/trace?namespace=warehouse&name=report&field=value"
        eventually(lambda: production.get(trace, officer) and "graph_columnedge" in replica.log, "a read there")
        assert production.get(trace, officer)["columns"][1] == ["warehouse", "entries", "amount"]

        values(replica.url, "SELECT pg_wal_replay_pause()")
        baseline = production.send("POST", "/baselines", pipeline.token, {"reason": "As run."})
        production.settle(pipeline.token)
        decision = {"decision": "approve", "comment": "Agreed.", "password": PASSWORD}
        production.send("POST", f"/proposals/{baseline['id']}/decisions", officer, decision)
        assert values(replica.url, "SELECT id FROM proposals_proposal") == []
        assert b"Approved" in production.request("GET", f"/jobs/{job}", "", Cookie=cookie)[1]

        replica.crash()
        assert production.get(trace, officer)["columns"][1] == ["warehouse", "entries", "amount"]
        assert "The replica failed" in production.output
