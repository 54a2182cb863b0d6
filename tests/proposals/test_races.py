"""People acting at the same instant, which only PostgreSQL allows."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest
from django.db import connection

from reviews.changes.actions.changes import edit_change, propose_change
from reviews.changes.models import Change
from reviews.filings.models import Filing
from reviews.proposals.actions.decisions import decide
from reviews.proposals.models import Proposal
from reviews.signoff.actions.line_reviews import ask_question
from reviews.signoff.actions.signatures import sign_filing
from reviews.signoff.models import Question, Signature
from tests.support.bank import Bank, settle
from tests.support.desk import TOTAL, Desk
from tests.support.people import PASSWORD, People
from tests.support.races import overlap
from tieout_engine.errors import Refused

pytestmark = pytest.mark.needs_postgresql


@pytest.fixture
def desk(committing, tmp_path):
    return Desk(Bank(People(), tmp_path))


def at_once(*actions):
    """Whether each went through."""
    start = Barrier(len(actions))

    def act(action):
        try:
            connection.ensure_connection()
            start.wait()
            return bool(action())
        except Refused:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(act, actions))


def deciding(change, choice, officer):
    proposal = Proposal.objects.get(pk=change)
    said = {"choice": choice, "comment": "Read it.", "password": PASSWORD, "digest": proposal.digest}
    return partial(decide, proposal, **said, actor=officer.user)


def test_officers_acting_at_once_give_one_outcome(desk):
    desk.in_scope()
    officers = [desk.people.add(f"officer{number}", "risk_officer") for number in range(4)]
    for number in range(5):
        change = desk.propose("report", f"{TOTAL} WHERE {number}")
        choices = ["approve", "reject", "approve", "return"]
        went_through = at_once(*(deciding(change, *each) for each in zip(choices, officers, strict=True)))
        assert went_through.count(True) == len(desk.change(change)["decisions"]) == 1
        assert desk.state(change).startswith(choices[went_through.index(True)])


def test_two_approvals_at_once_both_count_and_one_officer_counts_once(desk):
    desk.in_scope()
    desk.policy(threshold="0")
    first, second = desk.people.risk_officer, desk.second_officer
    change, other = desk.propose("report", TOTAL), desk.propose("report", "SELECT 2")
    assert at_once(*[deciding(other, "approve", first)] * 3).count(True) == 1
    assert at_once(deciding(change, "approve", first), deciding(change, "approve", second)) == [True, True]
    assert (desk.state(change), desk.state(other)) == ("approved", "validated")


def test_of_an_edit_and_an_approval_only_the_first_goes_through(desk):
    desk.in_scope()

    def rivals(sql):
        change = desk.propose("report", sql)
        logic = Change.objects.get(pk=change).candidate.logic
        editing = partial(edit_change, change, logic, reason="Slipped in.", actor=desk.people.engineer.user)
        return change, editing, deciding(change, "approve", desk.people.risk_officer)

    edited, editing, approving = rivals(f"{TOTAL} WHERE 1")
    with pytest.raises(Refused):
        overlap(editing, approving)
    approved, editing, approving = rivals(f"{TOTAL} WHERE 2")
    with pytest.raises(Refused):
        overlap(approving, editing)
    assert (desk.state(edited), desk.change(edited)["decisions"]) == ("validated", [])
    assert (desk.state(approved), desk.change(approved)["reason"]) == ("approved", "It is right.")


def test_a_version_that_is_proposed_three_times_at_once_is_proposed_once(desk):
    desk.in_scope()
    desk.decide(desk.propose("report", "SELECT 3"), "reject")
    logic, engineer = Change.objects.last().candidate.logic, desk.people.engineer.user
    assert at_once(*[partial(propose_change, logic, reason="Again.", actor=engineer)] * 3).count(True) == 1


def test_a_meaning_is_signed_once(desk):
    desk.ready_line()
    preparers = [desk.people.add(f"preparer{number}", "preparer").user for number in range(3)]
    sign = partial(sign_filing, Filing.objects.get(), meaning="prepared", password=PASSWORD)
    assert at_once(*(partial(sign, actor=each) for each in preparers)).count(True) == Signature.objects.count() == 1


class TestAQuestionAndASignature:
    @pytest.fixture
    def signing(self, desk):
        desk.sign(desk.ready_line())
        settle()
        officer = desk.people.risk_officer.user
        return partial(sign_filing, Filing.objects.get(), meaning="reviewed", password=PASSWORD, actor=officer)

    @pytest.fixture
    def asking(self, desk, signing):
        return partial(ask_question, Filing.objects.get().lines.get(), text="Why?", actor=desk.people.auditor.user)

    def test_a_question_that_comes_first_blocks_the_signature(self, asking, signing):
        with pytest.raises(Refused, match=r"because of 1 item\..*[Qq]uestion"):
            overlap(asking, signing)
        assert list(Signature.objects.values_list("meaning", flat=True)) == ["prepared"]

    def test_a_question_that_comes_second_is_journalled_after_the_signature(self, asking, signing):
        overlap(signing, asking)
        assert Signature.objects.get(meaning="reviewed").entry_id < Question.objects.get().entry_id
