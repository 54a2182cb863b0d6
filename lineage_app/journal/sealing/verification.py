"""Checks every entry against its leaf, and the leaves against every checkpoint, in one pass."""

import heapq
import zlib
from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from lineage_app.core.database.cursors import stream_rows
from lineage_app.core.errors import WrongState
from lineage_app.journal.models import Entry, Expired, Unsealed
from lineage_app.journal.sealing import envelopes, external_checkpoints
from lineage_app.journal.sealing.keys import Keys, load_keys
from lineage_app.journal.sealing.models import Checkpoint, Node, Seal
from lineage_app.journal.sealing.tree import LOWEST_KEPT, node_key, sealed_size
from tieout_client.proofs import merkle, notes

LEAVES_AT_ONCE = 10_000


class Altered(Exception):
    """Raised for something that is not as it was written. Its message names it."""


class Head(NamedTuple):
    size: int
    root: bytes
    place: str


class CheckedLeaf(NamedTuple):
    leaf_index: int
    entry: int
    leaf: bytes
    fault: str
    has_payload: bool


def check_journal() -> int:
    """Verifies what is sealed by now, and returns how many entries that is. Raises Altered at the first fault."""
    while True:
        keys = _keys()
        try:
            return _check_against(keys)
        except Altered:
            if _keys() == keys:  # or else a key that was made meanwhile may have signed a checkpoint
                raise


def _keys() -> Keys:
    try:
        return load_keys()
    except WrongState as problem:
        raise Altered(str(problem)) from problem


def _check_against(keys: Keys) -> int:
    # In the order opposite to that of writing, so that each is covered by the next.
    last = Checkpoint.objects.order_by("size").values_list("size", flat=True).last() or 0
    kept = sorted(
        _head(note, keys, f"The checkpoint {name}, kept outside,")
        for name, note in external_checkpoints.read_all(keys.name)
    )
    size = sealed_size()
    if last and last >= keys.first_size and (not kept or kept[-1].size < last):
        raise Altered(
            f"The checkpoint of {last:,} entries is not kept outside the database. Look at TIEOUT_CHECKPOINTS."
        )
    heads, frontier = heapq.merge(kept, _stored_heads(keys, last)), merkle.Frontier()
    head, agreed = next(heads, None), 0
    for _ in _append_checked_leaves(frontier, size):
        while head and head.size == frontier.size:
            if head.root != frontier.root:
                raise Altered(
                    f"{head.place} disagrees: the journal was rewritten from leaf {agreed:,} to {head.size - 1:,}."
                )
            agreed, head = head.size, next(heads, None)
    if head:
        raise Altered(f"{head.place} covers {head.size:,} entries, and the journal has {size:,}. Its end was cut off.")
    if stray := Entry.objects.filter(seal=None, unsealed=None).values_list("pk", flat=True).first():
        raise Altered(f"Journal entry {stray} is not sealed, and is not waiting to be.")
    gone = Unsealed.objects.filter(~Exists(Entry.objects.filter(pk=OuterRef("pk"))))
    if lost := gone.values_list("pk", flat=True).first():
        raise Altered(f"Journal entry {lost} was deleted while it waited to be sealed.")
    return size


def _head(note: str, keys: Keys, place: str) -> Head:
    try:
        checkpoint, key = notes.open_checkpoint(note, keys.public_keys)
    except notes.BadNote as problem:
        raise Altered(f"{place} {problem}.") from None
    if not keys.may_have_signed(key, checkpoint.size):
        raise Altered(f"{place} was signed with a key that had been retired.")
    return Head(checkpoint.size, checkpoint.root, place)


def _stored_heads(keys: Keys, last: int) -> Iterator[Head]:
    after = keys.first_size - 1
    while some := list(Checkpoint.objects.filter(size__gt=after, size__lte=last).order_by("size")[:1000]):
        for each in some:
            head = _head(each.note, keys, f"The checkpoint of {each.size:,} entries")
            if head.size != each.size:
                raise Altered(f"{head.place} is that of {head.size:,}.")
            yield head
        after = some[-1].size


def _append_checked_leaves(frontier: merkle.Frontier, size: int) -> Iterator[None]:
    """Checks each entry and appends its leaf to the frontier. It yields at every size, from 0."""
    yield None
    for start in range(0, size, LEAVES_AT_ONCE):
        end = min(start + LEAVES_AT_ONCE, size)
        stored = Node.objects.filter(pk__gte=node_key(0, start), pk__lt=node_key(0, end))
        nodes = {key: bytes(node) for key, node in stored.values_list("key", "hash")}
        without_payload = []
        for index, entry, leaf, fault, has_payload in _check_leaves(start, end):
            if index != frontier.size:
                break
            if fault:
                raise Altered(fault)
            if not has_payload:
                without_payload.append(entry)
            for level, number, node in frontier.append(leaf, LOWEST_KEPT):
                if nodes.get(node_key(level, number)) != node:
                    raise Altered(f"The tree's node over leaves {number << level:,} to {index:,} is not theirs.")
            yield None
        if frontier.size != end:
            gone = Seal.objects.filter(index=frontier.size).values_list("entry_id", flat=True).first()
            what = f"Journal entry {gone}" if gone else "The entry"
            raise Altered(f"{what}, at leaf {frontier.size:,}, has been deleted.")
        expired = Expired.objects.filter(pk__in=without_payload).values_list("pk", flat=True)
        if lost := set(without_payload).difference(expired):
            raise Altered(f"The payload of journal entry {min(lost)} has been deleted, and no expiry names it.")


def _check_leaves(start: int, end: int) -> list[CheckedLeaf]:
    columns = ("index", "leaf", "entry__payload__compressed", *envelopes.fields_of("entry"))
    seals = Seal.objects.filter(index__gte=start, index__lt=end).order_by("index").values_list(*columns)
    checked = []
    for index, leaf, compressed, *row in stream_rows(seals):
        fault = ""
        if merkle.leaf_hash(envelopes.envelope(row)) != (leaf := bytes(leaf)):
            fault = f"Journal entry {row[0]}, at leaf {index:,}, is not the one that was sealed there."
        elif compressed is not None and not _is_intact(compressed, row[5]):
            fault = f"The payload of journal entry {row[0]} has been changed."
        checked.append(CheckedLeaf(index, row[0], leaf, fault, compressed is not None))
    return checked


def _is_intact(compressed: bytes, payload_sha256: str) -> bool:
    try:
        return sha256(zlib.decompress(compressed)).hexdigest() == payload_sha256
    except zlib.error:
        return False
