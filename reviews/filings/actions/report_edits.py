"""Changes some of a report's edits, and leaves the rest of its definition alone."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from reviews.filings.actions.reports import Defined, define_report
from reviews.filings.definitions import Edit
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
    check_syntax(report.form.edits)
    with transaction.atomic():
        lock_decisions()
        report = Report.objects.get(pk=report.pk)
        edits = {edit.id: edit for edit in report.form.edits if edit.id not in remove}
        if not may_replace and (taken := [edit.id for edit in put if edit.id in edits]):
            raise WrongState(f"The report already has an edit {quoted(taken[0])}.", field="id")
        edits |= {edit.id: edit for edit in put}
        whole: dict[str, Any] = {"title": report.title, "lines": report.lines, "edits": list(edits.values())}
        return define_report(report.slug, **whole, reason=reason, actor=actor)
