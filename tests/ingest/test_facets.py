from lineage_app.graph.models import Run
from lineage_app.ingest.models import Intake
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
