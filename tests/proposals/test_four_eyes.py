"""People who hold every role do whatever they like, in a seeded order. The rules are checked after each step."""

import os
import random
from collections import Counter
from contextlib import suppress

import pytest
from django.db import transaction

from lineage_app.accounts.roles import Role
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, FindingOrigin
from lineage_app.graph.models import Run
from reviews.changes.actions import baselines, changes
from reviews.changes.gate import ask_gate
from reviews.changes.logic import logic_from
from reviews.changes.models import Candidate, Change
from reviews.filings.models import Filing
from reviews.proposals.actions.decisions import decide
from reviews.proposals.models import Proposal
from reviews.signoff import queries
from reviews.signoff.actions.signatures import sign_filing
from reviews.signoff.actions.waivers import propose_waiver
from reviews.signoff.models import Meaning, Signature
from tests.support.bank import settle
from tests.support.people import PASSWORD
from tieout_engine.errors import Refused

LABELS = ["v1", "v2"]


class Walk:
    def __init__(self, seed, everyone, approvers_needed):
        self.chance, self.everyone, self.approvers_needed = random.Random(seed), everyone, approvers_needed
        self.filing, self.run = Filing.objects.get(), Run.objects.get()
        # What the test itself saw, apart from what the product recorded.
        self.hands, self.approvers = {}, {}

    def step(self):
        weights = {self.propose: 2, self.go_around: 1, self.edit: 1, self.decide: 6, self.find: 1, self.sign: 6}
        [act] = self.chance.choices(list(weights), weights.values()) if self.hands else [self.propose]
        with suppress(Refused):
            act(self.chance.choice(self.everyone))
        if self.chance.random() < 0.7:
            settle()

    def some_logic(self):
        return logic_from(job=self.run.job.full_name, label=self.chance.choices(LABELS, [3, 1])[0])

    def some_proposal(self):
        return Proposal.objects.get(pk=self.chance.choice(sorted(self.hands)[-2:]))

    def propose(self, person):
        author = self.chance.choice([person, *self.everyone])
        change = changes.propose_change(self.some_logic(), reason="x", author=author.username, actor=person)
        self.hands[change.pk] = {person, author}

    def go_around(self, person):
        if (finding := Finding.objects.filter(state="open").last()) and self.chance.random() < 0.7:
            self.hands[propose_waiver(finding, reason="x", actor=person).pk] = {person}
        else:
            self.hands[baselines.propose_baseline(reason="x", actor=person).pk] = {person}

    def edit(self, person):
        if change := Change.objects.filter(pk=self.some_proposal().pk).first():
            changes.edit_change(change.pk, self.some_logic(), reason="x", actor=person)
            self.hands[change.pk].add(person)
            self.approvers.pop(change.pk, None)

    def decide(self, person):
        proposal = self.some_proposal()
        [choice] = self.chance.choices(["approve", "reject", "return", "withdraw", "revoke"], [12, 1, 1, 1, 1])
        decide(proposal, choice=choice, comment="x", password=PASSWORD, digest=proposal.digest, actor=person)
        if choice == "approve":
            self.approvers.setdefault(proposal.pk, set()).add(person)

    def find(self, person):
        cause = Cause(FindingKind.REPLAY_MISMATCH, "job", "It differs.", "/", run_id=self.run.pk)
        report_causes(FindingOrigin(FindingCheck.SENDER, None, "test"), [cause] if self.chance.random() < 0.3 else [])

    def sign(self, person):
        meaning = self.chance.choice([*Meaning, *[queries.next_meaning(self.filing) or Meaning.ATTESTED] * 9])
        sign_filing(self.filing, meaning=meaning, password=PASSWORD, actor=person)
        settle()  # what was still to be found counts too
        assert not Finding.objects.filter(state="open", blocks_while_open=True).exists()

    def check(self):
        for proposal in Proposal.objects.filter(pk__in=self.hands).exclude(approved_at=None):
            assert len(self.approvers[proposal.pk]) >= self.approvers_needed
            assert not self.approvers[proposal.pk] & self.hands[proposal.pk]
        logic = self.some_logic()
        approved = Candidate.objects.filter(fingerprint=logic.fingerprint, proposal__state="approved")
        assert approved.exists() or not ask_gate(logic).allowed
        signed = list(Signature.objects.values_list("meaning", "made_by"))
        assert [meaning for meaning, _ in signed] == Meaning.values[: len(signed)]
        assert len({person for _, person in signed}) == len(signed)


@pytest.mark.slow
def test_nothing_is_approved_or_signed_by_one_person_or_over_a_blocking_finding(bank, desk, people):
    desk.run(sql=None)
    bank.file("1")
    for finding in bank.listed("/findings?state=open"):
        if finding["kind"] != "unapproved_version":
            desk.decide(desk.propose_waiver(finding))
    everyone, reached = [people.add(f"person{number}", *Role.values).user for number in range(4)], Counter()
    assert people.admin
    for seed in range(int(os.environ.get("FOUR_EYES_WALKS", 8))):
        with transaction.atomic():
            desk.policy(threshold="0" if seed % 2 else None)
            walk = Walk(seed, everyone[:1] if seed == 0 else everyone, approvers_needed=1 + seed % 2)
            for _ in range(50):
                walk.step()
                walk.check()
            reached.update(Proposal.objects.filter(pk__in=walk.hands).values_list("state", flat=True))
            reached.update(Signature.objects.values_list("meaning", flat=True))
            transaction.set_rollback(True)
    assert {"approved", "attested"} <= reached.keys(), "the walks have to get far enough to show anything"
