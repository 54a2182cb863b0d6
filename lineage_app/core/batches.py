"""Splits and groups iterables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K")


def batches(values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """Yields the values in lists of at most `size`. A filter on many ids needs none of this: it has `__among`."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def grouped(items: Iterable[T], key: Callable[[T], K]) -> defaultdict[K, list[T]]:
    """Returns the items by their key, each list in the order given. A key that none has gives an empty list."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
