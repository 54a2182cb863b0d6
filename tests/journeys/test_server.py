"""`tieout serve`, over real HTTP."""

import gzip
import http.client
import json
import stat
import uuid
from contextlib import closing

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import sql_job

from tests.support.events import dataset, event
from tests.support.live import installation
from tests.support.services import eventually, is_listening

NOON = "2026-10-01T12:00:00Z"


@pytest.fixture(scope="module")
def token(live):
    return live.token("pipeline", "engineer")


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
def test_the_stock_openlineage_client_needs_no_adapter(live, token, options):
    transport = {"type": "http", "url": live.url, "auth": {"type": "api_key", "apiKey": token}, **options}
    client, run = OpenLineageClient(config={"transport": transport}), Run(str(uuid.uuid4()))
    job = Job("jobs", "total", {"sql": sql_job.SQLJobFacet("SELECT sum(amount) AS total FROM entries")})
    datasets = {"inputs": [InputDataset("db", "entries")], "outputs": [OutputDataset("db", "totals")]}
    for state in (RunState.START, RunState.COMPLETE):
        client.emit(
            RunEvent(eventType=state, eventTime=NOON, run=run, job=job, producer="https://example.com", **datasets)
        )
    live.settle(token)
    stored = live.get(f"/runs/{run.runId}", token)
    assert stored["state"] == "COMPLETE"
    assert [(edge["from"]["field"], edge["to"]["field"]) for edge in stored["column_edges"]] == [("amount", "total")]


def test_the_stock_marquez_client_reads_back_what_was_sent(live, token, monkeypatch):
    marquez = pytest.importorskip("marquez_client")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    space, table, job, run_id = "s3://lake:9000/datasets/é", "/q3/💶 50%2F?#/versions", "daily/runs", str(uuid.uuid4())
    written = dataset(table, namespace=space, fields=["total"], tags={"pii": "total"}, lineage={"total": "fees.fee"})
    sent = event("COMPLETE", job, run_id, "2026-10-02T12:00:00Z", inputs=[dataset("fees")], outputs=[written])
    live.request("POST", "/api/v1/lineage", token, sent)
    live.settle(token)
    client = marquez.MarquezClient(live.url, api_key=live.token("reader", "auditor"))

    assert client.get_namespace(space) in client.list_namespaces()["namespaces"]
    found = client.get_dataset(space, table)
    assert (found["id"], client.list_datasets(space)["datasets"]) == ({"namespace": space, "name": table}, [found])
    version = client.get_dataset_version(space, table, found["currentVersion"])
    assert client.list_dataset_versions(space, table)["versions"] == [version]
    run = client.get_job_run(run_id)
    assert (run["state"], version["createdByRun"], client.get_job("jobs", job)["latestRun"]) == ("COMPLETED", run, run)
    assert client.list_job_runs("jobs", job)["runs"] == [run]
    assert job in [each["name"] for each in client.list_jobs("jobs")["jobs"]]
    assert "pii" in [tag["name"] for tag in client.list_tags()["tags"]]
    assert client.list_events(limit=1)["events"] == [sent]
    graph = client.get_column_lineage_by_dataset_field(space, table, "total")
    assert [node["data"]["field"] for node in graph["graph"]] == ["total", "fee"]
    assert client.get_column_lineage_by_dataset(space, table) == client.get_column_lineage_by_job("jobs", job) == graph
    with pytest.raises(marquez.errors.APIError) as refused:
        client.create_namespace("new", "owner")
    assert refused.value.__cause__.response.status_code == 405


def test_a_chunked_gzip_event_is_read(live, token):
    zipped = gzip.compress(json.dumps(event("COMPLETE", "job", "chunked", NOON)).encode())
    status, _ = live.request(
        "POST", "/api/v1/lineage", token, iter([zipped[:9], zipped[9:]]), **{"Content-Encoding": "gzip"}
    )
    live.settle(token)
    assert (status, live.get("/runs/chunked", token)["state"]) == (201, "COMPLETE")


def test_an_oversized_event_gets_its_answer_and_not_a_reset(live, token):
    status, body = live.request("POST", "/api/v1/lineage", token, b" " * (33 << 20))
    assert (status, b"32 MB" in body) == (413, True)


def test_the_secret_key_is_generated_for_its_owner_alone(live):
    key = live.folder / "home/secret-key"
    assert (len(key.read_text()) > 50, stat.S_IMODE(key.stat().st_mode)) == (True, 0o600)


def test_a_second_server_on_the_port_says_so(live):
    refused = live.run("serve", "--port", str(live.port))
    assert (refused.returncode, "Try another --port" in refused.stderr) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (["add-user", "x", "--role", "auditor"], {"TIEOUT_PASSWORD": ""}, "Set TIEOUT_PASSWORD"),
        (["add-user", "x", "--role", "auditor"], {"TIEOUT_PASSWORD": "short"}, "too short"),
        (["add-token", "nobody"], {}, "no user named “nobody”"),
        (["serve"], {"DATABASE_URL": "mysql:///bank"}, "must start with postgresql://"),
        (["serve"], {"TIEOUT_MAX_SNAPSHOT_MB": "lots"}, "TIEOUT_MAX_SNAPSHOT_MB must be a whole number"),
    ],
)
def test_a_command_that_cannot_go_on_says_why(live, arguments, environment, message):
    refused = live.run(*arguments, **environment)
    assert (refused.returncode, message in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)


def test_a_rebuild_runs_beside_the_server(live, token):
    live.request("POST", "/api/v1/lineage", token, event("COMPLETE", "job", "rebuilt", NOON))
    before = live.settle(token)
    assert live.run("rebuild").returncode == 0
    assert live.settle(token) == before


@pytest.mark.slow
@pytest.mark.uses_database
def test_acknowledged_events_outlive_a_crash_and_sigterm_stops_everything(tmp_path):
    with installation(tmp_path, TIEOUT_LEASE_SECONDS="4") as server:
        token = server.token("pipeline", "engineer")
        events = [event("COMPLETE", f"job{n}", f"run{n}", NOON) for n in range(3000)]
        assert server.start().request("POST", "/api/v1/lineage/batch", token, json.dumps(events).encode())[0] == 204
        server.kill()
        eventually(lambda: not is_listening(server.port), "the port")
        assert server.start().settle(token) == {"pending": 0, "events": 3000, "quarantined": 0, "runs": 3000}
        server.process.terminate()
        assert (server.process.wait(30), is_listening(server.port)) == (0, False)
        assert server.output.endswith("Ctrl-C stops it.\nTieout has stopped.\n")


def test_a_declared_length_past_the_limit_is_refused_before_the_body_comes(live, token):
    with closing(http.client.HTTPConnection("127.0.0.1", live.port, timeout=30)) as connection:
        connection.request(
            "POST", "/api/v1/lineage", headers={"Authorization": f"Bearer {token}", "Content-Length": 40 << 20}
        )
        assert connection.getresponse().status == 413
        assert live.request("GET", "/healthz", "")[0] == 200


@pytest.mark.parametrize("connection_header", ["keep-alive", "close"])
def test_a_client_that_reads_only_after_sending_everything_learns_why_it_was_refused(live, token, connection_header):
    status, reply = live.request("POST", "/api/v1/lineage", token, b" " * (60 << 20), Connection=connection_header)
    assert (status, b"MB at most" in reply) == (413, True)
