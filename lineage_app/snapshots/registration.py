"""Records the files that have been put in the store as snapshots. A list and its parts can come in any order."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.database.bulk import insert_rows
from lineage_app.core.errors import Unavailable
from lineage_app.journal import actions as journal
from lineage_app.journal.drafts import Draft
from lineage_app.journal.models import Entry
from lineage_app.snapshots import store
from lineage_app.snapshots.locks import hold_off_expiry, lock_files
from lineage_app.snapshots.models import ExpiredSnapshot, Offer, Part, Snapshot
from tieout_engine.formats.encodings import UNKNOWN, UnclearEncoding, encoding_of
from tieout_engine.formats.parquet import is_parquet
from tieout_engine.formats.part_lists import read_list
from tieout_engine.workbooks.files import check_workbook, is_workbook


class Arrival(NamedTuple):
    name: str
    size: int
    encoding: str = ""
    # The files that it names, if it is a list.
    parts: Sequence[str] = ()
    is_workbook: bool = False


def check_file(path: Path) -> None:
    """Raises BadInput for a list that is not valid, and for a workbook that is protected, damaged or oversized."""
    (check_workbook if is_workbook(path) else read_list)(path)


def arrival_of(name: str, size: int, declared_encoding: str = "") -> Arrival:
    """Reads what is recorded of a file in the store. Raises BadInput as `check_file` does."""
    if is_parquet(path := store.path_of(name)):
        return Arrival(name, size)
    if is_workbook(path):
        check_workbook(path)
        return Arrival(name, size, is_workbook=True)
    if listed := read_list(path):
        return Arrival(name, size, parts=listed.files)
    with path.open("rb") as file, suppress(UnclearEncoding):
        return Arrival(name, size, encoding_of(file, declared_encoding))
    return Arrival(name, size, UNKNOWN)  # a pipeline cannot be asked, and may not be able to send the bytes again


def offer(names: Collection[str]) -> set[str]:
    """Restarts the retention term of those that are known, and returns them. Call it in a transaction."""
    hold_off_expiry()
    # The removal of an expired file either sees the offer, or has removed it by now.
    rows = Snapshot.objects.filter(name__among=names).select_for_update().order_by("name")
    known = set(rows.values_list("name", flat=True))
    offers = [Offer(snapshot_id=name, made_at=timezone.now()) for name in sorted(known)]
    Offer.objects.bulk_create(offers, 1000, update_conflicts=True, unique_fields=["pk"], update_fields=["made_at"])
    return known


def register(arrivals: Sequence[Arrival], *, actor: User | None) -> set[str]:
    """Records the files, and returns the names of those that are new. Call it in a transaction."""
    names = {each.name for each in arrivals}
    lock_files(with_parts := names.union(*(each.parts for each in arrivals)))
    known = offer(names)
    new = {each.name: each for each in arrivals if each.name not in known}
    _journal(list(new.values()), actor)
    # Not only the new ones: a release that knew no lists may have stored one as a file.
    listed = set(Part.objects.filter(list__among=known).values_list("list", flat=True))
    parts = ((each.name, part, True) for each in arrivals if each.name not in listed for part in each.parts)
    insert_rows(Part, ["list_id", "name", "is_awaited"], parts)

    returned = list(ExpiredSnapshot.objects.filter(snapshot__among=known).values_list("pk", flat=True))
    for name in returned:
        if not store.holds(name):
            raise Unavailable(f"The file {name} was removed under retention just as it came again. Try once more.")
        journal.record("snapshot_returned", {"name": name}, actor=actor)  # so its old expiry excuses no later loss
    ExpiredSnapshot.objects.filter(snapshot__among=returned).delete()
    Part.objects.filter(list__among=returned).update(is_awaited=True)
    _complete_lists(with_parts)
    return set(new)


def _journal(new: Sequence[Arrival], actor: User | None) -> None:
    stated = {}
    for each in new:
        facts = {"name": each.name, "size": each.size}
        facts |= {name: value for name in ("encoding", "is_workbook") if (value := getattr(each, name))}
        stated[Draft.of("snapshot", msgspec.json.encode(facts), identity=each.name.encode())] = facts
    entries = dict(
        Entry.objects.filter(pk__among=journal.append(list(stated), actor=actor)).values_list("identity", "pk")
    )
    rows = [Snapshot(**facts, entry_id=entries[draft.identity]) for draft, facts in stated.items()]
    Snapshot.objects.bulk_create(rows, batch_size=1000)


def _complete_lists(names: set[str]) -> None:
    """Ends the wait for those of these files that are stored, and then for each list that has all its parts by that."""
    while names:
        stored = Snapshot.objects.stored().filter(name__among=names).values_list("name", flat=True)
        arrived = Part.objects.filter(name__among=list(stored), is_awaited=True)
        if names := set(arrived.values_list("list", flat=True)):
            arrived.update(is_awaited=False)
