"""Reads a file of edits, checks each row as the API would, and gives them to a report."""

from rest_framework.exceptions import ValidationError

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.formats.formulas.lists import read_edit_list
from lineage_app.formats.tables.files import unreadable
from reviews.filings.actions.report_parts import change_edits
from reviews.filings.actions.reports import Defined
from reviews.filings.definition_serializers import EditSerializer
from reviews.filings.edits.definitions import BadEdit
from reviews.filings.models import Report
from tieout_engine.text import quoted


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
