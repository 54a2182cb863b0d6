"""How the pages show what has become of a run, a job or a proposal."""

from datetime import timedelta

from django.utils import timezone

from lineage_app.graph.models import Dataset, Run
from tests.examination.looking import key_of
from tests.support.events import event
from tests.support.sharing import shared


def test_a_run_that_has_long_been_silent_has_an_unknown_outcome(bank, people, settings):
    now = timezone.now()
    long_ago = now - settings.TIEOUT_RUN_PATIENCE - timedelta(minutes=1)
    bank.send(event("START", "job", "silent", long_ago), event("START", "job", "busy", now))
    bank.send(event("FAIL", "job", "crashed", long_ago))
    for run_id, state in {"silent": "Outcome unknown", "busy": "Running", "crashed": "Failed"}.items():
        assert f" {state}</span>" in people.engineer.page(Run.objects.get(run_id=run_id).get_absolute_url())
        [row] = people.engineer.page("/runs", **{"runs-filter": state, "runs-export": "csv"}).splitlines()[1:]
        assert row.startswith(f"{run_id},job,{state},")


def test_a_retired_job_is_marked_on_a_filed_trace(bank, desk, people):
    line = shared(bank.simple_line)
    paths = [line.path, f"/filings/{line.filing}/versions"]
    assert not any("Retired" in people.auditor.page(path) for path in paths)
    body = {"job": {"namespace": "jobs", "name": "make_staged"}, "reason": "Replaced."}
    desk.decide(people.engineer.api("POST", "/mends/retire", body).json()["id"])
    assert all("Retired" in people.auditor.page(path) for path in paths)
    marked = {job: people.auditor.page(line.path, step=key_of(line, job)) for job in ("staged", "report")}
    assert [job for job, page in marked.items() if "The filing keeps this run" in page] == ["staged"]
    assert "<title>make_staged: proven, retired</title>" in marked["report"]
    assert ">SQL, retired</text>" in marked["report"]
    assert "make_staged</a> (retired)" in people.auditor.page(Dataset.objects.get(name="staged").get_absolute_url())


def test_a_filter_finds_a_state_by_the_words_that_are_shown(desk, people):
    desk.adjust(shared(desk.ready_line), "1.00")
    query = {"proposals-filter": "awaiting a decision", "proposals-export": "csv"}
    [row] = people.auditor.page("/proposals", **query).splitlines()[1:]
    assert row.startswith("Adjustment")
