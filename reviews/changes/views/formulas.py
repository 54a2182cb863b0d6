"""The table of a workbook's formulas and typed values, or of those in which two versions differ."""

from django.http import HttpRequest
from django.utils.html import escape

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import Column, Listing
from reviews.changes import workbooks
from reviews.changes.differences import marked
from reviews.changes.logic import Logic

_NOT_KEPT = "They are not known: a workbook could not be read, or has expired."


def formulas_listing(
    request: HttpRequest, logic: Logic, base: Logic | None = None, *, base_title: str = "", name: str = "formulas"
) -> Listing:
    base = base if base and base.workbook else None
    found = workbooks.differences(logic, base)
    rows = workbooks.as_shown(found or (), filter(None, [logic, base]), signed_in(request))
    caption = "Formulas and typed values"
    # As markup, which is never cut short, since an approval covers all of a long formula.
    columns = [Column("Where", "place", "code"), Column("Holds", "new", "code", on_page=lambda each: escape(each.new))]
    if base:
        caption += " that differ"
        columns[1:] = [
            Column(base_title, "old", "code", on_page=lambda each: marked(each.old, each.new)[0]),
            Column("Proposed", "new", "code", on_page=lambda each: marked(each.old, each.new)[1]),
        ]
    return Listing(request, name, caption, rows, columns, empty=_NOT_KEPT if found is None else "None.")
