"""Changes a report's edits or its thresholds, and leaves the rest of its definition alone."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from reviews.filings.actions.reports import Defined, define_report
from reviews.filings.definitions import Edit, Threshold
from reviews.filings.edits.definitions import check_syntax
from reviews.filings.models import Report
from reviews.proposals.actions.proposals import lock_decisions
from tieout_engine.text import quoted


def change_edits(
    report: Report,
    *,
    put: Sequence[Edit] = (),
    remove: Collection[str] = (),
    may_replace: bool = True,
    reason: str = "",
    actor: User,
) -> Defined:
    """Adds edits or replaces those with their ids, and removes others by id. See `define_report` for proposals."""
    actor.require(Ability.PREPARE_FILINGS)
    check_syntax(put)
    with _locked(report) as now:
        edits = {edit.id: edit for edit in now.form.edits if edit.id not in remove}
        if not may_replace and (taken := [edit.id for edit in put if edit.id in edits]):
            raise WrongState(f"The report already has an edit {quoted(taken[0])}.", field="id")
        wanted = list((edits | {edit.id: edit for edit in put}).values())
        return define_report(now.slug, title=now.title, lines=now.lines, edits=wanted, reason=reason, actor=actor)


def set_thresholds(
    report: Report, *, thresholds: Sequence[Threshold], based_on: Report | None = None, reason: str = "", actor: User
) -> Defined:
    """Replaces a report's thresholds. See `define_report` for proposals and for `based_on`."""
    actor.require(Ability.PREPARE_FILINGS)
    with _locked(report) as now:
        return define_report(
            now.slug,
            title=now.title,
            lines=now.lines,
            thresholds=thresholds,
            based_on=based_on,
            reason=reason,
            actor=actor,
        )


@contextmanager
def _locked(report: Report) -> Iterator[Report]:
    """Yields the report as it is now, in a transaction in which nobody else can change it."""
    check_syntax(report.form.edits)
    with transaction.atomic():
        lock_decisions()
        yield Report.objects.get(pk=report.pk)
