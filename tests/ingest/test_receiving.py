import gzip
import json
import tracemalloc

import pytest

from lineage_app.graph.builder.batch import GraphBatch
from lineage_app.graph.models import Dataset, Run
from lineage_app.ingest.models import Intake
from lineage_app.journal.sealing.actions import seal_entries
from tests.support.bank import settle
from tests.support.events import dataset, event

NOON = "2026-10-01T12:00:00Z"
GOOD = event("COMPLETE", "job", "run", NOON)
GZIP = {"Content-Encoding": "gzip"}


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


def status(people):
    settle()
    return people.engineer.get("/status")


def test_an_event_is_in_the_journal_before_it_is_in_the_graph(people):
    content = json.dumps(GOOD, indent=3).encode()
    people.engineer.get("/status")
    seal_entries()  # its account and its token
    people.engineer.api("POST", "/lineage", content, expect=201)
    assert people.engineer.get("/status") == {"pending": 2, "events": 1, "quarantined": 0, "runs": 0}
    assert Intake.objects.get().entry.payload.content == content


def test_a_resend_is_the_same_event_however_it_is_laid_out(people):
    text = json.dumps(GOOD, sort_keys=True, indent=2)
    for content in (GOOD, text.encode("utf-8-sig"), text.encode("utf-16")):
        people.engineer.api("POST", "/lineage", content, expect=201)
    people.engineer.api("POST", "/lineage/batch", [GOOD, GOOD], expect=204)
    assert status(people) == {"pending": 0, "events": 1, "quarantined": 0, "runs": 1}


@pytest.mark.parametrize(
    ("path", "content", "headers", "code", "message"),
    [
        ("/lineage", b"{not json", {}, 400, "line 1, column 2"),
        ("/lineage", b"", {}, 400, "not JSON"),
        ("/lineage", b"[{}]", {}, 400, "/lineage/batch"),
        ("/lineage", b'{"a": "\xff"}', {}, 400, "UTF-8"),
        ("/lineage", nested(201), {}, 400, "200 levels"),
        ("/lineage", b"[" * 100_000, {}, 400, "200 levels"),
        ("/lineage", b"{}", GZIP, 400, "not whole gzip"),
        ("/lineage", gzip.compress(b"{}", mtime=0)[:-4], GZIP, 400, "not whole gzip"),
        ("/lineage", b"{}", {"Content-Encoding": "br"}, 415, "Content-Encoding"),
        ("/lineage/batch", b"{}", {}, 400, "Expected a JSON array"),
        ("/lineage/batch", b"[{}, {}", {}, 400, "cut short"),
        ("/lineage/batch", b"[{},]", {}, 400, "malformed"),
        ("/lineage/batch", b"[{}] x", {}, 400, "malformed"),
        ("/lineage/batch", b"[" + b"{}," * 20_000 + b"{}]", {}, 413, "20,000 events"),
        ("/lineage/", b"{}", {}, 404, "no trailing slash"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_is_refused_says_why_and_is_not_stored(people, path, content, headers, code, message):
    assert message in people.engineer.api("POST", path, content, expect=code, **headers).json()["detail"]
    assert not Intake.objects.exclude(entry__kind="refusal").exists()


@pytest.mark.parametrize("path", ["/lineage", "/lineage/batch", "/run-logs"])
def test_what_is_too_large_leaves_a_note_in_quarantine(people, monkeypatch, path):
    monkeypatch.setattr("lineage_app.ingest.actions.MAX_EVENT_MB", 1)
    large, is_batch = GOOD | {"padding": "a" * (1 << 20)}, path.endswith("batch")
    people.engineer.api("POST", path, [large, large] if is_batch else large, expect=200 if is_batch else 413)
    assert status(people)["quarantined"] == 1
    assert "refused for its size" in people.auditor.page(Intake.objects.get().get_absolute_url())


@pytest.mark.parametrize(("path", "limit_mb"), [("/lineage", 32), ("/lineage/batch", 128)])
def test_a_gzip_bomb_is_refused_in_bounded_memory(people, path, limit_mb):
    bomb, engineer = gzip.compress(b" " * (1 << 20)) * 2000, people.engineer
    tracemalloc.start()
    refusal = engineer.api("POST", path, bomb, expect=413, **GZIP)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert f"{limit_mb} MB" in refusal.json()["detail"]
    assert peak < (limit_mb + 32) << 20


def test_nesting_up_to_the_limit_and_brackets_in_text_are_accepted(people):
    items = [nested(200), json.dumps({"text": '\\"[{' * 300}).encode()]
    people.engineer.api("POST", "/lineage/batch", b"[" + b",".join(items) + b"]", expect=204)
    assert status(people)["events"] == 2


def test_a_batch_keeps_its_good_events_and_names_the_others(people):
    content = b"[%b, 7, {broken}, %b]" % (json.dumps(GOOD).encode(), nested(201))
    reply = people.engineer.api("POST", "/lineage/batch", content, expect=200).json()
    assert reply["summary"] == {"received": 4, "successful": 1, "failed": 3, "retriable": 0, "non_retriable": 3}
    assert [failure["index"] for failure in reply["failed_events"]] == [1, 2, 3]
    assert status(people)["runs"] == 1


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"job": None}, "job.namespace: This field is required."),
        ({"eventTime": "yesterday"}, "eventTime: “yesterday” is not a time"),
        ({"eventType": "DONE"}, "eventType: “DONE” is not one of"),
        ({"inputs": [dataset("a"), {"namespace": "x", "name": []}]}, "inputs[1].name: Expected text."),
        ({"outputs": "none"}, "outputs: Expected an array."),
    ],
)
def test_an_event_that_cannot_be_understood_is_quarantined_alone(people, changes, reason):
    people.engineer.api("POST", "/lineage/batch", [GOOD | changes, GOOD], expect=204)
    assert status(people) == {"pending": 0, "events": 2, "quarantined": 1, "runs": 1}
    assert reason in Intake.objects.get(state="quarantined").reason


def test_an_event_that_breaks_the_builder_is_quarantined_alone(people, monkeypatch):
    def save(batch, original=GraphBatch.save):
        saved = original(batch)
        assert "run5" not in saved.run_ids
        return saved

    monkeypatch.setattr(GraphBatch, "save", save)
    people.engineer.api("POST", "/lineage/batch", [event("START", "job", f"run{n}", NOON) for n in range(9)])
    assert status(people) == {"pending": 0, "events": 9, "quarantined": 1, "runs": 8}


def test_names_are_kept_whole_and_text_that_postgresql_refuses_is_spelled_out(people):
    long = "é/:🙂" * 20_000
    awkward = event(
        "START", "job", "a/b\x00", NOON, inputs=[dataset(long, fields=[long]), dataset("\ud83d")], sql="\x00"
    )
    people.engineer.api("POST", "/lineage", awkward)
    assert status(people)["quarantined"] == 0
    assert (set(Dataset.objects.values_list("name", flat=True)), Run.objects.get().run_id) == (
        {long, "\\ud83d"},
        "a/b\\u0000",
    )


def test_passwords_are_masked_before_the_permanent_write(people):
    namespaces = ["postgres://etl:hunter2@db.example.com/gl", "jdbc:sqlserver://db.example.com;password=hunter2;x=1"]
    inputs = [dataset("t", namespace=namespace) for namespace in namespaces]
    parameters = {"db_password": "hunter2", "owner": "ops@example.com"}
    people.engineer.api("POST", "/lineage", event("START", "job", "run", NOON, inputs=inputs, parameters=parameters))
    entry = Intake.objects.get().entry
    assert (entry.secrets_masked, b"hunter2" in entry.payload.content) == (True, False)
    assert all(
        kept in entry.payload.content for kept in (b"etl:***@db.example.com", b"password=***;x=1", b"ops@example.com")
    )
