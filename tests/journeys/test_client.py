"""tieout_client against `tieout serve`."""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import msgspec
import pytest

from lineage_app.journal.sealing.keys import Keys
from tests.support import PASSWORD
from tests.support.live import TIEOUT, installation
from tests.support.manual import commands
from tests.support.services import eventually
from tieout_client import Client, Query, Snapshot
from tieout_client.api import ServerRefused
from tieout_client.emit.spool import EntryKind
from tieout_client.proofs.notes import Checkpoint
from tieout_client.testing import assert_approved, assert_provenance, assert_reproducible, get_lineage

pytestmark = pytest.mark.slow

TOTAL = "SELECT sum(amount) AS total\nFROM entries"
# It prints each event once that is in the spool.
PIPELINE = """
import time
from tieout_client import Client
for _ in range(400):
    with Client().run("finance", "busy", version="1") as run:
        print(run.id, "START", flush=True)
    print(run.id, "COMPLETE", flush=True)
    time.sleep(0.05)
"""


@pytest.fixture(scope="module")
def tokens(live):
    return live.token("pipeline", "engineer"), live.token("risk", "risk_officer")


@pytest.fixture
def pipeline(live, tokens, tmp_path, monkeypatch):
    """Runs SQL as a job in scope. With `really`, it runs other SQL than it reports."""
    for name, value in {"URL": live.url, "TOKEN": tokens[0], "SPOOL": str(tmp_path / "spool")}.items():
        monkeypatch.setenv(f"TIEOUT_{name}", value)
    database = duckdb.connect()
    database.execute("CREATE TABLE entries AS FROM (VALUES (1, 10.25), (2, -4.00)) AS t(id, amount)")
    database.execute("CREATE TABLE fees AS SELECT 1.50 AS amount")

    def run(job, sql=TOTAL, *, reads=("entries",), really=None):
        inputs = [Snapshot("core", name, Query(database, f"FROM {name}"), system_of_record=True) for name in reads]
        with Client().run("finance", job, inputs=inputs, sql=sql, regulatory_scope=True) as run:
            run.output(Snapshot("finance", job, Query(database, really or sql)))

    return run


def client_command(*arguments):
    return subprocess.run([TIEOUT.with_name("tieout-client"), *arguments], capture_output=True, text=True)


def approve(live, tokens, proposal):
    decision = {"decision": "approve", "comment": "Read it.", "password": PASSWORD}
    live.send("POST", f"/proposals/{proposal}/decisions", tokens[1], decision)


@pytest.mark.one_database
def test_lineage_tests_pass_and_then_say_what_changed(live, tokens, pipeline):
    pipeline("total")
    assert {each.name for each in get_lineage("total").inputs} == {"entries"}
    assert_provenance("total", sources={"entries"}, columns={"total": {"entries.amount"}})
    assert_reproducible("total")
    with pytest.raises(AssertionError, match="no approval covers it"):
        assert_approved("total")
    approve(live, tokens, live.send("POST", "/baselines", tokens[0], {"reason": "Adoption."})["id"])
    assert_approved("total")
    assert_provenance("total")

    pipeline("total", TOTAL.replace("entries", "fees"), reads=["fees"], really="SELECT 1.51 AS total")
    changed = get_lineage("total")
    with pytest.raises(AssertionError, match=r"(?s)-FROM entries.*\+FROM fees"):
        assert_approved(changed)
    with pytest.raises(AssertionError, match=r"It now reads fees"):
        assert_provenance(changed)
    with pytest.raises(AssertionError, match=r"(?s)input fees is not expected.*input entries is missing"):
        assert_provenance(changed, inputs={"entries"})
    with pytest.raises(AssertionError, match="does not give the recorded output"):
        assert_reproducible(changed)
    with pytest.raises(LookupError, match="No run of a job"):
        get_lineage("totl")


@pytest.mark.one_database
def test_an_earlier_run_does_not_stand_in_for_one_that_was_refused(pipeline):
    outbox, job = Client()._destination.outbox, {"namespace": "finance", "name": "fickle"}
    pipeline("steady")
    for reason, content in {
        "Tieout refused": json.dumps({"job": job, "padding": " " * (33 << 20)}),
        "in quarantine": json.dumps({"job": job, "eventTime": "never", "run": {}}),
    }.items():
        pipeline("fickle")
        assert get_lineage("fickle").state == "COMPLETE"
        outbox.add(EntryKind.EVENT, content.encode())
        with pytest.raises(LookupError, match=reason):
            get_lineage("fickle")
        assert get_lineage("steady").state == "COMPLETE"


@pytest.mark.one_database
def test_a_witness_follows_the_journal_and_catches_another_history(live, tokens, pipeline, tmp_path):
    def witness(*flags):
        (tmp_path / "key").write_bytes(live.request("GET", "/api/v1/journal/key?retired=true", tokens[0])[1])
        return client_command("witness", kept, "--key", tmp_path / "key", *flags)

    kept = tmp_path / "kept"
    live.settle(tokens[0])
    assert (witness().returncode, witness("--first").returncode) == (2, 0)
    first = kept.read_text()
    kept.write_bytes(first.replace("\n", "\r\n").encode("utf-16"))
    assert live.run("rotate-key").returncode == 0
    assert ("entries are unchanged" in witness().stdout, kept.read_text() != first) == (True, True)

    keys = msgspec.json.decode((live.folder / "home/journal-key").read_bytes(), type=Keys)
    for size, words in ((2, "are not those of the kept"), (10**6, "has been cut back")):
        kept.write_text(other := keys.current.sign(Checkpoint(keys.name, size, bytes(32)).text))
        refused = witness()
        assert (refused.returncode, words in refused.stderr, kept.read_text()) == (1, True, other)


@pytest.mark.one_database
def test_the_gate_takes_sql_files_and_opens_one_change(live, tokens, pipeline, tmp_path):
    pipeline("net")
    get_lineage("net")
    (tmp_path / "net.sql").write_bytes(TOTAL.replace("\n", "\r\n").encode("utf-16"))
    (tmp_path / "@team [x](y).sql").write_text("SELECT 1")
    asked = [client_command("gate", tmp_path, "--propose", "New.") for _ in range(2)]
    [change] = live.get("/changes", tokens[0])["results"]
    assert [(each.returncode, f"[Change {change['id']}]" in each.stdout) for each in asked] == [(1, True)] * 2
    assert "@\N{ZERO WIDTH SPACE}team \\[x\\](y)" in asked[0].stdout
    approve(live, tokens, change["id"])
    assert client_command("gate", f"net={tmp_path}/net.sql").returncode == 0
    mistyped = client_command("gate", tmp_path / "net.sql", "--namespace", "finanse")
    assert (mistyped.returncode, "finance" in mistyped.stderr) == (2, True)


@pytest.mark.one_database
def test_the_manuals_one_call_proves_a_line_back_to_a_retired_system(live, tokens, pipeline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    database, example = duckdb.connect(), {}
    database.execute("CREATE TABLE loans AS FROM (VALUES ('007', 10.25), ('8', 4.00)) AS t(LN_NO, amount)")
    database.execute("COPY loans TO 'loans.parquet'; COPY (SELECT LN_NO AS id, amount FROM loans) TO 'export.parquet'")
    exec(commands("gaps.md", "Reconcile an export", "python"), example)
    original, export = example["original"], example["export"]
    sql = "SELECT sum(amount) AS total FROM export"
    period = {"reporting_date": "2026-09-30", "entity": "bank"}
    with Client().run("finance", "loans", inputs=[export], sql=sql, parameters=period) as run:
        run.output(Snapshot("finance", "loans_total", Query(database, "SELECT sum(amount) AS total FROM loans")))
    assert Client().flush()
    preparer, dataset = live.token("preparer", "preparer"), {"namespace": "finance", "name": "loans_total"}
    line = {"code": "L", "title": "Loans", "dataset": dataset, "column": "total"}
    live.send("PUT", "/reports/loans", preparer, {"title": "Loans", "lines": [line]})
    filed = {"entity": "bank", "period": "2026-09-30", "rounding": "0.01", "values": {"L": "14.25"}}
    address = f"/filings/{live.send('POST', '/reports/loans/filings', preparer, filed)['id']}/lines/L"
    live.settle(preparer)
    assert live.get(address, preparer)["status"] == "proven"
    rows = live.request("GET", f"/api/v1{address}/rows.csv", preparer)[1].decode().split()[1:]
    assert sorted(row.rpartition(",")[0] for row in rows) == ["loanserv,loans,007", "loanserv,loans,8"]

    short = Snapshot("loanserv", "short", Query(database, "FROM loans WHERE amount > 5"))
    result = Client().reconcile(original, short)
    assert (bool(result), result.state, "1 only on the left" in result.summary) == (False, "differs", True)
    with pytest.raises(ServerRefused, match="LN_NO"):
        Client().reconcile(original, export)
    with pytest.raises(ValueError, match="row_key"):
        Client().reconcile(export, original)


@pytest.mark.one_database
def test_the_client_installs_and_runs_alone_without_django(live, tokens, pipeline, tmp_path):
    source, python = Path(__file__).parents[2] / "client", tmp_path / "env/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-index", *tmp_path.glob("*.whl")]
    subprocess.run(install, check=True, capture_output=True, env=os.environ | {"PYTHONPATH": ""})
    script = (
        "import importlib.util, tieout_client, tieout_client.items, tieout_client.testing, tieout_client.cli\n"
        "assert not any(map(importlib.util.find_spec, ['django', 'duckdb']))\n"
        "a, b = (tieout_client.Snapshot('n', name, fields={'id': 'INT'}, row_key='id') for name in 'ab')\n"
        "with tieout_client.Client().stream('finance', 'copy', reads=a, writes=b) as stream: stream.add({'id': 1})\n"
        "with tieout_client.Client().run('finance', 'alone'): pass\n"
        "print(tieout_client.testing.get_lineage('alone').state)"
    )
    done = subprocess.run([python, "-I", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "COMPLETE\n", done.stderr


@pytest.mark.uses_database
def test_every_spooled_event_is_stored_once_whenever_the_pipelines_and_the_server_are_killed(tmp_path):
    chance, printed = random.Random(6), []
    with installation(tmp_path, TIEOUT_LEASE_SECONDS="4") as live:
        token = live.start().token("pipeline", "engineer")
        environment = os.environ | {"TIEOUT_URL": live.url, "TIEOUT_TOKEN": token, "TIEOUT_SPOOL": str(tmp_path / "s")}

        def start():
            process = subprocess.Popen(
                [sys.executable, "-c", PIPELINE], env=environment, stdout=subprocess.PIPE, text=True
            )
            printed.append(process.stdout.readline())
            return process

        pipelines = [start(), start()]
        for turn in range(12):
            time.sleep(chance.uniform(0, 0.25))
            if turn in (3, 8):
                live.kill()
            elif turn == 5:
                live.start()
            else:
                (victim := pipelines.pop(chance.randrange(2))).kill()
                printed += victim.stdout.readlines()
                pipelines.append(start())
        for process in pipelines:
            process.kill()
            printed += process.stdout.readlines()
        live.start()
        assert subprocess.run([TIEOUT.with_name("tieout-client"), "flush"], env=environment).returncode == 0
        count = eventually(lambda: (s := live.get("/status", token))["pending"] == 0 and s, "the workers")["events"]
        pages = (live.get(f"/events/lineage?limit=100&offset={n}", token)["events"] for n in range(0, count, 100))
        stored = [(event["run"]["runId"], event["eventType"]) for page in pages for event in page]
        assert len(stored) == len(set(stored)) == count
        assert {tuple(line.split()) for line in printed if line.endswith("\n")} <= set(stored)
        assert "events_missing" not in json.dumps(live.get("/findings?state=open", token))
