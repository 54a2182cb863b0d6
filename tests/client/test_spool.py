import json
import os
import subprocess
import sys
import threading

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import Job, Run, RunEvent, RunState

from tests.client.conftest import spooled
from tests.support.bank import settle
from tests.support.services import eventually
from tieout_client import Client, Snapshot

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
    assert (client.flush(), len(client.destination.outbox.spool.entries())) == (False, 3)


def test_the_sender_tries_again_by_itself(faulty_server, tmp_path):
    statuses, received = iter([503]), []

    def reply(path, body):
        status = next(statuses, 204)
        received.extend(json.loads(body) if status == 204 else ())
        return status, b""

    record(client := Client(faulty_server(reply), "token", spool=tmp_path))
    eventually(lambda: not spooled(client), "the second try")
    assert [each["eventType"] for each in received] == ["START", "COMPLETE"]


def test_what_is_refused_for_good_is_set_aside_with_its_reason_and_holds_nothing_up(faulty_server, offline):
    for job in ("good", "bad", "good"):
        record(offline, job)
    url = faulty_server(lambda path, body: (400, b'{"detail": "Not this."}') if b'"bad"' in body else (204, b""))
    spool = offline.destination.outbox.spool
    assert (Client(url, "token", spool=spool.folder).flush(), spool.entries()) == (True, [])
    assert [each.read_text() for each in spool.refused.glob("*.txt")] == ["Not this.\n"] * 2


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
