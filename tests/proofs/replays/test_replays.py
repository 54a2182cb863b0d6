import csv
import io
import os
from datetime import timedelta

import pytest
from django.utils import timezone

from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_pending
from lineage_app.proofs.replays.models import Replay, Standing
from lineage_app.snapshots import store
from reviews.filings.models import LineProof
from tests.support.bank import NET, settle
from tests.support.sharing import shared
from tieout_engine.verdicts import Fault, HopProof, Status, Verdict

COPY = "SELECT * FROM entries"


def in_scope(bank, dataset):
    bank.define(dataset)
    settle()


def history(bank):
    return [(each["output"], each["occasion"], each["status"]) for each in bank.listed("/replays")[::-1]]


def test_a_run_is_replayed_when_it_enters_scope_and_raises_nothing_before(bank, people):
    source = bank.source(pii="account")
    sql = "SELECT id, account AS holder, amount FROM entries"
    staged = bank.sql("staged", sql, source, really=f"{sql} WHERE id <> 'e2'")
    doctored = bank.last_run
    bank.sql("report", "SELECT sum(amount) AS value FROM staged", staged)
    bank.sql("analytics", COPY, source, really=f"{COPY} LIMIT 1")
    assert (bank.findings(), history(bank)) == ([], [])

    in_scope(bank, "report")
    [finding] = bank.listed("/findings?state=open&kind=replay_mismatch")
    assert (finding["kind"], finding["run_id"], finding["blocking"]) == ("replay_mismatch", doctored, True)
    [replay] = bank.listed(f"/replays?run_id={doctored}")
    assert (replay["status"], replay["fault"], len(history(bank))) == ("broken", "logic", 2)

    content = people.auditor.api("GET", f"/replays/{replay['id']}/differences.csv").getvalue().decode()
    [row] = csv.DictReader(io.StringIO(content))
    assert (row["id"], row["holder"], row["amount"]) == ("e2", "***", "30.25")
    assert "30.25" in people.auditor.page(f"/replays/{replay['id']}")
    assert "30.25" not in people.engineer.page(f"/replays/{replay['id']}")


def test_a_tag_on_a_job_or_an_output_brings_scope_and_leaving_it_off_does_not_end_it(bank):
    source = bank.source()
    unsent = bank.compute("copy", f"{COPY} LIMIT 1", source)
    events = bank.events(unsent, source, sql=COPY)
    events[0]["job"]["facets"]["tags"] = {"tags": [{"key": "regulatory_scope", "value": "true"}]}
    bank.send(*events)
    bank.send(*bank.events(unsent, source, sql=COPY))
    bank.send(*bank.events(unsent.mention(tags={"regulatory_scope": True}) | {"name": "other"}, source, sql=COPY))
    bank.send(*bank.events(unsent, source, sql=COPY, outcome="FAIL"))
    assert bank.findings() == ["snapshot_missing"] * 3


def test_a_missing_snapshot_is_a_finding_until_it_arrives(bank):
    in_scope(bank, "report")
    source = bank.source()
    output = bank.compute("report", NET.format("entries"), source)
    bank.send(*bank.events(output, source, sql=NET.format("entries")))
    assert (bank.findings(), history(bank)) == (["snapshot_missing"], [])
    bank.upload(output)
    settle()
    assert (bank.findings(), history(bank)) == ([], [("report", "evidence", "proven")])
    assert [each["blocking"] for each in bank.listed("/findings?state=closed")] == [False]


@pytest.mark.slow
def test_scope_spreads_to_a_run_that_arrives_later_and_a_late_snapshot_is_a_finding(bank):
    in_scope(bank, "report")
    source = bank.source()
    staged = bank.upload(bank.compute("staged", f"{COPY} ORDER BY id DESC", source))
    bank.sql("report", NET.format("staged"), staged)
    start, end = bank.events(staged, source, sql=COPY)
    end["inputs"], start["inputs"] = start["inputs"], []
    bank.send(start, end)
    assert bank.findings() == ["snapshot_late"]


def test_sql_that_can_change_its_answer_is_a_finding(bank):
    bank.sql("report", "SELECT sum(amount) AS value FROM entries WHERE random() < 2", bank.source())
    in_scope(bank, "report")
    assert bank.findings() == ["nondeterministic"]


@pytest.mark.slow
def test_a_runaway_query_ends_with_a_finding_and_the_worker_goes_on(bank, settings):
    source = bank.source(columns="id INTEGER, amount INTEGER", rows=[(n, n) for n in range(1000)])
    endless = (
        "SELECT sum(a.amount) AS value FROM entries a, entries b, entries c, entries d WHERE a.id + b.id <> c.id * d.id"
    )
    bank.sql("report", endless, source, really="SELECT 1 AS value")
    settings.TIEOUT_REPLAY_SECONDS = 3
    in_scope(bank, "report")
    assert (Work.objects.count(), bank.findings()) == (0, ["replay_stopped"])


@pytest.mark.slow
def test_the_schedule_finds_a_snapshot_that_rotted_and_the_line_stops_being_proven(bank):
    source = bank.source()
    bank.sql("report", NET.format("entries"), source)
    line = bank.file("77.25")
    do_pending()
    assert history(bank) == [("report", "evidence", "proven")]
    settle()  # the auditor's account is new, and could be an owner's

    path = store.path_of(source.snapshot)
    before = path.stat()
    path.chmod(0o600)
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    Standing.objects.update(replayed_at=timezone.now() - timedelta(days=92))
    assert not Work.objects.exists()
    do_pending()
    assert history(bank)[1:] == [("report", "schedule", "broken")]
    assert (bank.findings(), line["status"]) == (["snapshot_mismatch"], "broken")

    bank.upload(source)
    settle()
    assert (bank.findings(), line["status"]) == ([], "proven")


def test_a_request_replays_each_run_of_a_filing_once_and_proves_its_lines_again(bank, people):
    line = shared(bank.simple_line)
    proof = LineProof.objects.get()
    assert people.auditor.api("POST", f"/filings/{line.filing}/replays").json()["pending"]
    settle()
    found = people.auditor.get(f"/filings/{line.filing}/replays")
    assert (found["pending"], found["runs"], Replay.objects.count()) == (False, 2, 4)
    assert {(each["occasion"], each["status"]) for each in found["replays"]} == {("request", "proven")}
    assert LineProof.objects.get().tested_at > proof.tested_at
    assert "2 of 2 runs reproduced" in people.auditor.page(f"/filings/{line.filing}")


@pytest.mark.slow
def test_a_run_that_once_failed_its_replay_is_not_proven_by_passing_later(bank, people, monkeypatch):
    bank.sql("report", NET.format("entries"), bank.source())
    with monkeypatch.context() as unlucky:
        mismatch = HopProof(Verdict(Status.BROKEN, "Other rows.", fault=Fault.LOGIC))
        unlucky.setattr("lineage_app.proofs.replays.tasks.check_hop", lambda trace, key, space: mismatch)
        in_scope(bank, "report")
    line = bank.file("77.25")
    people.auditor.api("POST", f"/filings/{line.filing}/replays")
    settle()
    assert (history(bank)[-1], line["status"]) == (("report", "request", "proven"), "broken")
    assert bank.findings() == ["nondeterministic"]
