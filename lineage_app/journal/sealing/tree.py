"""Reads the stored Merkle tree, at any size that it has had."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.db.models import Max

from lineage_app.core.batches import batches
from lineage_app.core.errors import WrongState
from lineage_app.journal.sealing import envelopes
from lineage_app.journal.sealing.models import Node, Seal
from tieout_client.proofs import merkle

# Lower nodes are worked out from their 64 leaves, which keeps the table a thirty-second of the journal.
LOWEST_KEPT = 6


class Included(NamedTuple):
    entry: int
    envelope: str
    leaf_index: int
    proof: list[bytes]


def node_key(level: int, number: int) -> int:
    """Returns a node's primary key, which sorts nodes in the order in which the growing tree completes them."""
    return (((number + 1) << level) << 6) + level


def sealed_size() -> int:
    last: int | None = Seal.objects.aggregate(last=Max("index"))["last"]
    return 0 if last is None else last + 1


class Tree:
    def __init__(self) -> None:
        self._known: dict[tuple[int, int], bytes] = {}

    def frontier(self, size: int) -> merkle.Frontier:
        return merkle.Frontier(size, [self._subtree(*each) for each in merkle.whole_subtrees(0, size)])

    def root_of(self, start: int, end: int) -> bytes:
        return merkle.root_of_subtrees([self._subtree(*each) for each in merkle.whole_subtrees(start, end)])

    def inclusions(self, entry_ids: Iterable[int], size: int) -> Iterator[Included]:
        """Yields the inclusion proof of each of these entries that is among the first `size` leaves."""
        for ids in batches(sorted(entry_ids), 1000):
            seals = Seal.objects.filter(entry__in=ids, index__lt=size).order_by("entry")
            for index, *row in seals.values_list("index", *envelopes.fields_of("entry")):
                proof = merkle.inclusion_proof(index, size, self.root_of)
                yield Included(row[0], envelopes.envelope(row).decode(), index, proof)
            self._known.clear()

    def _subtree(self, level: int, number: int) -> bytes:
        if (level, number) not in self._known:
            if level < LOWEST_KEPT:
                self._read_leaves((number << level) >> LOWEST_KEPT << LOWEST_KEPT)
            elif node := Node.objects.filter(pk=node_key(level, number)).first():
                self._known[level, number] = bytes(node.hash)
        if (level, number) not in self._known:
            raise WrongState("Part of the journal's tree is missing. Run `tieout verify`.")
        return self._known[level, number]

    def _read_leaves(self, start: int) -> None:
        seals = Seal.objects.filter(index__gte=start, index__lt=start + (1 << LOWEST_KEPT)).order_by("index")
        frontier = merkle.Frontier()
        for index, leaf in seals.values_list("index", "leaf"):
            if index != start + frontier.size:
                return
            self._known[0, index] = bytes(leaf)
            for level, number, node in frontier.append(bytes(leaf)):
                self._known[level, (start >> level) + number] = node
