import pytest

from lineage_app.graph.models import Alias, Dataset, Job, Run
from lineage_app.ingest.actions import queue_everything_again
from tests.support.bank import NET, NET_ROWS, PERIOD, settle
from tests.support.desk import MEMO, TOTAL, named
from tests.support.events import dataset, event, upstream
from tests.support.sharing import shared


@pytest.fixture
def correct(people):
    def make(way, *, expect=201, **body):
        for side in {"dataset", "other"} & body.keys():
            [body[side]] = named(body[side])
        reply = people.engineer.api("POST", f"/mends/{way}", {"reason": "I checked."} | body, expect=expect).json()
        settle()
        return reply

    return make


def job(name):
    return {"namespace": "jobs", "name": name}


def rebuild():
    Alias.objects.all().delete()
    Dataset.objects.update(group="")
    Job.objects.update(retired_at=None, corrected_at=None)
    queue_everything_again()
    settle()


def test_a_join_in_scope_waits_for_a_second_person_survives_a_rebuild_and_can_be_revoked(bank, desk, correct):
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source())
    report = bank.upload(bank.compute("report", NET.format("staged"), staged))
    bank.send(*bank.events(report, staged.mention() | {"name": "landed"}, sql=NET.format("landed")))
    line = bank.file("77.25")
    asked = correct("join", dataset="landed", other="staged")
    assert (asked["state"], line["status"], len(line.runs)) == ("validated", "recorded", 1)
    desk.decide(asked["id"])
    rebuild()
    assert (line["status"], line.rows) == ("proven", NET_ROWS)
    assert "one dataset already" in correct("join", dataset="staged", other="landed", expect=400)["detail"]
    desk.decide(asked["id"], "revoke")
    assert (line["status"], len(line.runs)) == ("recorded", 1)


def test_a_correction_outside_scope_is_done_at_once_and_its_maker_can_withdraw_it_until_it_is_in_scope(
    bank, desk, people, correct
):
    desk.run("staged", "SELECT * FROM entries")
    desk.run("report", "SELECT sum(amount) AS value FROM landed", ["landed"])
    first = correct("join", dataset="landed", other="staged")
    assert (first["state"], ("entries", "amount") in upstream(people, "report", "value")) == ("done", True)
    desk.decide(first["id"], "withdraw", by=people.engineer)
    assert ("entries", "amount") not in upstream(people, "report", "value")
    second = correct("join", dataset="landed", other="staged")
    bank.define()
    desk.decide(second["id"], "withdraw", by=people.engineer, expect=403)
    assert people.auditor.get("/scope?namespace=warehouse&name=entries")["in_scope"]


def test_a_manual_hop_continues_the_trace_and_is_never_proven(bank, desk, people, correct):
    entries = bank.source()
    typed = bank.upload(bank.compute("typed", "SELECT * FROM entries", entries))
    bank.sql("report", NET.format("typed"), typed)
    line = bank.file("77.25")
    hop = {
        "name": "Accruals workbook",
        "inputs": [named("entries")[0] | {"snapshot": entries.snapshot}],
        "columns": [named("entries")[0] | {"field": "amount", "to": "amount"}],
        "done_at": "2026-10-01T00:00:30Z",
        "attachments": MEMO,
    }
    asked = correct("manual-hop", dataset="typed", snapshot=typed.snapshot, **hop)
    desk.decide(asked["id"])
    run_id = f"manual-{asked['id']}"
    bank.send(event("COMPLETE", "pipeline", run_id, "2026-10-02T00:00Z", outputs=[dataset("smuggled")]))
    rebuild()
    run = Run.objects.get(run_id=run_id)
    assert (line["status"], set(line.runs), run.outputs.count()) == ("recorded", {run_id, bank.last_run}, 1)
    assert (run.scoped.approved_by, run.findings.filter(state="open").count()) == ("risk_officer", 0)
    assert ("entries", "amount") in upstream(people, "report", "value")
    assert "was made by hand" in people.auditor.page(line.path)
    desk.decide(asked["id"], "revoke")
    assert (line.runs, Dataset.objects.get(name="typed").writers.count()) == ([bank.last_run], 0)


def test_a_manual_hop_is_documented_on_the_page(desk, people):
    desk.run()
    page = f"{Dataset.objects.get(name='entries').get_absolute_url()}/manual-hop"
    typed = {"name": "Workbook", "done_at": "2026-09-30T18:00", "reporting_date": PERIOD, "reason": "Accruals."}
    refused = people.preparer.browser.post(page, typed | {"inputs": "nowhere"})
    assert "No event has named" in refused.content.decode()
    refused = people.preparer.browser.post(page, typed | {"inputs": "lake | report"})
    assert "Did you mean “warehouse | report”?" in refused.text
    people.preparer.browser.post(page, typed | {"inputs": "warehouse | report\r\n", "columns": "amount = report.value"})
    settle()
    run = Run.objects.get(is_manual=True)
    assert (run.parameters, run.column_edges.get().source.name) == ({"reporting_date": PERIOD}, "value")
    assert "done by hand" in people.auditor.page(run.get_absolute_url())


@pytest.mark.slow
def test_an_approved_system_of_record_needs_no_second_review_and_outlasts_later_events(bank, desk, people, correct):
    bank.sql("report", TOTAL, entries := bank.source(system_of_record=None))
    line = bank.file("1136.75")
    desk.baseline()
    assert "A job writes" in correct("system-of-record", dataset="report", expect=409)["detail"]
    asked = correct("system-of-record", dataset="entries")
    assert line["status"] == "recorded"
    desk.decide(asked["id"])
    bank.send({"dataset": entries.mention()})
    assert (line["status"], bank.all_findings()) == ("proven", [])
    assert "engineer, approved by risk_officer" in people.auditor.page(line.path)
    desk.decide(asked["id"], "revoke")
    assert line["status"] == "recorded"


@pytest.mark.slow
def test_a_retired_middle_job_is_gone_from_today_and_kept_in_filings_and_the_past(bank, desk, people, correct):
    line = shared(bank.simple_line)
    desk.decide(correct("retire", job=job("make_staged"))["id"])
    bank.send(event("COMPLETE", "make_staged", "again", "2099-01-01T00:00Z", outputs=[dataset("staged")]))
    rebuild()
    assert {table for table, _ in upstream(people, "report", "value")} == {"report", "staged"}
    assert ("entries", "amount") in upstream(people, "report", "value", as_of="2026-10-02")
    assert (line["status"], len(line.runs)) == ("proven", 2)
    assert "The job ran after it was retired." in [each["message"] for each in desk.open_findings("unapproved_version")]
    assert "has done this already" in correct("retire", job=job("make_staged"), expect=409)["detail"]


def test_the_gate_stops_a_retired_job_until_that_is_revoked(desk, correct):
    desk.in_scope()
    desk.baseline()
    desk.decide(retirement := correct("retire", job=job("make_report"))["id"])
    answer = desk.gate("report", TOTAL)
    assert (answer["allowed"], answer["needs_approval"], "retired" in answer["reasons"][0]) == (False, False, True)
    desk.decide(retirement, "revoke")
    assert desk.gate("report", TOTAL)["allowed"]


def test_an_early_date_does_not_hide_a_run_of_a_retired_job(desk, correct):
    desk.in_scope()
    desk.baseline()
    desk.decide(correct("retire", job=job("make_report"))["id"])
    late = desk.run()
    assert [each["run_id"] for each in desk.open_findings("unapproved_version")] == [late]


@pytest.mark.slow
def test_a_wrong_symlink_is_undone_by_two_people_for_good_unless_that_is_revoked(bank, desk, people, correct):
    def send_topics():
        for name in ("payments", "clicks"):
            written = dataset(f"{name}_clean", lineage={"amount": f"{name}.amount"}, also=["sink"])
            bank.send(*bank.events(written, dataset(name)))

    def sources():
        return {table for table, _ in upstream(people, "payments_clean", "amount")} & {"payments", "clicks"}

    send_topics()
    assert "No symlink joins" in correct("split", dataset="payments_clean", other="clicks_clean", expect=400)["detail"]
    page = Dataset.objects.get(name="clicks_clean").get_absolute_url()
    assert "Undo a symlink" in people.engineer.page(page)
    typed = {"symlink": Alias.objects.get(first__name="clicks_clean").pk, "reason": "A local name."}
    asked = int(people.engineer.browser.post(f"{page}/split", typed).url.rpartition("/")[2])
    assert (desk.state(asked), sources()) == ("validated", {"payments", "clicks"})
    desk.decide(asked)
    for step in (send_topics, rebuild):
        step()
        assert sources() == {"payments"}
    desk.decide(asked, "revoke")
    assert sources() == {"payments", "clicks"}
    rebuild()
    assert sources() == {"payments", "clicks"}


def test_a_correction_that_has_entered_scope_is_not_offered_for_withdrawal(bank, desk, people, correct):
    desk.run()
    page = f"/proposals/{correct('system-of-record', dataset='entries')['id']}"
    assert "Withdraw it" in people.engineer.page(page)
    bank.define()
    assert "Withdraw it" not in people.engineer.page(page)
