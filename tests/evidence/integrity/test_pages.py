"""Rows and files that are altered behind a journal that is left as it was."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.db import connection

from lineage_app.accounts.models import AccessRequest
from lineage_app.findings.models import Comment, Finding
from lineage_app.graph.models import Run
from lineage_app.graph.scope.models import ScopedRun
from lineage_app.journal import actions as journal
from lineage_app.journal.models import Subject
from lineage_app.proofs.items.models import RecordFile
from lineage_app.proofs.reconciliations.models import Outcome
from lineage_app.proofs.replays.models import Replay
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Capture, Snapshot
from reviews.changes.models import Candidate, Change, Validation
from reviews.evidence.integrity.models import Verification
from reviews.examination.models import Sample
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.ledger.models import Tie
from reviews.filings.models import Adjustment, Document, FiledLine, Filing, Freeze, LineProof, Progress, Report
from reviews.proposals.models import Attachment, Decision, Policy, Proposal
from reviews.signoff.models import Answer, Question, Signature, SignedWaiver, Tick, Waiver
from tests.evidence.integrity.busy_bank import busy_bank
from tests.evidence.integrity.superuser import ALL_IS_WELL, copy, drop_triggers, erase, misnamed, replaced, verdict

pytestmark = pytest.mark.slow

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
DELETED, FORGED = "records has been deleted", "has no journal entry of its own"


def test_an_honest_bank_passes_and_each_alteration_of_it_is_named(desk):
    """One test, because the bank takes far longer to build than to alter."""
    made = busy_bank(desk)
    assert verdict() == ALL_IS_WELL
    # The tests of these features alter their records.
    assert [each["what"] for each in Verification.objects.get().checks if each["count"] == 0] == [
        "Expiries, and what they removed",
        "Explanations, and the edits as they were signed",
        "Schedules' people, sign-offs and review marks",
        "Incidents, with their measurements and decisions",
        "Terms, holds and dry runs",
    ]
    for path, what in stored_files(made):
        with replaced(path, b"other bytes"):
            assert f"{what} has other bytes" in verdict()
        with replaced(path, None):
            assert f"{what} is missing from the store" in verdict()

    drop_triggers()
    assert "has been dropped or disabled" in verdict()
    other = desk.people.admin.user.pk
    cases = [*of_filings(made), *of_signatures(made, other), *of_approvals(made, other), *of_what_approvals_cover(made)]
    assert misnamed([*cases, *of_access(other), *of_other_rows(other)]) == []


def stored_files(made):
    snapshot, proof = made.source.snapshot, LineProof.objects.get(line__filing=made.line.filing)
    return [
        (store.path_of(snapshot), f"The snapshot {snapshot}"),
        (store.path_of(Attachment.objects.first().stored_as), f"“memo.txt” of proposal {made.adjustment}"),
        (store.path_of(FiledFile.objects.get().stored_as), f"filing {made.draft} was read from"),
        (store.path_of(records := RecordFile.objects.first().stored_as), f"item records {records}"),
        (store.derived_path(*proof.cell.files), f"rows behind line “L1” of filing {made.line.filing}"),
    ]


def of_filings(made):
    draft, lines = Filing.objects.filter(pk=made.draft), FiledLine.objects.filter(filing=made.draft)
    unreadable = f"UPDATE {FiledLine._meta.db_table} SET filed = 'lots'"
    return [
        (lambda: lines.update(filed=Decimal(78)), "in “filed value”"),
        (lambda: lines.update(pinned_definition={"code": "L1"}), "in “definition”"),
        (lambda: copy(lines.get(), code="L2"), f"Line “L2” of filing {made.draft} differs"),
        (lambda: erase(lines), f"Line “L1” of filing {made.draft} is in journal entry"),
        (lambda: erase(LineProof.objects.filter(pk=lines.get().pk)), "The proof of line “L1”"),
        (lambda: draft.update(period=date(2026, 6, 30)), "in “period”"),
        (lambda: lines.update(filed=None), "in “filed value”"),
        (lambda: draft.update(form_document=None), "in “form document”"),
        (lambda: Document.objects.update(text="{}"), "The stored trace or form"),
        (lambda: Progress.objects.filter(filing=made.draft).update(proven=9), "is not listed as its lines have it"),
        (lambda: erase(draft), DELETED),
        (lambda: erase(Progress.objects.filter(filing=made.draft)), f"The progress of filing {made.draft}"),
        (lambda: copy(draft.get()), FORGED),
        (lambda: copy(draft.get(), entry_id=10**9), FORGED),
        (lambda: connection.cursor().execute(unreadable), "“Filings, with their lines” could not be checked"),
    ]


def of_signatures(made, other):
    last, frozen = Signature.objects.filter(meaning="reviewed"), LineProof.objects.filter(is_frozen=True)
    not_as_signed = f"The proof of line “L1” of filing {made.line.filing} is not what was signed"
    return [
        (lambda: frozen.update(computed=Decimal(1)), not_as_signed),
        (lambda: frozen.update(trace_document=None), not_as_signed),
        (lambda: frozen.update(is_frozen=False), "is no longer frozen"),
        (lambda: erase(Freeze.objects.all()), "is no longer frozen"),
        (lambda: Freeze.objects.create(filing_id=made.draft), "is frozen, and nobody has signed it"),
        (lambda: last.update(made_by=other), "names another person"),
        (lambda: last.update(made_at=LONG_AGO), "in “made at”"),
        (lambda: erase(last), DELETED),
        (lambda: copy(last.get(), meaning="attested", made_by_id=other), FORGED),
        (lambda: erase(SignedWaiver.objects.all()), "in “waivers”"),
        (lambda: Progress.objects.update(signed_as="attested"), "is not listed as its signatures have it"),
    ]


def of_approvals(made, other):
    def proposal(pk):
        return Proposal.objects.filter(pk=pk)

    def delete_the_revocation():
        erase(revocation)
        undo_the_revocation()

    def undo_the_revocation():
        proposal(made.revoked).update(state="approved", revoked_at=None, effective_until=date(2099, 1, 1))

    def hide_the_revocation():
        erase(Subject.objects.filter(entry=revocation.get().entry_id))
        undo_the_revocation()

    def approve_ones_own():
        asked, decided = proposal(made.undecided).get(), {"choice": "approve", "comment": "", "made_at": LONG_AGO}
        decided["digest"] = asked.digest
        entry = journal.record(
            "proposal_approved", decided | {"proposal": asked.pk}, actor=asked.proposer, about=[asked]
        )
        asked.decisions.create(**decided, entry_id=entry, made_by=asked.proposer)

    approval, revocation = Decision.objects.filter(proposal=made.baseline), Decision.objects.filter(choice="revoke")
    return [
        (lambda: approval.update(made_by=other), "names another person"),
        (lambda: Decision.objects.filter(choice="reject").update(choice="approve"), "in “choice”"),
        (lambda: copy(approval.get(), proposal_id=made.undecided), FORGED),
        (delete_the_revocation, f"The decision that journal entry {revocation.get().entry_id} {DELETED}"),
        (undo_the_revocation, "in “state”"),
        (hide_the_revocation, f"taken out of the history of proposal {made.revoked}"),
        (approve_ones_own, "without a second person"),
        (lambda: proposal(made.undecided).update(state="approved"), "in “state”"),
        (lambda: proposal(made.baseline).update(approved_by="admin"), "in “approved by”"),
        (lambda: proposal(made.baseline).update(approved_at=LONG_AGO), "in “approved at”"),
        (lambda: proposal(made.revoked).update(effective_until=date(2099, 1, 1)), "in “effective until”"),
        (lambda: proposal(made.revoked).update(effective_from=None), "in “effective from”"),
        (lambda: proposal(made.waiver).update(approvers_needed=1), "in “approvers needed”"),
        (lambda: proposal(made.undecided).update(proposer=other), "in “proposer”"),
        (lambda: proposal(made.adjustment).update(content={}), "in “content”"),
        (lambda: copy(proposal(made.baseline).get()), FORGED),
        (lambda: erase(proposal(made.undecided)), DELETED),
        (lambda: erase(Attachment.objects.all()), "in “attachments”"),
    ]


def of_what_approvals_cover(made):
    approved, waiver = Candidate.objects.filter(proposal=made.baseline), Waiver.objects.all()
    covered, uncovered = (ScopedRun.objects.filter(run__run_id=run) for run in (made.run, made.revoked_run))

    def borrow(proposal):
        given = Proposal.objects.get(pk=proposal)
        uncovered.update(proposal_id=given.pk, approved_by=given.approved_by, approved_at=given.approved_at)

    return [
        (lambda: approved.update(fingerprint="0" * 64), "in “fingerprint”"),
        (lambda: approved.update(job_key="0" * 64), "in “job key”"),
        (lambda: copy(approved.get()), "in “versions”"),
        (lambda: copy(approved.get(), proposal_id=made.waiver), "in “versions”"),
        (lambda: Change.objects.filter(pk=made.undecided).update(is_emergency=True), "in “is emergency”"),
        (lambda: Validation.objects.update(outcome_json="{}"), "in “validation”"),
        (lambda: Adjustment.objects.update(amount=Decimal(2)), "in “amount”"),
        (lambda: erase(Adjustment.objects.all()), f"The adjustment that proposal {made.adjustment} asked for"),
        (lambda: waiver.update(finding=Finding.objects.filter(waivers=None).first()), "in “finding”"),
        (lambda: copy(waiver.get(), proposal_id=made.baseline), "was never proposed"),
        (lambda: covered.update(approved_by="admin"), "shows an approval that nobody gave"),
        (lambda: covered.update(is_ratified=False), "whether its approval came before it"),
        (lambda: covered.update(proposal_id=None, approved_by="", approved_at=None), "shows no approval"),
        (lambda: borrow(made.baseline), "which does not cover it"),
        (lambda: borrow(made.revoked), "which does not cover it"),
    ]


def of_access(other):
    confirmed = AccessRequest.objects.filter(state="confirmed")
    return [
        (lambda: confirmed.update(changes={"roles": ["admin"]}), "in “changes”"),
        (lambda: confirmed.update(user=other), "in “user”"),
        (lambda: confirmed.update(asked_by=confirmed.get().user), "in “asked by”"),
        (lambda: confirmed.update(answered_by=other), "in “answered by”"),
        (lambda: AccessRequest.objects.update(state="confirmed"), "in “state”"),
        (lambda: copy(confirmed.get()), FORGED),
        (lambda: erase(confirmed), DELETED),
    ]


def of_other_rows(other):
    blocking = Finding.objects.filter(state="open")
    return [
        (lambda: blocking.update(state="waived"), "in “state”"),
        (lambda: blocking.update(blocks_while_open=False), "in “blocks while open”"),
        (lambda: blocking.update(raised_by="sender"), "in “raised by”"),
        (lambda: blocking.update(checked_id=0), "in “checked”"),
        (lambda: erase(blocking), DELETED),
        (lambda: Finding.objects.exclude(owner=None).update(owner=None), "in “owner”"),
        (lambda: Finding.objects.exclude(owner=None).update(due_on=date(2100, 1, 1)), "in “due on”"),
        (lambda: Report.objects.update(definition=[]), "in “definition”"),
        (lambda: Policy.objects.update(requires_line_review=True), "The policy differs"),
        (lambda: Tick.objects.update(line_digest="0" * 64), "in “digest”"),
        (lambda: Tick.objects.update(made_at=LONG_AGO), "has another time"),
        (lambda: copy(Tick.objects.get(), made_by_id=other), FORGED),
        (lambda: erase(Tick.objects.all()), DELETED),
        (lambda: erase(Question.objects.all()), DELETED),
        (lambda: Answer.objects.update(text="No."), "in “text”"),
        (lambda: Comment.objects.update(text="No."), "in “text”"),
        (lambda: Tie.objects.update(tolerance=Decimal(1000)), "in “tolerance”"),
        (lambda: Sample.objects.update(positions=[0]), "in “positions”"),
        (lambda: Replay.objects.update(status="broken"), "in “status”"),
        (lambda: Replay.objects.update(run=Run.objects.get(run_id="reading")), "in “run”"),
        (lambda: Replay.objects.update(found={"verdict": {"status": "broken"}}), "in “verdict”"),
        (lambda: copy(Replay.objects.first()), "replays, and there are"),
        (lambda: Outcome.objects.update(state="differs"), "in “state”"),
        (lambda: Snapshot.objects.update(size=1), "in “size”"),
        (lambda: erase(Snapshot.objects.all()), DELETED),
        (lambda: Capture.objects.update(pointer="file:///other"), "in “pointer”"),
        (lambda: FiledFile.objects.update(unit="millions"), "in “unit”"),
        (lambda: erase(RecordFile.objects.filter(pipeline__pipeline_id="p")), "Some of the item records"),
    ]
