"""The tables of the reconciliations' pages."""

import re
from dataclasses import replace
from decimal import Decimal

from django.db.models import Case, Exists, OuterRef, Value, When
from django.http import HttpRequest
from django.urls import reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.listings import Column, Listing
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset
from lineage_app.proofs.reconciliations import sides
from lineage_app.proofs.reconciliations.models import Announcement, Reconciliation
from lineage_app.proofs.rows.differences import Differences, Row
from lineage_app.snapshots.models import Snapshot
from tieout_engine.text import MASK

_KINDS = {
    "only_left": "Only on the left",
    "only_right": "Only on the right",
    "changed": "Changed",
    "duplicated": "Duplicated or empty",
}
# A browser drops those at either end, and runs several together.
_LOST_SPACES = re.compile(r"\A +| +\Z| {2,}")
_NUMBER = re.compile(r" *[+-]?([0-9]+\.?[0-9]*|\.[0-9]+) *")


def of_reconciliations(request: HttpRequest, reconciliations: list[Reconciliation]) -> Listing:
    names = sides.dataset_names({snapshot for each in reconciliations for snapshot in (each.left, each.right)})
    columns = [
        Column("Reconciliation", str, link=""),
        Column("Left", lambda each: ", ".join(names[each.left])),
        Column("Left snapshot", "left", "hash"),
        Column("Right", lambda each: ", ".join(names[each.right])),
        Column("Right snapshot", "right", "hash"),
        Column("State", "state_label"),
        Column("Result", "comparison.summary"),
        Column("Started by", "started_by.username"),
        Column("Started", "started_at", "time"),
    ]
    empty = "None yet. Upload an export and a snapshot of its original, and an engineer or preparer can compare them."
    return Listing(request, "reconciliations", "Reconciliations", reconciliations, columns, empty=empty)


def of_announcements(request: HttpRequest, dataset: Dataset) -> Listing:
    """Returns a table of the snapshots that dataset events gave the dataset. No run need have used them."""
    sides.index_dataset_events()
    keys = Dataset.objects.filter(pk__in=aliases.ids_of(dataset)).values("key")
    stored = Snapshot.objects.filter(name=OuterRef("snapshot"))
    rows = Announcement.objects.filter(dataset_key__in=keys).select_related("intake").order_by("-pk")
    rows = rows.annotate(
        stored=Case(
            When(Exists(stored.stored()), then=Value("Uploaded")),
            When(Exists(stored.exclude(expired=None)), then=Value("Expired")),
            default=Value("Not uploaded"),
        )
    )

    def form_for(each: Announcement) -> str:
        return reverse("new-reconciliation", query={"left": each.snapshot})

    columns = [
        Column("Snapshot", "snapshot", "hash"),
        Column("Event time", "intake.event_time", "time", link="intake"),
        Column("File", "stored"),
    ]
    if signed_in(request).can(Ability.RECONCILE):
        columns.append(Column("Action", lambda each: "Reconcile it", link=form_for))
    return Listing(request, "snapshots", "Snapshots named by dataset events", rows, columns, ["snapshot", "stored"], 10)


def of_differences(request: HttpRequest, rows: Differences) -> Listing:
    # In the SQL, so that the filter finds the words that are shown.
    labels = " ".join(f"WHEN '{kind}' THEN '{label}'" for kind, label in _KINDS.items())
    labelled = replace(rows, shown=[f"CASE {rows.shown[0]} {labels} END", *rows.shown[1:]])
    columns = [
        Column("Difference", lambda row: row[0], sort="_shown0"),
        Column("Key", lambda row: _visible(row[1]), "code", sort="_shown1"),
        Column("Column", lambda row: row[2], "code", sort="_shown2"),
        Column("Left", lambda row: _value(row, row[3]), "code", sort="_shown3"),
        Column("Right", lambda row: _value(row, row[4]), "code", sort="_shown4"),
        Column("Note", _note),
    ]
    return Listing(request, "differences", "Differences", labelled, columns)


def _value(row: Row, text: str | None) -> str:
    if text is None:
        return "NULL"
    is_count = row[2] is None
    return text if is_count or text == MASK else f"“{_visible(text)}”"


def _visible(text: str) -> str:
    marked = _LOST_SPACES.sub(lambda spaces: "␣" * len(spaces[0]), text)
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in marked)


def _note(row: Row) -> str:
    left, right = row[3:]
    if all(each and _NUMBER.fullmatch(each) for each in (left, right)) and Decimal(left) == Decimal(right):
        return "The same number, but read as text. Declare the column's type in a schema."
    return ""
