"""Implements the Merkle tree of RFC 6962, section 2.1. Leaves count from 0, and a range of them is [start, end)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple

RootOf = Callable[[int, int], bytes]


class Subtree(NamedTuple):
    """Holds the hash of the `number`th run of 2**level leaves."""

    level: int
    number: int
    hash: bytes


def leaf_hash(content: bytes) -> bytes:
    return sha256(b"\x00" + content).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def whole_subtrees(start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yields the level and number of each perfect subtree of a range, largest first. The range is a tree's node."""
    while start < end:
        level = (end - start).bit_length() - 1
        yield level, start >> level
        start += 1 << level


def root_of_subtrees(hashes: Sequence[bytes]) -> bytes:
    root = hashes[-1] if hashes else sha256().digest()
    for left in reversed(hashes[:-1]):
        root = node_hash(left, root)
    return root


class Frontier:
    """Holds all that is needed to add to a tree: the hashes of its `whole_subtrees`."""

    def __init__(self, size: int = 0, hashes: Iterable[bytes] = ()) -> None:
        self.size, self._hashes = size, list(hashes)

    @property
    def root(self) -> bytes:
        return root_of_subtrees(self._hashes)

    def append(self, leaf: bytes, from_level: int = 1) -> list[Subtree]:
        """Adds a leaf, and returns the subtrees that it completes, from that level up."""
        node, number, level, completed = leaf, self.size, 0, []
        while number & 1:
            node, number, level = node_hash(self._hashes.pop(), node), number >> 1, level + 1
            if level >= from_level:
                completed.append(Subtree(level, number, node))
        self._hashes.append(node)
        self.size += 1
        return completed


def inclusion_proof(index: int, size: int, root_of: RootOf) -> list[bytes]:
    return [root_of(start, end) for start, end in _siblings(index, size)]


def is_included(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    siblings = _siblings(index, size) if 0 <= index < size else None
    if siblings is None or len(siblings) != len(proof):
        return False
    for (start, _), sibling in zip(siblings, proof, strict=True):
        leaf = node_hash(leaf, sibling) if start > index else node_hash(sibling, leaf)
    return leaf == root


def consistency_proof(old_size: int, size: int, root_of: RootOf) -> list[bytes]:
    last, siblings = _around_the_old_end(old_size, size)
    return [root_of(*each) for each in ([last] if last[0] else []) + siblings]


def is_consistent(old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    """Returns whether the larger tree starts with all the leaves of the smaller."""
    if not 0 < old_size <= size:
        return False
    last, siblings = _around_the_old_end(old_size, size)
    hashes = list(proof) if last[0] else [old_root, *proof]
    if len(hashes) != len(siblings) + 1:
        return False
    old = new = hashes[0]
    for (start, _), sibling in zip(siblings, hashes[1:], strict=True):
        if start >= old_size:
            new = node_hash(new, sibling)
        else:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
    return (old, new) == (old_root, root)


def _siblings(index: int, size: int) -> list[tuple[int, int]]:
    """Returns the range of each sibling on the path from a leaf up to the root."""
    return _descend(index, size, lambda start, end: end - start == 1)[1]


def _around_the_old_end(old_size: int, size: int) -> tuple[tuple[int, int], list[tuple[int, int]]]:
    return _descend(old_size - 1, size, lambda start, end: end == old_size)


def _descend(
    index: int, size: int, is_reached: Callable[[int, int], bool]
) -> tuple[tuple[int, int], list[tuple[int, int]]]:
    """Returns the first node on the way to a leaf that `is_reached`, and its siblings from there upward."""
    start, end, siblings = 0, size, []
    while not is_reached(start, end):
        middle = start + (1 << (end - start - 1).bit_length() - 1)
        siblings.append((middle, end) if index < middle else (start, middle))
        start, end = (start, middle) if index < middle else (middle, end)
    return (start, end), siblings[::-1]
