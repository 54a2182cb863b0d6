"""Pairs rows with their entries, in both directions: no row without an entry, and no entry without its row."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import Any, TypeVar

from django.db.models import Exists, Model, OuterRef, QuerySet
from django.utils.text import capfirst

from lineage_app.core.batches import batches
from lineage_app.journal.models import Entry, Subject
from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks.facts import BATCH_SIZE, Stated, of_kinds, read, require_agreement, values_of
from reviews.proposals.models import Proposal, ProposalKind

Row = TypeVar("Row", bound=Model)
# For a time that its entry does not repeat. The two are read from the clock a moment apart.
CLOCK_TOLERANCE = timedelta(minutes=15)
MADE: dict[str, Any] = {"by": "made_by", "at": "made_at"}


def label(row: Model) -> str:
    return f"{capfirst(row._meta.verbose_name)} {row.pk}"


def with_entries(
    rows: QuerySet[Row], kinds: Collection[str], *, by: str = "", at: str = "", is_shared: bool = False
) -> Iterator[tuple[Row, Stated]]:
    """Yields each row with the entry that its `entry` names. `by` and `at` name its fields for who and when.

    Fetch related rows with `prefetch_related`. A join would pass over a forged row that points at nothing.
    """
    orphans = of_kinds(kinds).filter(~Exists(rows.model._default_manager.filter(entry=OuterRef("pk"))))
    if (lost := min(orphans.values_list("pk", flat=True).iterator(), default=None)) is not None:
        raise _deleted(rows.model, lost)
    previous = None
    for some in batches(rows.order_by("entry_id", "pk").iterator(BATCH_SIZE), BATCH_SIZE):
        ids = [row.serializable_value("entry") for row in some]
        entries = {each.entry_id: each for each in read(Entry.objects.filter(pk__in=ids)) if each.kind in kinds}
        for row, entry_id in zip(some, ids, strict=True):
            if (stated := entries.get(entry_id)) is None or (entry_id == previous and not is_shared):
                raise _forged(row)
            if by and row.serializable_value(by) != stated.actor_id:
                raise Altered(f"{label(row)} names another person than journal entry {entry_id} does.")
            if at and abs(getattr(row, at) - stated.received_at) > CLOCK_TOLERANCE:
                raise Altered(f"{label(row)} has another time than journal entry {entry_id} does.")
            previous = entry_id
            yield row, stated


def with_histories(rows: QuerySet[Row], kinds: Collection[str], key: str = "id") -> Iterator[tuple[Row, list[Stated]]]:
    """Yields each row that can change with its entries, oldest first, which name it by the fact `key`.

    Subjects find them quickly. Those are not sealed, so every entry has to turn up, and under the row that it names.
    """
    found = 0
    for some in batches(rows.order_by("pk").iterator(BATCH_SIZE), BATCH_SIZE):
        subjects = Subject.objects.filter(record__in=list(map(Subject.name_of, some)))
        links, histories = set(subjects.values_list("record", "entry")), defaultdict(list)
        for stated in read(of_kinds(kinds).filter(pk__in=subjects.values("entry"))):
            histories[_key_of(stated, rows.model, key)].append(stated)
        for row in some:
            history = [each for each in histories[getattr(row, key)] if (Subject.name_of(row), each.entry_id) in links]
            if not history:
                raise _forged(row)
            found += len(history)
            yield row, history
    if found != of_kinds(kinds).count():
        _raise_for_stray_entry(rows, kinds, key)


def with_results(rows: QuerySet[Row], kind: str) -> Iterator[tuple[Row, Stated]]:
    """Yields each row of a table that has no `entry` field, with the one entry that names it as its `id`."""
    found = 0
    for some in batches(read(of_kinds([kind])), BATCH_SIZE):
        named = rows.in_bulk([stated.facts["id"] for stated in some])
        for stated in some:
            if stated.facts["id"] not in named:
                raise _deleted(rows.model, stated.entry_id)
            found += 1
            yield named[stated.facts["id"]], stated
    if found != (count := rows.count()):
        raise Altered(f"The journal records {found:,} {rows.model._meta.verbose_name_plural}, and there are {count:,}.")


def compare(
    pairs: Iterable[tuple[Row, Stated]], fields: str, more: Callable[[Row], Mapping[str, Any]] = lambda row: {}
) -> int:
    """Checks each row's `fields`, and the values from `more`, against its entry. Returns how many rows there were."""
    count = 0
    for row, stated in pairs:
        require_agreement(label(row), {**values_of(row, fields), **more(row)}, stated.facts, stated.entry_id)
        count += 1
    return count


def proposed_row(model: type[Model], proposal: Proposal, kind: ProposalKind) -> Any:
    """Returns the model's row for a proposal. Raises Altered unless just the proposals of this kind have one."""
    row = model._default_manager.filter(pk=proposal.pk).first()
    if row is None and proposal.kind == kind:
        raise Altered(f"The {kind} that proposal {proposal.pk} asked for has been deleted.")
    if row and proposal.kind != kind:
        raise Altered(f"{label(row)} was never proposed: proposal {proposal.pk} is for something else.")
    return row


def _key_of(stated: Stated, model: type[Model], key: str) -> Any:
    return stated.facts.get(key, stated.facts.get(str(model._meta.model_name)))  # a decision says `proposal`


def _raise_for_stray_entry(rows: QuerySet[Any], kinds: Collection[str], key: str) -> None:
    for stated in read(of_kinds(kinds)):
        if (row := rows.filter(**{key: _key_of(stated, rows.model, key)}).first()) is None:
            raise _deleted(rows.model, stated.entry_id)
        if not Subject.objects.filter(entry=stated.entry_id, record=Subject.name_of(row)).exists():
            raise Altered(f"Journal entry {stated.entry_id} has been taken out of the history of {label(row).lower()}.")
    raise Altered(f"The histories of the {rows.model._meta.verbose_name_plural} are not the journal's.")


def _forged(row: Model) -> Altered:
    return Altered(f"{label(row)} has no journal entry of its own.")


def _deleted(model: type[Model], entry_id: int) -> Altered:
    return Altered(f"The {model._meta.verbose_name} that journal entry {entry_id} records has been deleted.")
