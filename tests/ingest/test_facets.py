from operator import ne

import pytest
from django.core.management import call_command
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.formats.openlineage import read_event
from lineage_app.graph.builder.folded_runs import ReceivedEvent, fold_events
from lineage_app.graph.models import Run
from lineage_app.ingest.models import Intake
from lineage_app.journal.models import Entry
from tests.support.bank import settle
from tests.support.events import dataset, event

TIME = "2026-10-01T12:00Z"


def edges(people, run_id):
    found = people.auditor.get(f"/runs/{run_id}")["column_edges"]
    return {(edge["from"]["name"], edge["from"]["field"], edge["to"]["field"]) for edge in found}


def test_a_deleted_facet_takes_back_what_an_earlier_event_said(bank, people):
    start = event("START", "job", "r", TIME, sql="SELECT 1", outputs=[dataset("b", lineage={"x": "a.x"})])
    end = event("COMPLETE", "job", "r", TIME, outputs=[dataset("b")])
    end["job"]["facets"]["sql"] = start["job"]["facets"]["sql"] | {"_deleted": True}
    end["outputs"][0]["facets"]["columnLineage"] = start["outputs"][0]["facets"]["columnLineage"] | {"_deleted": True}
    bank.send(end, start)
    assert (Run.objects.get().script, edges(people, "r")) == (None, set())


def test_the_lineage_facet_supersedes_column_lineage_on_a_dataset_and_on_a_job(bank, people):
    origin = {"type": "DATASET", "namespace": "warehouse", "name": "a", "field": "new"}
    lineage = {"fields": {"x": {"inputs": [origin, {"type": "JOB"}]}}}
    on_dataset, on_job = (
        event("COMPLETE", "job", r, TIME, outputs=[dataset("b", lineage={"x": "a.old"})]) for r in "12"
    )
    on_dataset["outputs"][0]["facets"]["lineage"] = lineage
    on_job["job"]["facets"]["lineage"] = {
        "entries": [{"type": "DATASET", "namespace": "warehouse", "name": "b", **lineage}]
    }
    bank.send(on_dataset, on_job)
    assert edges(people, "1") == edges(people, "2") == {("a", "new", "x")}


def test_a_run_shows_its_parent_its_error_and_what_its_emitter_could_not_work_out(bank, people):
    child = event("FAIL", "task", "child", TIME, outputs=[dataset("b")])
    child["run"]["facets"] |= {
        "parent": {"run": {"runId": "parent"}},
        "errorMessage": {"message": "Out of <memory>\x00"},
        "extractionError": {"failedTasks": 1, "errors": [{"errorMessage": "Unexpected %"}]},
    }
    bank.send(child, event("START", "nightly", "parent", TIME))
    User.objects.filter(pk=people.auditor.user.pk).update(is_cleared=True)
    child_page, parent_page = (people.auditor.page(run.get_absolute_url()) for run in Run.objects.order_by("run_id"))
    assert all(text in child_page for text in (">nightly</a>", "Out of &lt;memory&gt;", "says: Unexpected %"))
    assert "Runs within it" in parent_page


def test_a_quarantined_event_is_tried_again_on_request(bank, people):
    bank.send(event("START", "job", "r", TIME))
    Intake.objects.update(state="quarantined", reason="Tieout failed on this event.")
    address = f"{Intake.objects.get().get_absolute_url()}/retry"
    assert people.engineer.browser.post(address).status_code == 302
    settle()
    assert (Intake.objects.get().state, people.engineer.browser.post(address).status_code) == ("done", 409)


def test_a_dismissed_event_leaves_quarantine_with_its_reason_and_stays_out_through_a_rebuild(bank, people):
    bank.send(event("DONE", "job", "r", TIME))
    address, post = Intake.objects.get().get_absolute_url(), people.engineer.browser.post
    assert "This field is required" in post(f"{address}/dismiss", {"reason": " "}).text
    assert [post(f"{address}/dismiss", {"reason": why}).status_code for why in ("A <test>.", "Again.")] == [302, 409]
    call_command("rebuild")
    assert (people.auditor.get("/status")["quarantined"], Entry.objects.filter(kind="event_dismissed").count()) == (
        0,
        1,
    )
    assert all(words in people.auditor.page(address) for words in ("Dismissed by engineer", "A &lt;test&gt;."))
    post(f"{address}/retry")
    settle()
    assert people.auditor.get("/status")["quarantined"] == 1


def test_a_column_of_unknown_origin_costs_only_its_own_edge(bank, people):
    output = dataset("b", lineage={"x": "a.x", "y": "a.y"})
    origins = output["facets"]["columnLineage"]["fields"]["y"]["inputFields"]
    origins.insert(0, origins[0] | {"name": ""})
    bank.send(event("COMPLETE", "job", "r", TIME, outputs=[output]))
    assert edges(people, "r") == {("a", "x", "x"), ("a", "y", "y")}
    for shown in (Run.objects.get(), Intake.objects.get()):
        assert "columnLineage.fields.y.inputFields[0].name" in people.auditor.page(shown.get_absolute_url())


def damaged(value, odd):
    """Yields copies of a JSON value, each with one part replaced."""
    yield odd
    if isinstance(value, dict):
        yield from (value | {key: each} for key in value for each in damaged(value[key], odd))
    elif isinstance(value, list):
        yield from ([*value[:n], each, *value[n + 1 :]] for n in range(len(value)) for each in damaged(value[n], odd))


@pytest.mark.parametrize("odd", ["", 7, [7], {"a": []}])
def test_no_damage_to_one_facet_costs_the_event_or_another_facet(odd):
    output = dataset("b", snapshot="v", fields=["x"], tags={"pii": "x"}, lineage={"x": "a.x"}, also=["c"])
    renamed = {"lifecycleStateChange": "RENAME", "previousIdentifier": {"namespace": "n", "name": "old"}}
    output["facets"]["lifecycleStateChange"] = renamed
    whole = event("COMPLETE", "job", "r", TIME, outputs=[output], sql="SELECT 1", parameters={"k": "v"})
    whole["run"]["facets"] |= {"parent": {"run": {"runId": "p"}}, "errorMessage": {"message": "m"}}

    def read():
        found = read_event(whole, received_at=None)
        [out] = found.outputs
        of_run = found.script, found.declared_version, found.parameters, found.parent_run_id, found.error
        return *of_run, out.version, out.fields, out.tags, out.edges, out.other_names, out.lifecycle

    expected = read()
    for facets in (output["facets"], whole["job"]["facets"], whole["run"]["facets"]):
        for name, facet in list(facets.items()):
            for facets[name] in damaged(facet, odd):
                assert sum(map(ne, read(), expected)) <= 1
            facets[name] = facet


def test_an_event_with_a_damaged_schema_is_served_to_marquezs_clients(bank, people):
    output = dataset("b", fields=["x"])
    output["facets"]["schema"]["fields"].append(7)
    bank.send(event("COMPLETE", "job", "r", TIME, outputs=[output]))
    assert [each["name"] for each in people.auditor.get("/namespaces/warehouse/datasets/b")["fields"]] == ["x"]


@pytest.mark.parametrize("odd", ["none", ["none"]])
def test_a_list_that_cannot_be_read_does_not_take_back_what_an_earlier_event_said(odd):
    start, end = (event(kind, "job", "r", TIME, outputs=[dataset("b")]) for kind in ("START", "COMPLETE"))
    stated = [{"name": "ssn", "key": "pii", "field": "ssn", "value": "true"}]
    for each, listed in ((start, stated), (end, odd)):
        each["outputs"][0]["facets"] |= {"tags": {"tags": listed}, "schema": {"fields": listed}}
    now = timezone.now()
    run = fold_events(
        [ReceivedEvent(read_event(each, received_at=now), each["eventType"], now, "") for each in (start, end)], None
    )
    [output] = run.outputs.values()
    assert (output.tags, output.fields) == ((("pii", "ssn", "true"),), (("ssn", ""),))
