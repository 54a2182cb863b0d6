"""Returns the cached answer to a question that takes a worker, and queues the question if there is none."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.queries import refuse_if_stopped
from lineage_app.proofs.rows.pii_in_traces import with_current_pii
from lineage_app.snapshots import store
from reviews.examination import actions
from reviews.examination.models import Study
from reviews.examination.outcomes import Grouping, Outcome, Question, Topic, WorkbookCells
from reviews.filings.models import FiledLine
from reviews.filings.queries import require_traced
from tieout_engine.answers import file_of
from tieout_engine.digests import digest_of
from tieout_engine.tags import TagKey
from tieout_engine.verdicts import Fault, Status, Unproven

# Raise it when the same question could get another outcome.
METHOD = 7
# Only until whoever waits has seen it, since the next try may not fail.
REFUSALS_KEPT = timedelta(minutes=1)


class InProgress(Exception):
    """Raised while a worker has the question. The API answers 202, and a page shows the progress."""

    def __init__(self, study: Study) -> None:
        self.done, self.total = study.done, study.total


def outcome_for_lines(
    reader: User, topic: Topic, lines: Sequence[FiledLine], table: str = "", *, by: Grouping | None = None
) -> Outcome:
    reader.require(Ability.READ_ROWS)
    return _outcome_for_lines(topic, lines, table, by)


def cells_behind(line: FiledLine, table: str) -> WorkbookCells:
    """Returns the cells of a workbook on a line's trace. Their values are only for those who can see rows."""
    cells = _outcome_for_lines(Topic.CELLS, [line], table).cells
    assert cells
    return cells


def _outcome_for_lines(topic: Topic, lines: Sequence[FiledLine], table: str, by: Grouping | None = None) -> Outcome:
    for line in lines:
        require_traced(line)
    # The files hold some of the rows' columns, so a new `pii` tag has to put them out of use at once.
    tables = (each for line in lines for each in with_current_pii(line.proof.trace).tables.values())
    personal = [[tag.field for tag in each.tags if tag.key == TagKey.PII] for each in tables]
    return outcome_of(Question(topic, [(line.pk, line.proof.rows_version) for line in lines], table, by=by), personal)


def outcome_of(question: Question, *also_rests_on: object) -> Outcome:
    """Returns the question's outcome. Raises InProgress until there is one, or WrongState if there can be none."""
    digest = digest_for(question, *also_rests_on)
    study = Study.objects.filter(pk=digest).first()
    if study is None or _is_stale(study):
        study = actions.request_study(digest, question)
    if study.outcome is None:
        refuse_if_stopped(actions.STUDY, digest)
        raise InProgress(study)
    if refusal := study.outcome.refusal:
        raise WrongState(refusal.reason)
    return study.outcome


def digest_for(question: Question, *also_rests_on: object) -> str:
    return digest_of(METHOD, question, *also_rests_on)


def log_if_failed(unproven: Unproven) -> bool:
    """Logs a failed query or a damaged file, and returns whether it was one. Other reasons for no answer last."""
    verdict = unproven.verdict
    if has_failed := unproven.__cause__ is not None or (verdict.status == Status.BROKEN and not verdict.fault):
        logging.getLogger(__name__).warning("A study failed. %s %s", verdict.reason, verdict.detail)
    return has_failed


def _is_stale(study: Study) -> bool:
    if study.outcome is None:
        return False
    was_stopped = any(each.verdict.fault == Fault.LIMIT for each in study.outcome.hops.values())
    has_failed = study.outcome.refusal or study.outcome.has_prior_failed or was_stopped
    if has_failed and study.asked_at < timezone.now() - REFUSALS_KEPT:
        return True
    files = [*(file_of(file.answer) for file in study.outcome.files.values()), *study.outcome.differences]
    return not all(store.derived_path(file).exists() for file in files)
