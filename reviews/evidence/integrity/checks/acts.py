"""Checks the rows that repeat their one journal entry, field for field."""

from typing import Any

from django.db.models import Sum

from lineage_app.findings.models import Comment
from lineage_app.graph.keys import run_key
from lineage_app.journal.sealing.verification import Altered
from lineage_app.proofs.items.models import RecordFile
from lineage_app.proofs.reconciliations.models import Outcome, Reconciliation
from lineage_app.proofs.replays.models import Replay, Request
from lineage_app.snapshots.models import Capture, Snapshot, WorkbookLogic, WorkbookReading
from lineage_app.snapshots.workbooks import READING
from reviews.changes.models import Validation
from reviews.evidence.integrity.checks.entry_pairs import MADE, compare, label, with_entries, with_results
from reviews.evidence.integrity.checks.facts import consistent_read, of_kinds, require_agreement, values_of
from reviews.evidence.integrity.checks.schedules import MARKED_TOGETHER
from reviews.examination.models import COMMENTED, MovementComment, Sample
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.models import FiledLine
from reviews.signoff.models import Answer, Question, Tick
from tieout_engine.digests import sha256


@consistent_read()
def check_acts() -> int:
    """Checks ticks, questions, answers, comments and samples against their entries."""
    one_by_one = Tick.objects.exclude(entry__in=of_kinds([MARKED_TOGETHER]))
    ticks = with_entries(one_by_one.prefetch_related("line"), ["line_reviewed"], **MADE)
    questions = with_entries(Question.objects.prefetch_related("line"), ["question_asked"], **MADE)
    answers = with_entries(Answer.objects.all(), ["question_answered"], **MADE)
    comments = with_entries(Comment.objects.all(), ["finding_commented"], **MADE)
    samples = with_entries(Sample.objects.prefetch_related("line"), ["sample_drawn"], by="drawn_by", at="drawn_at")
    on_movements = with_entries(MovementComment.objects.prefetch_related("line"), [COMMENTED], **MADE)
    return (
        compare(ticks, "", lambda tick: _place(tick.line) | {"digest": tick.line_digest})
        + compare(questions, "text", lambda question: _place(question.line))
        + compare(answers, "text", lambda answer: {"question": answer.question_id})
        + compare(comments, "text", lambda comment: {"id": comment.finding_id})
        + compare(on_movements, "text prior_period prior_value value", lambda comment: _place(comment.line))
        + compare(samples, "method size seed answer population population_value positions", lambda s: _place(s.line))
    )


@consistent_read()
def check_results() -> int:
    """Checks validations, replays and reconciliations against their entries."""
    requests = with_entries(Request.objects.all(), ["replay_requested"], **MADE)
    started = with_entries(Reconciliation.objects.all(), ["reconciliation_started"], by="started_by")
    # The journal leaves out the detail, which may quote a row.
    outcomes = with_results(Outcome.objects.all(), "reconciliation_ended")
    return (
        _check_validations()
        + compare(requests, "", lambda request: {"filing": request.filing_id})
        + _check_replays()
        + compare(started, "left right key columns ignore")
        + compare(outcomes, "state", lambda outcome: {"found": outcome.found | {"detail": ""}})
    )


@consistent_read()
def check_receipts() -> int:
    """Checks the records of snapshots, filed files and item records against their entries."""
    snapshots = with_entries(Snapshot.objects.all(), ["snapshot"])
    captures = with_entries(Capture.objects.all(), ["capture"])
    readings = with_entries(WorkbookReading.objects.all(), [READING])
    filed = with_entries(FiledFile.objects.all(), ["filed_file_kept"])
    return (
        compare(snapshots, "name size", _how_it_is_read)
        + compare(readings, "key period digest flows_digest problem", lambda reading: {"snapshot": reading.snapshot_id})
        + compare(captures, "run_id is_output pointer", lambda capture: {"snapshot": capture.snapshot_id})
        + compare(
            filed,
            "name stored_as size format unit options bad_lines notes",
            lambda file: {"filing": file.pk, "filer": file.filer or None},
        )
        + _check_item_records()
        + _check_workbook_logic()
    )


def _how_it_is_read(snapshot: Snapshot) -> dict[str, Any]:
    return {"encoding": snapshot.encoding or None, "is_workbook": snapshot.is_workbook or None}


def _check_workbook_logic() -> int:
    for kept in WorkbookLogic.objects.iterator(10):
        if kept.logic.digest != kept.digest:
            raise Altered(f"The formulas that are kept for the workbook logic {kept.digest[:10]} have been changed.")
    needed = WorkbookReading.objects.filter(problem="", snapshot__expired=None, snapshot__offer=None)
    if lost := needed.exclude(digest__in=WorkbookLogic.objects.values("pk")).first():
        raise Altered(f"The formulas of the workbook {lost.snapshot_id} have been deleted.")
    return WorkbookLogic.objects.count()


def _place(line: FiledLine, code: str = "line") -> dict[str, Any]:
    return {"filing": line.filing_id, code: line.code}


def _check_validations() -> int:
    for validation, stated in with_entries(Validation.objects.all(), ["change_validated", "change_failed"]):
        shown = {"id": validation.change_id, "validation": sha256(validation.outcome_json.encode())}
        content = stated.facts["content"] | {"id": stated.facts["id"]}
        require_agreement(label(validation), shown, content, stated.entry_id)
    return Validation.objects.count()


def _check_replays() -> int:
    for replay, stated in with_results(Replay.objects.select_related("run"), "run_replayed"):
        facts, verdict = stated.facts, replay.proof.overall
        shown = values_of(replay, "status occasion")
        shown |= {"run": replay.run.key, "verdict": (verdict.status, verdict.reason)}
        found = {"run": run_key(facts["run_id"]), "verdict": (facts["status"], facts["reason"])}
        require_agreement(label(replay), shown, facts | found, stated.entry_id)
    return Replay.objects.count()


def _check_item_records() -> int:
    """Checks the files of item records against their entries. One entry can be for several pipelines."""
    files = RecordFile.objects.prefetch_related("pipeline")
    for file, stated in with_entries(files, ["item_records_received"], is_shared=True):
        if not stated.facts:
            continue  # it has expired
        counts = stated.facts["counts"]
        received = stated.facts | {"count": counts.get(file.pipeline.pipeline_id)}
        require_agreement(label(file), values_of(file, "stored_as count"), received, stated.entry_id)
        same = RecordFile.objects.filter(pipeline__pipeline_id__in=counts, stored_as=file.stored_as)
        if same.aggregate(total=Sum("count"))["total"] != sum(counts.values()):
            raise Altered(f"Some of the item records that journal entry {stated.entry_id} records have been deleted.")
    return files.count()
