"""Changes some of a report's edits, and leaves the rest of its definition alone."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db import transaction
from rest_framework.exceptions import ValidationError

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.formats.formulas.lists import read_edit_list
from lineage_app.formats.tables.files import unreadable
from reviews.filings.actions.reports import Defined, define_report
from reviews.filings.definitions import Edit
from reviews.filings.edits.definitions import BadEdit, check_syntax
from reviews.filings.models import Report
from reviews.filings.serializers import EditSerializer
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


def upload_edits(
    report: Report, *, content: bytes, encoding: str = "", remove_others: bool = False, reason: str = "", actor: User
) -> Defined:
    """Gives a report the edits in a file. Raises BadInput, which names the line, and changes nothing if one is bad."""
    actor.require(Ability.PREPARE_FILINGS)
    serializer, places, edits = EditSerializer(), dict[str, str](), []
    for place, cells in read_edit_list(content, encoding=encoding):
        try:
            edits.append(edit := serializer.run_validation(cells | {"kind": cells["kind"].lower()}))
        except ValidationError as error:
            name, [problem, *_] = next(iter(error.detail.items()))  # type: ignore[union-attr]
            raise unreadable(f"{place}, {name}: {problem}") from None
        if places.setdefault(edit.id, place) != place:
            raise unreadable(f"{place}: The id {quoted(edit.id)} is already used. See {places[edit.id].lower()}.")
    others = {edit.id for edit in report.form.edits} if remove_others else ()
    try:
        return change_edits(report, put=edits, remove=others, reason=reason, actor=actor)
    except BadEdit as problem:
        raise unreadable(f"{places.get(problem.edit.id, 'Not in the file')}: {problem.message}") from None
