import errno
import json
import os
import shutil
import subprocess
import sys
import threading
import time

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import Job, Run, RunEvent, RunState

from tests.client.conftest import spooled
from tests.support.bank import settle
from tests.support.services import eventually
from tieout_client import Client, Snapshot, api
from tieout_client.emit import delivery, outbox, sender
from tieout_client.emit.spool import EntryKind

ONE_RUN = "from tieout_client import Client\nwith Client().run('finance', 'job', version='1'): pass"


def record(client, job="job", **options):
    with client.run("finance", job, version="1", **options):
        pass


@pytest.mark.parametrize(
    "reply",
    [(503, b""), (401, b'{"detail": "No."}'), (429, b"{}"), (302, b""), (200, b"<h1>Sign in</h1>"), (200, b"{}")],
)
def test_nothing_leaves_the_spool_until_tieout_itself_has_it(faulty_server, tmp_path, reply):
    (tmp_path / "a.csv").write_text("id\n")
    client = Client(faulty_server(lambda path, body: reply), "token", spool=tmp_path / "spool")
    record(client, inputs=[Snapshot("n", "a", tmp_path / "a.csv")])
    assert (client.flush(), len(client._destination.outbox.spool.entries())) == (False, 3)


@pytest.mark.slow
def test_the_sender_tries_again_by_itself(faulty_server, tmp_path):
    statuses, received = iter([503]), []

    def reply(path, body):
        status = next(statuses, 204)
        received.extend(json.loads(body) if status == 204 else ())
        return status, b""

    record(client := Client(faulty_server(reply), "token", spool=tmp_path))
    eventually(lambda: not client._destination.outbox.spool.entries(), "the second try")
    assert [each["eventType"] for each in received] == ["START", "COMPLETE"]


def test_what_is_refused_for_good_is_set_aside_with_its_reason_and_holds_nothing_up(faulty_server, offline):
    for job in ("good", "bad", "good"):
        record(offline, job)
    url = faulty_server(lambda path, body: (400, b'{"detail": "Not this."}') if b'"bad"' in body else (204, b""))
    spool = offline._destination.outbox.spool
    assert (Client(url, "token", spool=spool.folder).flush(), spool.entries()) == (True, [])
    assert [each.read_text() for each in spool.refused.glob("*.txt")] == ["Not this.\n"] * 2


@pytest.mark.slow
def test_a_pipeline_exits_although_the_server_never_answers(faulty_server, tmp_path):
    released = threading.Event()
    url = faulty_server(lambda path, body: (released.wait(), (503, b""))[1])
    environment = os.environ | {"TIEOUT_URL": url, "TIEOUT_TOKEN": "token", "TIEOUT_SPOOL": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", ONE_RUN], env=environment, capture_output=True, text=True, timeout=45)
    released.set()
    assert (done.returncode, len(list((tmp_path / "queue").iterdir()))) == (0, 2)
    assert "tieout-client flush" in done.stderr


def test_a_spool_that_cannot_be_written_raises_nothing(tmp_path, caplog):
    (tmp_path / "file").write_text("id\n")
    with Client(spool=tmp_path / "file/spool").run("n", "job", inputs=[Snapshot("n", "a", tmp_path / "file")]) as run:
        assert run.inputs["a"].read_text() == "id\n"
    assert "Lineage is being lost" in caplog.text


def test_a_full_spool_is_logged_and_becomes_a_gap(bank, tmp_path, caplog):
    client = Client(spool=tmp_path / "spool", spool_limit_mb=0.008)
    for _ in range(3):
        record(client)
    bank.send(*spooled(client))
    settle()
    [gap] = bank.listed("/findings?state=open")
    assert (gap["kind"], gap["message"].startswith("4 events"), "at its limit" in caplog.text) == (
        "events_missing",
        True,
        True,
    )


def test_a_forked_child_numbers_its_own_events(tmp_path):
    script = f"{ONE_RUN}\nimport os\nif pid := os.fork(): os.waitpid(pid, 0)\n{ONE_RUN}"
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"TIEOUT_URL": "", "TIEOUT_SPOOL": str(tmp_path)}, check=True
    )
    numbers = {}
    for event in spooled(Client(spool=tmp_path)):
        sequence = event["run"]["facets"]["tieout_sequence"]
        numbers.setdefault(sequence["sender"], []).append(sequence["number"])
    assert sorted(numbers.values()) == [[1, 2], [1, 2, 3, 4]]


def test_the_spool_is_a_transport_for_the_stock_client_by_configuration(offline, monkeypatch):
    monkeypatch.setenv("OPENLINEAGE__TRANSPORT__TYPE", "tieout_client.transport.SpoolTransport")
    stock, run = OpenLineageClient(), Run("0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0")
    stock.emit(RunEvent(eventType=RunState.START, eventTime="2026-10-01T00:00:00Z", run=run, job=Job("n", "task")))
    [event] = spooled(offline)
    assert (event["job"]["name"], event["run"]["facets"]["tieout_sequence"]["number"], stock.close()) == (
        "task",
        1,
        False,
    )


@pytest.fixture
def receiving(faulty_server):
    """A server's address, and the events that it has been sent."""
    received = []
    return faulty_server(lambda path, body: (received.extend(json.loads(body)), (204, b""))[1]), received


AS_AIRFLOW_EMITS = """
import os, sys, types
sys.modules["airflow"] = types.ModuleType("airflow")
from tieout_client.transport import SpoolConfig, SpoolTransport
from openlineage.client.event_v2 import Job, JobEvent
SpoolTransport(SpoolConfig.from_dict({})).emit(JobEvent(eventTime="2026-10-01T00:00:00Z", job=Job("n", "task")))
os._exit(0)
"""
IN_A_WORKER = f"""
import multiprocessing
multiprocessing.get_context("fork").Process(target=exec, args=[{ONE_RUN!r}, {{}}]).start()
"""


@pytest.mark.parametrize(("script", "count"), [(AS_AIRFLOW_EMITS, 1), (IN_A_WORKER, 2)], ids=["airflow", "worker"])
def test_a_process_that_runs_no_exit_handlers_sends_its_events(receiving, script, count):
    url, received = receiving
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"TIEOUT_URL": url, "TIEOUT_TOKEN": "t"}, check=True
    )
    assert len(received) == count


def test_the_server_hears_of_a_loss_although_nothing_can_be_written(receiving, tmp_path):
    url, received = receiving
    (tmp_path / "file").touch()
    record(client := Client(url, "token", spool=tmp_path / "file/spool"))
    client.flush()
    assert received[-1]["job"]["facets"]["tieout_sequence"]["number"] == 3


def test_a_loss_is_not_forgotten_while_an_earlier_one_is_being_sent(faulty_server, tmp_path):
    numbers = []

    def reply(path, body):
        if not numbers:
            record(client)
        numbers.extend(each["job"]["facets"]["tieout_sequence"]["number"] for each in json.loads(body))
        return 204, b""

    record(client := Client(faulty_server(reply), "token", spool=tmp_path, spool_limit_mb=0.001))
    assert (client.flush(), client.flush(), numbers[-1]) == (True, True, 5)


def test_a_full_disk_costs_the_snapshots_and_not_the_run(offline, tmp_path, monkeypatch):
    def fill(source, copy):
        copy.write_text("i")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (path := tmp_path / "a.csv").write_text("id\n")
    monkeypatch.setattr(shutil, "copyfile", fill)
    with offline.run("n", "job", inputs=[Snapshot("n", "a", path)], version="1") as run:
        run.output(Snapshot("n", "b", run.inputs["a"]))
        assert list((tmp_path / "spool").rglob("*.csv")) == []
    last = spooled(offline)[-1]
    assert [(each["name"], each["facets"]) for each in last["inputs"] + last["outputs"]] == [("a", {}), ("b", {})]


def test_a_file_that_the_server_fails_on_does_not_hold_up_the_others(faulty_server, tmp_path):
    client = Client(faulty_server(lambda path, body: (500, b"") if body == b"bad" else (201, b'{"id": 1}')), "token")
    for content in (b"bad", b"good"):
        client._destination.outbox.add(EntryKind.ITEMS, content)
    assert (client.flush(), [each.read_bytes() for each in client._destination.outbox.spool.entries()]) == (
        False,
        [b"bad"],
    )


def test_a_spool_that_was_removed_is_made_again(offline):
    record(offline)
    shutil.rmtree(offline._destination.folder)
    record(offline)
    assert len(spooled(offline)) == 2


def test_a_client_without_a_server_does_not_take_the_spools_away(receiving):
    record(Client(receiving[0], "token"))
    assert Client().flush()


def test_snapshots_leave_room_for_events(tmp_path):
    client = Client(spool=tmp_path / "spool", spool_limit_mb=0.1)
    for _ in range(30):
        client._destination.outbox.add(EntryKind.SNAPSHOT, b"rows", "0" * 64)
    for _ in range(10):
        record(client)
    assert sum("run" in each for each in spooled(client)) == 20


def test_a_process_that_ends_waits_for_a_server_that_is_storing_its_snapshot(faulty_server, tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "EXIT_SECONDS", 0)
    is_uploading, is_ending = threading.Event(), threading.Event()

    def reply(path, body):
        if not body:
            return 404, b'{"detail": "No such snapshot."}'
        is_uploading.set()
        is_ending.wait()
        return (201, b'{"snapshot": "x"}') if "snapshots" in path else (204, b"")

    (tmp_path / "a.csv").write_text("id\n" * 100_000)
    record(client := Client(faulty_server(reply), "token"), inputs=[Snapshot("n", "a", tmp_path / "a.csv")])
    spool = client._destination.outbox.spool
    assert is_uploading.wait(30)
    threading.Timer(0.2, is_ending.set).start()
    outbox.close_outboxes()
    assert spool.entries() == []


@pytest.mark.slow
def test_a_process_that_ends_waits_for_a_server_that_is_hashing_a_snapshot_it_has(faulty_server, tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "EXIT_SECONDS", 0.5)
    monkeypatch.setattr(sender, "BUSY_SECONDS", 0.5)
    monkeypatch.setattr(api, "SLOWEST_BYTES_A_SECOND", 1000)

    def reply(path, body):
        if "/snapshots/sha256:" in path:
            time.sleep(1.5)
            return 200, b'{"snapshot": "stored"}'
        return (404, b'{"detail": "No."}') if "/snapshots/" in path else (204, b"")

    (tmp_path / "a.csv").write_text("id\n" + "1\n" * 50_000)
    client = Client(faulty_server(reply), "token", spool=tmp_path / "spool")
    record(client, inputs=[Snapshot("n", "a", tmp_path / "a.csv")])
    assert (client._destination.outbox.flush_before_exit(), spooled(client)) == (True, [])


@pytest.mark.slow
def test_a_process_that_ends_sends_what_others_left_while_it_had_the_turn(faulty_server, monkeypatch):
    monkeypatch.setattr(outbox, "EXIT_SECONDS", 1)
    monkeypatch.setattr(sender, "LINGER_SECONDS", 60)
    left = []

    def reply(path, body):
        if b'"second"' in body:
            left.append(spool.add(EntryKind.EVENT, b"{}"))
            time.sleep(outbox.EXIT_SECONDS)  # after which the other process has given up
        return 204, b""

    monkeypatch.setattr(delivery, "BATCH_EVENTS", 2)
    client = Client(faulty_server(reply), "token")
    spool = client._destination.outbox.spool
    record(client, "first")
    record(client, "second")
    outbox.close_outboxes()
    assert (len(left), spool.entries()) == (1, [])
