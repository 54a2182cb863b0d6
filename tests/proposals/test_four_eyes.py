"""Whatever anyone does, in any order, with every role: nothing is approved or signed by one person alone."""

from collections import Counter
from contextlib import suppress

from django.db import transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from lineage_app.accounts.roles import Role
from lineage_app.common.errors import Refused
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, Kind
from lineage_app.graph.models import Run
from reviews.changes import actions, baselines
from reviews.changes.gate import ask_gate
from reviews.changes.logic import Logic, logic_from
from reviews.changes.models import Candidate, Change
from reviews.filings.models import Filing
from reviews.proposals.deciding import decide
from reviews.proposals.models import Proposal
from reviews.signoff import queries
from reviews.signoff.models import Signature
from reviews.signoff.signing import sign_filing
from reviews.signoff.waiving import propose_waiver
from tests.support.bank import settle
from tests.support.people import PASSWORD

WHO = st.integers(0, 3)
VERDICTS = st.sampled_from(["approve"] * 5 + ["reject", "return", "withdraw", "revoke"])


def test_nothing_is_approved_or_signed_by_one_person_or_over_a_blocking_finding(bank, desk, people):
    desk.run(sql=None)
    bank.file("1")
    for finding in bank.listed("/findings?state=open"):
        if finding["kind"] != "unapproved_version":
            desk.decide(desk.propose_waiver(finding))
    everyone = [people.add(f"person{number}", *Role.values).user for number in range(4)]
    filing, job, reached = Filing.objects.get(), Logic.of_run(Run.objects.get()).job, Counter()
    earlier = Proposal.objects.order_by("pk").last().pk

    class Bank(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.start = transaction.savepoint()
            # What the test itself saw, apart from what the product recorded.
            self.hands, self.approvers = {}, {}

        def teardown(self):
            reached.update(Proposal.objects.filter(pk__gt=earlier).values_list("state", flat=True))
            reached.update(Signature.objects.values_list("meaning", flat=True))
            transaction.savepoint_rollback(self.start)

        def some_proposal(self, number):
            return Proposal.objects.get(pk=sorted(self.hands)[-1 - number % len(self.hands)])

        @initialize(who=WHO, author=WHO, needs_two=st.booleans())
        def begin(self, who, author, needs_two):
            desk.policy(threshold="0" if needs_two else None)
            self.needed = 1 + needs_two
            self.propose(who, author, "v1")

        @rule(who=WHO, author=WHO, label=st.sampled_from(["v1", "v2"]))
        def propose(self, who, author, label):
            with suppress(Refused):
                named = {"reason": "x", "author": everyone[author].username, "actor": everyone[who]}
                self.hands[actions.propose_change(logic_from(job=job, label=label), **named).pk] = {who, author}
            settle()

        @rule(who=WHO, number=st.integers(0, 1), is_baseline=st.booleans())
        def propose_a_way_around(self, who, number, is_baseline):
            with suppress(Refused, IndexError):
                if is_baseline:
                    proposal = baselines.propose_baseline(reason="x", actor=everyone[who])
                else:
                    finding = Finding.objects.filter(state="open").order_by("pk")[number]
                    proposal = propose_waiver(finding, reason="x", actor=everyone[who])
                self.hands[proposal.pk] = {who}

        @rule(who=WHO, number=st.integers(0, 2), label=st.sampled_from(["v1", "v2"]))
        def edit(self, who, number, label):
            proposal = self.some_proposal(number)
            with suppress(Refused):
                if Change.objects.filter(pk=proposal.pk).exists():
                    actions.edit_change(proposal.pk, logic_from(job=job, label=label), reason="x", actor=everyone[who])
                    self.hands[proposal.pk].add(who)
                    self.approvers.pop(proposal.pk, None)
            settle()

        @rule(
            order=st.permutations(range(4)),
            how_many=st.integers(1, 4),
            number=st.integers(0, 2),
            verdict=VERDICTS,
            waits=st.booleans(),
        )
        def decide(self, order, how_many, number, verdict, waits):
            for who in order[:how_many]:
                proposal = self.some_proposal(number)
                said = {"verdict": verdict, "comment": "x", "password": PASSWORD, "digest": proposal.digest}
                with suppress(Refused):
                    decide(proposal, **said, actor=everyone[who])
                    if verdict == "approve":
                        self.approvers.setdefault(proposal.pk, set()).add(who)
            if waits:
                settle()

        @rule(is_there=st.booleans())
        def find_something(self, is_there):
            cause = Cause(Kind.REPLAY_MISMATCH, "job", "It differs.", "/", run_id=Run.objects.get().pk)
            report_causes("test", [cause] if is_there else [])

        @rule(signers=st.lists(WHO, min_size=1, max_size=4), skips=st.booleans())
        def sign(self, signers, skips):
            for who in signers:
                meaning = "attested" if skips else queries.next_meaning(filing) or "attested"
                with suppress(Refused):
                    sign_filing(filing, meaning=meaning, password=PASSWORD, actor=everyone[who])
                    settle()  # what was still to be found counts too
                    assert not Finding.objects.filter(state="open", blocks_while_open=True).exists()

        @invariant()
        def an_approval_took_other_people(self):
            for proposal in Proposal.objects.filter(pk__gt=earlier).exclude(approved_at=None):
                assert len(self.approvers[proposal.pk] - self.hands[proposal.pk]) >= self.needed
                assert not self.approvers[proposal.pk] & self.hands[proposal.pk]

        @invariant()
        def the_gate_passes_only_what_is_approved(self):
            for logic in (logic_from(job=job, label=label) for label in ("v1", "v2")):
                approved = Candidate.objects.filter(fingerprint=logic.fingerprint, proposal__state="approved")
                assert ask_gate(logic).allowed == approved.exists()

        @invariant()
        def signatures_are_in_order_and_by_different_people(self):
            signed = list(Signature.objects.values_list("meaning", "made_by"))
            assert [meaning for meaning, _ in signed] == ["prepared", "reviewed", "attested"][: len(signed)]
            assert len({person for _, person in signed}) == len(signed)

    assert people.admin
    run_state_machine_as_test(Bank, settings=settings(max_examples=25, stateful_step_count=14))
    assert {"approved", "prepared", "attested"} <= reached.keys(), "the walk has to get far enough to show anything"
