import copy
import io
import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from lineage_app.accounts.actions.tokens import add_token
from lineage_app.accounts.models import Token
from lineage_app.graph.models import Dataset, Run
from lineage_app.graph.tags import metadata_of
from lineage_app.graph.traces import trace_of_run
from lineage_app.ingest.actions import queue_everything_again
from lineage_app.ingest.models import Intake
from lineage_app.ingest.namespace_limits import LEFT_OUT, refusals
from lineage_app.journal.drafts import Draft
from lineage_app.journal.models import Entry
from tests.support.bank import settle
from tests.support.events import dataset, event

TIME = "2026-10-01T00:00:00Z"
THEIRS, OURS = dataset("ledger", fields=["id", "amount"]), dataset("summary", namespace="team")
SNAPSHOT = "sha256:" + "a" * 64


def own(run_id="own", *, time=TIME, inputs=(THEIRS,), outputs=(OURS,), **more):
    made = event("COMPLETE", "summarise", run_id, time, inputs=inputs, outputs=outputs, **more)
    return made | {"job": made["job"] | {"namespace": "team"}}


def foreign(run_id="theirs"):
    return event("COMPLETE", "post", run_id, TIME, outputs=[THEIRS])


def name(namespace, name):
    return {"namespace": namespace, "name": name}


@pytest.fixture
def team(bank):
    """The same engineer, with a token that is limited to one namespace."""
    bank.send(foreign())
    limited = copy.copy(bank.people.engineer)
    limited.token = add_token(limited.user, namespaces=["team"], actor=None)
    return limited


def test_the_command_prints_the_token_alone_and_it_expires(people):
    engineer, out = people.engineer, io.StringIO()
    call_command("add_token", "engineer", "--days", "2", "--namespace", "b", "--namespace", "a", stdout=out)
    [engineer.token], token = out.getvalue().splitlines(), Token.objects.last()
    journalled = json.loads(Entry.objects.last().payload.content)
    assert (journalled["namespaces"], (token.expires_at - timezone.now()).days) == (["a", "b"], 1)
    assert engineer.get("/status")["events"] == 0
    Token.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert "expired" in engineer.api("GET", "/status", expect=401).text
    for bad in (["--days", "0"], ["--days", "99999999999"], ["--namespace", ""]):
        with pytest.raises(CommandError):
            call_command("add_token", "engineer", *bad)


def test_the_page_sets_and_shows_a_tokens_limits(people):
    asked = {"label": "CI", "days": "30", "namespaces": "team\r\n\r\n s3://a,b "}
    assert "<code>s3://a,b</code>, <code>team</code>" in people.engineer.browser.post("/account/tokens", asked).text
    assert "Only an engineer" in people.auditor.browser.post("/account/tokens", asked).text
    assert Token.objects.exclude(expires_at=None).count() == 1


def test_a_foreign_event_is_refused_and_holds_up_no_other(team):
    linked = dataset("summary", namespace="team", also=["ledger"])
    promised = own()
    promised["job"]["facets"]["lineage"] = {"entries": [{"type": "DATASET", **name("warehouse", "ledger")}]}
    refused = [
        foreign("new"),
        own(outputs=[THEIRS]),
        own(inputs=[dataset("ledger", tags={"system_of_record": True})]),
        own(inputs=[dataset("ledger", also=["other"])]),
        own(inputs=[linked]),
        own(outputs=[linked]),
        own("theirs"),
        promised,
        {"eventTime": TIME, "dataset": THEIRS},
        {"eventTime": TIME, "job": name("jobs", "post")},
        own() | {"eventType": "UNHEARD_OF"},
    ]
    for each in refused:
        team.api("POST", "/lineage", each, expect=403)
    reply = team.api("POST", "/lineage/batch", [*refused, own()], expect=200).json()
    assert [(each["index"], each["retriable"]) for each in reply["failed_events"]] == [
        (index, False) for index in range(len(refused))
    ]
    settle()
    assert (Intake.objects.count(), team.get("/runs/own")["inputs"][0]["name"]) == (2, "ledger")


def test_what_it_says_of_a_foreign_inputs_columns_is_not_that_datasets_schema(team):
    team.api("POST", "/lineage", own(time="2026-11-01T00:00:00Z", inputs=[dataset("ledger", fields=["other"])]))
    settle()
    assert [field.name for field in metadata_of(Dataset.objects.get(name="ledger").pk).fields] == ["id", "amount"]


@pytest.mark.parametrize("is_built_first", [False, True])
def test_taking_a_run_id_before_its_owner_changes_nothing_of_that_run(team, bank, is_built_first):
    team.api("POST", "/lineage", own("next", time="2026-12-01T00:00:00Z", sql="SELECT 1"))
    if is_built_first:
        settle()
    bank.send(foreign("next"))
    for _ in ("as built", "as rebuilt"):
        run = Run.objects.get(run_id="next")
        assert (run.job.name, run.script, run.inputs.count(), run.assumptions) == ("post", None, 0, [LEFT_OUT])
        queue_everything_again()
        settle()


def test_a_run_log_is_held_to_the_namespaces(team):
    log = {"run_id": "log", "job": name("team", "load"), "transform_version": "v1", "parameters": {}}
    log |= {"input_snapshot": SNAPSHOT, "output_snapshot": [name("team", "loaded") | {"snapshot": SNAPSHOT}]}
    for change in ({"job": name("jobs", "post")}, {"run_id": "theirs"}, {"output_snapshot": SNAPSHOT}):
        team.api("POST", "/run-logs", log | change, expect=403)
    team.api("POST", "/run-logs", log, expect=201)


def test_a_backfill_keeps_only_the_lines_within_them(team):
    lines = "\n".join(map(json.dumps, [own(), foreign("new")])).encode()
    started = team.api("POST", "/backfills?name=events.jsonl", lines).json()
    settle()
    done = team.get(f"/backfills/{started['id']}")
    assert (done["new"], done["bad"], Run.objects.filter(run_id="new").exists()) == (1, 1, False)
    assert "line 2: This token cannot report on the job" in done["problems"][0]


def test_changes_and_corrections_are_held_to_them(team, bank):
    bank.send(own())
    ours = {"job": name("team", "summarise"), "transform_version": "v2", "reason": "Better."}
    theirs = ours | {"job": name("jobs", "post")}
    for each in (theirs, ours | {"outputs": [name("warehouse", "ledger")]}):
        team.api("POST", "/changes", each, expect=403)
    team.api("PUT", f"/changes/{team.api('POST', '/changes', ours).json()['id']}", ours)
    change = bank.people.engineer.api("POST", "/changes", theirs).json()["id"]
    team.api("PUT", f"/changes/{change}", theirs, expect=403)
    both = {"dataset": name("team", "summary"), "other": name("warehouse", "ledger"), "reason": "The same."}
    team.api("POST", "/mends/join", both, expect=403)
    team.api("POST", "/mends/retire", theirs, expect=403)
    team.api("POST", "/mends/retire", ours, expect=201)


def test_item_records_count_only_for_its_own_pipelines_and_runs(team, bank):
    def report(pipeline, run):
        return {"pipeline": "Load", "pipelineId": pipeline, "runId": run, "nodes": [{"id": "read"}], "edges": []}

    def record(pipeline):
        return {"pipelineId": pipeline, "correlationId": "1", "nodeId": "read", "outcomeReason": "Emitted"}

    bank.people.engineer.api("POST", "/pipeline-reports", report("theirs", "elsewhere"))
    # 400, which the client sets aside.
    team.api("POST", "/pipeline-reports", report("theirs", "own"), expect=400)
    team.api("POST", "/pipeline-reports", report("new", "theirs"), expect=400)
    assert "outside this token" in team.api("POST", "/item-records", record("theirs"), expect=400).text
    for run in ("own", "next"):
        team.api("POST", "/item-records", record(run), expect=201)
        team.api("POST", "/pipeline-reports", report(run, run), expect=201)
    bank.send(own(), foreign("next"))
    hops = {
        run.run_id: table.hop for run in Run.objects.all() for table in trace_of_run(run).tables.values() if table.hop
    }
    assert (hops["own"].items.pipeline_id, hops["next"].items) == ("own", None)


def test_a_token_without_a_limit_pays_nothing_for_the_check(django_assert_num_queries, db):
    unreadable = Draft("event", "", "", b"not even compressed", secrets_masked=False)
    with django_assert_num_queries(0):
        assert refusals({0: unreadable}, ()) == {}
