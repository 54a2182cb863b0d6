"""Background work: answers a study's question."""

import msgspec
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.proofs.rows.engine import on_failure, workspace
from reviews.examination import (
    grouped_rows,
    hop_rows,
    movements,
    reconciled_rows,
    suggestions,
    transactions,
    workbook_cells,
)
from reviews.examination.actions import STUDY
from reviews.examination.models import Study
from reviews.examination.outcomes import Outcome, Progress, Question, Topic
from reviews.examination.studies import log_if_failed
from reviews.filings.models import FiledLine, LineProof
from reviews.filings.queries import rows_versions
from tieout_engine.errors import Refused
from tieout_engine.hops.single_hop import check_hop
from tieout_engine.verdicts import Status, Unproven, Verdict


@handles(STUDY, blocks=Blocks.NOTHING)
def answer_study(work: Work, lease: HeldLease) -> None:
    asked = Study.objects.filter(pk=work.key, outcome_json="")
    if (unanswered := asked.first()) is None:
        return

    def report(done: int, total: int) -> None:
        asked.update(done=done, total=total)

    try:
        with on_failure("This could not be worked out."):
            outcome = _answer(unanswered.question, report)
    except Unproven as unproven:
        log_if_failed(unproven)
        outcome = Outcome(unproven.verdict)
    with lease.atomic():
        if outcome is None or not _is_current(unanswered.question):
            asked.delete()  # whoever is waiting asks again, on the new evidence
        else:
            # With the time, or a refusal that took long would be stale before anyone had seen it.
            asked.update(outcome_json=msgspec.json.encode(outcome).decode(), asked_at=timezone.now())


def _is_current(question: Question) -> bool:
    asked = dict(question.lines)
    return asked == dict(rows_versions(LineProof.objects.filter(pk__among=list(asked))))


def _answer(question: Question, progress: Progress) -> Outcome | None:
    if question.topic == Topic.COLUMNS:
        return suggestions.suggest(question.sources, progress)
    if trace := question.trace:
        with workspace() as space:
            return Outcome(hops={key: check_hop(trace, key, space) for key, each in trace.tables.items() if each.hop})
    ids = [line for line, _ in question.lines]
    if question.transaction and question.reader:
        try:
            reader, exports = User.objects.get(pk=question.reader), reconciled_rows.exports_behind(ids)
            return transactions.follow(reader, question.transaction, ids, exports, progress)
        except Refused as refusal:
            return Outcome(Verdict(Status.RECORDED, refusal.message))
    by_id = {each.pk: each for each in FiledLine.objects.filter(pk__among=ids).with_proofs().prefetch_related("filing")}
    lines = [by_id[each] for each in ids]
    if any(line.proof.status == Status.PENDING for line in lines) or not _is_current(question):
        return None
    if question.by:
        return grouped_rows.group(lines, question.by, progress)
    if question.topic == Topic.MOVEMENT:
        return movements.explain(lines[0], lines[1], progress)
    if question.topic == Topic.SPLITS:
        return movements.split_all(list(zip(lines[::2], lines[1::2], strict=True)), progress)
    if question.topic == Topic.CELLS:
        return workbook_cells.cells_at(lines[0], question.table, progress)
    find = hop_rows.rows_at if question.topic == Topic.HOP else hop_rows.rows_left_out
    return find(lines[0], question.table, progress)
