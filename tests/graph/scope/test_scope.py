from itertools import permutations

import pytest
from django.core.management import call_command

from lineage_app.graph.scope import upstream
from tests.support.bank import settle
from tests.support.desk import named, version
from tests.support.events import dataset, event


def why(people, name, noun="dataset"):
    namespace = "warehouse" if noun == "dataset" else "jobs"
    return people.auditor.get(f"/scope?type={noun}&namespace={namespace}&name={name}")["because"]


def remove(desk, expect=201, **subject):
    body = {"reason": "Retired.", **subject}
    return desk.people.preparer.api("POST", "/scope/removals", body, expect=expect).json()


def test_scope_spreads_upstream_of_a_line_and_says_by_which_way(bank, desk, people):
    desk.run("staged", "SELECT * FROM entries")
    desk.run("report", "SELECT 1 FROM staged", ["staged"])
    desk.run("funnel", "SELECT * FROM staged", ["staged"])
    bank.define()
    settle()
    assert why(people, "entries") == [
        "It is read by make_staged, which writes staged.",
        "That is read by make_report, which writes report.",
        "That is the dataset of line L1 of Form.",
    ]
    assert why(people, "make_report", "job")[0] == "It writes report."
    assert (why(people, "funnel"), why(people, "make_funnel", "job")) == ([], [])
    assert {each["subject"] for each in bank.listed("/findings")} == {"make_staged", "make_report"}
    assert desk.gate("funnel", "SELECT 2")["allowed"]


def test_the_gate_is_shut_before_a_new_report_has_been_surveyed(bank, desk):
    desk.run("staged", "SELECT * FROM entries")
    desk.run("report", "SELECT 1 FROM staged", ["staged"])
    bank.define()
    assert not desk.gate("staged", "SELECT 2")["allowed"]


def test_the_gate_stays_shut_if_a_worker_extends_scope_while_it_is_asked(bank, desk, monkeypatch):
    desk.run("staged", "SELECT * FROM entries")
    desk.run("report", "SELECT 1 FROM staged", ["staged"])
    bank.define()
    pending_roots = upstream.pending_roots

    def after_the_worker():
        monkeypatch.setattr(upstream, "pending_roots", pending_roots)
        settle()
        return pending_roots()

    monkeypatch.setattr(upstream, "pending_roots", after_the_worker)
    assert not desk.gate("staged", "SELECT 2")["allowed"]


def test_a_new_job_that_would_write_a_dataset_in_scope_is_in_scope(desk):
    desk.in_scope()
    assert not desk.gate("other", "SELECT 1", outputs=named("report"))["allowed"]


def test_a_job_put_in_scope_by_hand_leaves_only_with_a_second_person(bank, desk, people):
    desk.run("funnel")
    job = {"job": version("funnel")["job"]}
    people.preparer.api("POST", "/scope", job, expect=204)
    settle()
    assert why(people, "make_funnel", "job") == ["It was tagged regulatory_scope by preparer."]
    removal = remove(desk, **job)["id"]
    assert not desk.gate("funnel", "SELECT 2")["allowed"]
    desk.decide(removal)
    desk.run("funnel", "SELECT 2")
    assert desk.gate("funnel", "SELECT 2")["allowed"]
    assert len(desk.open_findings("unapproved_version")) == 1, "the earlier run keeps its finding"
    desk.decide(removal, "revoke", expect=409)


@pytest.mark.slow
def test_a_dataset_that_feeds_a_line_stays_and_one_that_no_longer_does_can_leave_for_good(bank, desk, people):
    desk.run("staged", "SELECT * FROM entries")
    desk.run("report", "SELECT 1 FROM staged", ["staged"])
    bank.define()
    settle()
    [staged] = named("staged")
    assert "still feeds a report line" in remove(desk, 409, dataset=staged)["detail"]
    desk.run("report")
    desk.decide(remove(desk, dataset=staged)["id"])
    call_command("rebuild")
    settle()
    assert why(people, "staged") == []
    desk.run("report", "SELECT 1 FROM staged", ["staged"])
    assert why(people, "staged")


def test_a_removal_is_refused_if_the_dataset_feeds_a_line_again_by_the_time_of_the_decision(bank, desk):
    bank.send(*bank.events(dataset("report", tags={"regulatory_scope": True}), dataset("entries")))
    removal = remove(desk, dataset=named("report")[0])["id"]
    bank.define()
    desk.decide(removal, expect=409)


@pytest.mark.slow
def test_a_removal_covers_only_the_names_that_it_was_proposed_with(bank, desk, people):
    tagged = {"regulatory_scope": True}
    for name in ("old", "vital"):
        bank.send(*bank.events(dataset(name, tags=tagged), dataset("entries")))
    removal = remove(desk, dataset=named("old")[0])["id"]
    bank.send(*bank.events(dataset("old", also=["vital"]), dataset("entries")))
    desk.decide(removal, expect=409)
    assert why(people, "vital")
    desk.decide(removal, "reject")
    removal = remove(desk, dataset=named("old")[0])["id"]
    assert "Its other name “vital”" in people.risk_officer.page(f"/proposals/{removal}")
    desk.decide(removal)
    assert why(people, "vital") == []


@pytest.mark.parametrize("subject", [{}, {"dataset": named("nothing")[0]}])
def test_a_removal_names_something_known(desk, subject):
    assert remove(desk, 400, **subject)["detail"]


def test_a_runs_end_does_not_take_back_the_scope_tag_of_its_start(bank, people):
    start, end = bank.events(dataset("funnel"), dataset("entries"))
    start["job"]["facets"]["tags"] = {"tags": [{"key": "regulatory_scope", "value": "true"}]}
    end["job"]["facets"]["tags"] = {"tags": []}
    bank.send(start, end)
    assert why(people, "make_funnel", "job")


def test_a_tagged_job_is_in_scope_though_its_runs_name_no_dataset(bank, desk):
    def run(run_id, *tags):
        sent = event("COMPLETE", "make_app", run_id, bank.clock)
        sent["job"]["facets"]["tags"] = {"tags": [{"key": tag, "value": "true"} for tag in tags]}
        bank.send(sent)

    run("first", "regulatory_scope")
    run("second")
    assert not desk.gate("app", "SELECT 1")["allowed"]
    assert {each["run_id"] for each in desk.open_findings("unapproved_version")} == {"first", "second"}


@pytest.mark.parametrize("order", list(permutations(["report", "tag", "original"])), ids="-".join)
def test_the_original_of_an_export_is_in_scope_whatever_comes_first(bank, desk, people, order):
    desk.run()
    steps = {
        "report": bank.define,
        "tag": lambda: bank.send({"dataset": dataset("entries", tags={"export_of": "ledger"})}),
        "original": lambda: bank.send({"dataset": dataset("ledger")}),
    }
    for step in order:
        steps[step]()
        settle()
    assert why(people, "ledger")[0] == "It is the original of the export entries."
    body = {"dataset": named("ledger")[0], "reason": "Ours."}
    assert people.engineer.api("POST", "/mends/system-of-record", body).json()["state"] == "validated"
    assert "still feeds a report line" in remove(desk, 409, dataset=body["dataset"])["detail"]


@pytest.mark.slow
def test_an_original_can_leave_once_no_line_rests_on_its_export(bank, desk, people):
    bank.send({"dataset": dataset("ledger")})
    desk.run(tags={"export_of": "ledger"})
    bank.define()
    desk.run(reads=["other"])
    desk.decide(remove(desk, dataset=named("ledger")[0])["id"])
    desk.run(reads=["other"])
    assert why(people, "ledger") == []
    desk.run()
    assert why(people, "ledger")
