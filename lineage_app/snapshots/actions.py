"""Stores snapshots, and manages the roots under which pointers are fetched."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

import msgspec
from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.addresses import Address, read_address
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.hooks import flow
from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.journal import actions as journal
from lineage_app.journal.drafts import Draft
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Capture, Miss, Root, Snapshot
from lineage_app.snapshots.parts import lists_above
from lineage_app.snapshots.pointer_targets import real_path
from lineage_app.snapshots.queries import PointerMention, snapshot_statuses
from lineage_app.snapshots.registration import arrival_of, check_file, offer, register
from tieout_engine.errors import BadInput
from tieout_engine.formats.encodings import codec_named
from tieout_engine.formats.part_lists import Part, Tree, build_tree
from tieout_engine.formats.pointers import split_version
from tieout_engine.names import Field

# The kind of work, keyed by a run's key. Ingestion does it, since that knows the runs.
FETCH_POINTERS = "snapshots.fetch_pointers"
_PARTITION_VALUE = re.compile(r"(?<==)[^/“”]+(?=/)")


def store_snapshot(
    name: str,
    pieces: Iterable[bytes],
    *,
    encoding: str = "",
    ability: Ability = Ability.SEND_LINEAGE,
    check: Callable[[Path], None] = check_file,
    actor: User,
) -> bool:
    """Stores a snapshot, and returns whether it is new. Sending one again repairs a damaged copy.

    A CSV's encoding is detected unless it is given, and the first choice stands, so that its text never changes.
    """
    actor.require(ability)
    name = snapshot_name(name, field="snapshot")
    encoding = encoding and codec_named(encoding)
    was_intact = touch_snapshot(name) and store.is_intact(name)
    arrival = arrival_of(name, store.save(name, pieces, check=check), encoding)
    with transaction.atomic():
        is_new = bool(register([arrival], actor=actor))
        if not was_intact:
            flow.snapshot_stored(lists_above([name]))
    return is_new


def store_list(parts: Iterable[Part], columns: Iterable[Field] = (), *, added: Mapping[str, int] | None = None) -> str:
    """Stores a list of parts that Tieout has made itself, and returns its name. It writes nothing that is there.

    `added` has the size of each file that was put in the store for it. Other parts are snapshots already, or will be.
    """
    store_trees([tree := build_tree(parts, columns)], added=added)
    return tree.name


def store_trees(
    trees: Iterable[Tree], *, added: Mapping[str, int] | None = None, unnamed: Collection[str] = ()
) -> None:
    """Does what `store_list` does for several lists at once. No run names the `unnamed`, so none waits for them."""
    lists, sizes = {name: content for tree in trees for name, content in tree.lists.items()}, dict(added or {})
    statuses = snapshot_statuses(lists)
    for name, content in lists.items():
        if name not in statuses or statuses[name].has_expired or not store.is_intact(name):
            sizes[name] = store.save(name, [content])
    record_files(sizes, unnamed)


def record_files(sizes: Mapping[str, int], unnamed: Collection[str] = ()) -> None:
    """Records as snapshots the files that Tieout has put in the store itself, given the size of each."""
    if arrivals := [arrival_of(name, size) for name, size in sizes.items()]:
        with transaction.atomic():
            new = register(arrivals, actor=None)
            flow.snapshot_stored(lists_above(sizes) - new.intersection(unnamed))


def snapshot_name(given: str, *, field: str) -> str:
    if not SNAPSHOT_NAME.fullmatch(given.lower()):
        raise BadInput("A snapshot's name is sha256: and the 64 hex digits of its hash.", field=field)
    return given.lower()


def touch_snapshot(name: str) -> bool:
    """Returns whether a snapshot is stored, and restarts its retention term, since a run is about to name it."""
    known = Snapshot.objects.filter(name=name)
    if not known.exists():
        return False
    with transaction.atomic():
        offer([name])
        return known.filter(expired=None).exists()


def record_capture(mention: PointerMention, name: str, size: int) -> None:
    """Records the snapshot that a pointer held. Tieout fetched it itself, so there is no actor."""
    arrival, facts = arrival_of(name, size), msgspec.json.encode(mention._asdict() | {"snapshot": name})
    with transaction.atomic():
        register([arrival], actor=None)
        for entry_id in journal.append([Draft.of("capture", facts, identity=mention.key.encode())], actor=None):
            Capture.objects.create(key=mention.key, **mention._asdict(), snapshot_id=name, entry_id=entry_id)
        flow.snapshot_stored(lists_above([name]))


def record_miss(mention: PointerMention, run_key: str, reason: str) -> None:
    """Records why a pointer was not fetched. Every role reads that, so a path's partition values are left out."""
    reason = _PARTITION_VALUE.sub("…", reason)
    Miss.objects.update_or_create(key=mention.key, defaults=mention._asdict() | {"run_key": run_key, "reason": reason})


@transaction.atomic
def allow_root(address: str, *, actor: User) -> Root:
    actor.require(Ability.MANAGE_ROOTS)
    root = read_address(address.strip())
    if root.version_id:
        raise BadInput("A root is a folder, and has no version.", field="address")
    if root.scheme == "file" and store.overlaps_home(real_path(root)):
        raise BadInput("A root cannot hold Tieout's own folder, or lie inside it.", field="address")
    added, is_new = Root.objects.get_or_create(address=str(root), defaults={"added_by": actor})
    if not is_new:
        raise WrongState("That root is already allowed.", field="address")
    journal.record("root_allowed", {"address": added.address}, actor=actor)
    _retry([miss for miss in Miss.objects.iterator() if _is_under(miss.pointer, root)])
    return added


@transaction.atomic
def remove_root(root: Root, *, actor: User) -> None:
    """Stops following pointers under a root. What was fetched from it stays in the store."""
    actor.require(Ability.MANAGE_ROOTS)
    journal.record("root_removed", {"address": root.address}, actor=actor)
    root.delete()


@transaction.atomic
def retry_pointers(*, actor: User) -> int:
    """Queues every missed pointer to be fetched again, and returns how many there are."""
    if not actor.can(Ability.MANAGE_ROOTS):
        actor.require(Ability.SEND_LINEAGE)
    if misses := list(Miss.objects.all()):
        journal.record("pointers_retried", {"count": len(misses)}, actor=actor)
        _retry(misses)
    return len(misses)


def _retry(misses: list[Miss]) -> None:
    Miss.objects.filter(key__among=[miss.key for miss in misses]).delete()
    request_work(FETCH_POINTERS, [miss.run_key for miss in misses])


def _is_under(pointer: str, root: Address) -> bool:
    try:
        return read_address(split_version(pointer)[0]).is_under(root)
    except BadInput:
        return False
