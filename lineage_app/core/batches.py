from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batches(values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """For holding only so many at once. A filter on many ids needs no batches: it has `__among`."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch
