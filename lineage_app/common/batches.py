from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batches(values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """The default size keeps an `IN` list under SQLite's limit on parameters."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch
