from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import IntegrityError, transaction

from lineage_app.core.work.actions import request_work
from lineage_app.graph.models import Dataset
from lineage_app.ingest.tasks.graph_builds import build_graph
from lineage_app.snapshots import store
from reviews.changes.tasks.mapping_tables import REVIEW_REFERENCE
from reviews.filings.models import LineProof
from tests.evidence.integrity.superuser import ALL_IS_WELL, verdict
from tests.support.bank import settle
from tests.support.desk import TOTAL
from tests.support.events import dataset
from tests.support.sharing import shared

CELL = {"title": "A line", "dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}


def define(people, *codes, expect=None, **more):
    lines = [CELL | {"code": code} for code in codes]
    return people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": lines, **more}, expect=expect).json()


def waived_line(desk):
    """Ready to sign, with nothing to replay."""
    desk.in_scope()
    line = desk.bank.file("5")
    desk.baseline()
    desk.waive_all()
    return line


def test_three_people_sign_in_order_and_the_filing_then_cannot_change(bank, desk, people):
    line = shared(desk.ready_line)
    assert line["hops"][0]["approval"]["approved_by"] == "risk_officer"
    digest = desk.sign_off(line)["digest"]
    desk.sign(line, "reviewed", expect=409)
    desk.sign(line, by=people.risk_officer, expect=403)
    desk.sign(line, password="guess", expect=403)
    desk.sign(line, digest="0" * 64, expect=409)
    desk.sign(line, digest=digest)
    people.preparer.user.roles.append("risk_officer")
    people.preparer.user.save()
    desk.sign(line, "reviewed", by=people.preparer, expect=403)
    desk.sign(line, "reviewed")
    desk.sign(line, "attested", by=people.risk_officer, expect=403)
    desk.sign(line, "attested")
    signatures = desk.sign_off(line)["signatures"]
    assert [(each["name"], each["digest"]) for each in signatures] == [
        (name, digest) for name in ("preparer", "risk_officer", "second_officer")
    ]
    desk.adjust(line, "1", expect=409)
    desk.second_officer.api("POST", f"{line.path}/ticks", expect=409)
    people.preparer.api("POST", f"{line.path}/ties", {"account": "a", "balance": "1", "tolerance": "0"}, expect=409)
    with pytest.raises(IntegrityError, match="cannot be changed"), transaction.atomic():
        LineProof.objects.update(computed=Decimal(1))

    amendment = bank.file("1136.75")
    assert "Replaced by" not in people.auditor.page(f"/filings/{line.filing}")
    desk.sign(amendment)
    assert "Replaced by" in people.auditor.page(f"/filings/{line.filing}")


def test_whoever_created_a_filing_cannot_review_it(desk, people):
    people.preparer = people.add("creator", "preparer", "risk_officer")
    line = desk.ready_line()
    desk.sign(line, by=people.add("colleague", "preparer"))
    assert "You created this filing" in desk.sign(line, "reviewed", by=people.preparer, expect=403)["detail"]
    people.preparer.api("POST", f"{line.path}/ticks", expect=403)


def test_nothing_is_signed_while_a_check_that_could_block_it_is_still_to_run(bank, desk, people):
    shared(desk.ready_line)
    line = bank.file("1136.75", wait=False)
    assert desk.blockers(line) == ["Still being tested"]
    desk.sign(line, expect=409)


@pytest.mark.slow
def test_evidence_after_a_signature_is_shown_beside_it_and_blocks_the_next(bank, desk, people):
    line = shared(desk.ready_line)
    desk.sign(line)
    store.path_of(desk.source.snapshot).unlink()
    people.auditor.api("POST", f"/filings/{line.filing}/replays")
    settle()
    assert (line["status"], line["since_signing"]["status"]) == ("proven", "broken")
    assert "Tested again" in people.auditor.page(line.path)
    assert "Snapshot damaged" in desk.sign(line, "reviewed", expect=409)["detail"]
    bank.upload(desk.source)
    settle()
    assert line["since_signing"]["status"] == "proven"
    desk.sign(line, "reviewed")


def test_a_line_that_is_not_proven_needs_a_waiver_which_is_shown_beside_the_signature(bank, desk, people):
    bank.sql("report", TOTAL, bank.source(system_of_record=None))
    line = bank.file("1136.75")
    desk.baseline()
    assert (line["status"], desk.blockers(line)) == ("recorded", ["Not proven: Form, 2026-09-30, bank"])
    waiver = desk.propose_waiver(desk.open_findings("line_not_proven")[0])
    desk.sign(line, expect=409)
    desk.decide(waiver)
    assert (desk.sign(line)["waivers"], line["status"]) == ([waiver], "recorded")
    assert "nobody has confirmed" in people.auditor.page(f"/filings/{line.filing}/sign-off")
    desk.decide(waiver, "revoke")
    desk.sign(line, "reviewed", expect=409)


def test_an_adjustment_is_in_the_bridge_once_approved_and_a_waiver_lapses_when_its_finding_changes(bank, desk):
    shared(desk.ready_line)
    line = bank.file("2000", rounding="1000")
    assert (line["status"], line.bridge["unexplained"]) == ("broken", 1000)
    desk.adjust(line, "400", attachments=[], expect=400)
    adjustment = desk.adjust(line, "400.00")
    assert (f"Adjustment {adjustment} is undecided" in desk.blockers(line), "adjustment" in line.bridge) == (
        True,
        False,
    )
    desk.decide(adjustment)
    assert line.bridge == {"source": Decimal("1136.75"), "adjustment": 400, "rounding": Decimal("463.25")}
    assert (line["status"], desk.blockers(line)) == ("proven", [])

    desk.decide(adjustment, "revoke")
    desk.waive_all()
    assert (line["status"], desk.blockers(line)) == ("broken", [])
    desk.decide(desk.adjust(line, "-1000"))
    assert [finding["amount"] for finding in desk.open_findings("unexplained_amount")] == ["2000.00"]


def test_adjustments_to_one_line_meet_the_threshold_together(desk, people):
    line = shared(desk.ready_line)
    desk.policy(threshold="100")
    proposals = [people.auditor.get(f"/proposals/{desk.adjust(line, amount)}") for amount in ("60", "-60")]
    assert [each["approvers_needed"] for each in proposals] == [1, 2]


@pytest.mark.parametrize("choices", [["reject"], ["withdraw"], ["approve", "revoke"]])
def test_an_adjustment_that_stops_counting_leaves_the_effect_of_the_others(desk, people, choices):
    line = shared(desk.ready_line)
    desk.policy(threshold="150")
    first, second, third = (desk.adjust(line, "100") for _ in range(3))

    def standing(proposal):
        found = people.auditor.get(f"/proposals/{proposal}")
        return found["effect"], found["approvers_needed"], len(found["details"])

    desk.decide(third, "return")
    assert [standing(second), standing(third)] == [("200.00", 2, 2), ("300.00", 2, 2)]
    for choice in choices:
        desk.decide(first, choice)
    assert [standing(second), standing(third)] == [("100.00", 1, 1), ("200.00", 2, 2)]
    desk.decide(second)
    assert (desk.state(second), desk.state(third), verdict()) == ("approved", "returned", ALL_IS_WELL)


@pytest.mark.slow
def test_a_question_is_carried_to_the_line_of_an_amendment_until_it_is_answered(bank, desk, people):
    desk.sign(signed := shared(desk.ready_line))
    question = people.auditor.api("POST", f"{signed.path}/questions", {"text": "Why so high?"}).json()["id"]
    amendment = bank.file("1136.75", reason="Filed again.")
    address = f"{amendment.path}#review"
    assert [each["address"] for each in desk.sign_off(amendment)["blockers"]] == [address]
    assert address in [each["address"] for each in people.preparer.get("/queue")["results"]]
    assert [each["id"] for each in bank.listed(f"{amendment.path}/questions")] == [question]
    review = people.auditor.page(f"/filings/{amendment.filing}/sign-off", **{"lines-export": "csv"})
    assert review.splitlines()[1].endswith(",1")

    page = people.preparer.browser.post(f"{amendment.path}/questions/{question}", {"text": "Growth."}, follow=True).text
    assert ("Why so high?" in page, "Growth." in page, "carried over from" in page) == (True, True, True)
    assert desk.blockers(amendment) == []
    assert "Why so high?" not in people.auditor.page(bank.file("1136.75", reason="Once more.").path)


def test_a_waiver_leaves_the_queue_when_its_finding_closes(bank, desk, people):
    shared(bank.simple_line)
    desk.propose_waiver(desk.open_findings("unapproved_version")[0])
    assert "Decide on waiver" in people.risk_officer.page("/queue")
    desk.baseline()
    assert "Decide on waiver" not in people.risk_officer.page("/queue")


@pytest.mark.slow
def test_a_question_blocks_until_it_is_answered_and_policy_can_ask_for_a_tick_on_each_line(desk, people):
    shared(desk.ready_line)
    line = desk.bank.file("1000", rounding="1000")
    desk.policy(requires_line_review=True)
    question = people.auditor.api("POST", f"{line.path}/questions", {"text": "<b>Why?</b>"}).json()["id"]
    assert desk.blockers(line) == ["auditor has a question on Deposits"]
    assert "Answer auditor" in [item["task"] for item in people.preparer.get("/queue")["results"]]
    answers = f"{line.path}/questions/{question}/answers"
    people.add("colleague", "auditor").api("POST", answers, {"text": "Never mind."}, expect=403)
    people.preparer.api("POST", answers, {"text": "Because."})
    assert "&lt;b&gt;Why?" in people.risk_officer.page(line.path)
    people.risk_officer.api("POST", f"{line.path}/ticks")
    desk.adjust(line, "1.234", expect=400)
    desk.decide(desk.adjust(line, "0.01"))
    desk.sign(line)
    assert desk.blockers(line) == ["1 line left to review"], "the tick lapsed with the adjustment"
    people.risk_officer.api("POST", f"{line.path}/ticks")
    desk.sign(line, "reviewed")


def test_a_filing_after_a_signed_one_is_an_amendment_with_a_comparison(bank, desk, people):
    signed = shared(desk.ready_line)
    desk.sign(signed)
    bank.sql("report", TOTAL, bank.source(rows=[("e1", "a", "credit", "5.00")]))
    amended = bank.file("5", reason="Duplicates removed.")
    assert people.auditor.get(f"/filings/{amended.filing}")["amends"] == signed.filing
    assert bank.listed(f"/filings/{amended.filing}/comparison") == [
        {
            "code": "L1",
            "before": "1136.75",
            "after": "5.00",
            "difference": "-1131.75",
            "what_changed": ["The data in entries"],
            "causes": None,
            "not_split": "It is being worked out.",
        }
    ]
    assert "Duplicates removed." in people.auditor.page(f"/filings/{amended.filing}/comparison")
    assert (signed["computed"], desk.blockers(signed)) == ("1136.75", ["Replaced"])


def test_once_a_report_has_a_signed_filing_moving_a_line_needs_a_second_person(desk, people):
    desk.sign(shared(desk.ready_line))
    rules = [{"total": "L1", "plus": ["L2"]}]
    define(people, "L1", "L2", "L3", rules=rules, expect=200)
    assert "needs a second person" in define(people, "L1", "L2", expect=409)["detail"]
    assert "The rule L1 = L2 is removed" in define(people, "L1", "L2", "L3", rules=[], expect=409)["detail"]
    stale = define(people, "L1", "L2", reason="Dropped from the form.", expect=202)["id"]
    define(people, "L1", "L2", "L3", "L4", expect=200)
    desk.decide(stale, expect=409)
    desk.decide(stale, "reject")
    proposal = define(people, "L1", "L2", reason="Dropped from the form.", expect=202)["id"]
    assert len(people.auditor.get("/reports/form")["lines"]) == 4
    desk.decide(proposal)
    assert len(people.auditor.get("/reports/form")["lines"]) == 2


def test_a_filing_that_does_not_foot_is_blocked(desk, people):
    rule = {"total": "A", "plus": ["B"], "minus": ["C"]}
    define(people, "A", "B", rules=[rule], expect=400)
    define(people, "A", "B", "C", rules=[rule, rule | {"tolerance": "1000"}])
    body = {
        "entity": "bank",
        "period": "2026-09-30",
        "rounding": "1000",
        "values": {"A": "3000", "B": "5000", "C": "1000"},
    }
    filing = people.preparer.api("POST", "/reports/form/filings", body).json()["id"]
    settle()
    assert [finding["message"] for finding in desk.open_findings("footing_break")] == ["A = B - C is out by $1,000.00."]
    assert "Does not foot" in people.auditor.page(f"/filings/{filing}")


@pytest.mark.slow
def test_a_run_that_joins_a_trace_after_a_signature_blocks_the_next_with_its_findings(bank, desk):
    line = waived_line(desk)
    desk.sign(line)
    bank.clock -= timedelta(days=1)
    desk.run("entries", "SELECT * FROM raw", ["raw"])
    assert "Unapproved version: make_entries" in desk.blockers(line)


@pytest.mark.slow
def test_evidence_that_is_acknowledged_blocks_until_its_findings_are_known(bank, desk, people, monkeypatch):
    monkeypatch.setattr("reviews.signoff.blockers.USUAL_LAG", timedelta(0))
    line = waived_line(desk)
    events = bank.events(dataset("other"), dataset("entries", tags={"system_of_record": True}), sql="FROM entries")
    people.engineer.api("POST", "/lineage/batch", events)
    assert "Still being tested" in desk.sign(line, expect=409)["detail"]
    build_graph()
    assert "Still being tested" in desk.sign(line, expect=409)["detail"]
    settle()
    assert "Unexpected source: make_report" in desk.blockers(line)


def test_work_on_what_a_filing_does_not_rest_on_does_not_block_it(bank, desk, people):
    line = waived_line(desk)
    people.engineer.api("POST", "/lineage/batch", bank.events(dataset("other"), dataset("rates"), sql="FROM rates"))
    build_graph()
    for name, blockers in (("rates", []), ("entries", ["Still being tested"])):
        request_work(REVIEW_REFERENCE, [Dataset.objects.get(name=name).pk])
        assert desk.blockers(line) == blockers


def test_whoever_proposed_an_adjustment_cannot_approve_it_when_another_proposes_it_again(desk, people):
    line, colleague = shared(desk.ready_line), people.preparer
    people.preparer = both = people.add("both", "preparer", "risk_officer")
    desk.decide(desk.adjust(line, "60"), "withdraw", by=both)
    people.preparer = colleague
    desk.decide(desk.adjust(line, "60.00"), by=both, expect=403)


def test_the_ticks_of_whoever_then_signs_as_preparer_are_no_review(desk, people):
    line, both = waived_line(desk), people.add("both", "preparer", "risk_officer")
    desk.policy(requires_line_review=True)
    both.api("POST", f"{line.path}/ticks")
    desk.sign(line, by=both)
    assert desk.blockers(line) == ["1 line left to review"]


@pytest.mark.slow
def test_a_request_for_an_amendment_blocks_the_filing_until_another_takes_its_place(bank, desk, people):
    line = waived_line(desk)

    def ask(expect):
        path, body = f"/filings/{line.filing}/amendment-requests", {"reason": "It is 6."}
        return people.risk_officer.api("POST", path, body, expect=expect).json()

    assert "Nobody has signed" in ask(409)["detail"]
    desk.sign(line)
    desk.decide(desk.propose_waiver(ask(201)))
    finding = ask(201)["id"]
    assert "already asks" in ask(409)["detail"]
    people.auditor.api("POST", f"/filings/{line.filing}/replays")
    settle()
    assert "risk_officer asks for an amendment: It is 6." in desk.sign(line, "reviewed", expect=409)["detail"]
    assert f"/findings/{finding}" in [each["address"] for each in people.preparer.get("/queue")["results"]]

    amendment = bank.file("6", wait=False)
    [compared] = bank.listed(f"/filings/{amendment.filing}/comparison")
    assert compared["what_changed"] == ["Not known until it is traced"]
    settle()
    assert desk.open_findings("amendment_requested") == []
    assert "has replaced" in ask(409)["detail"]
