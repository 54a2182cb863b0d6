"""Tunes Python's garbage collector for a quick start and for large batches."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def pause_gc() -> Iterator[None]:
    """Turns the collector off for the block, and exempts all that exists by its end. Use it while loading code."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def relax_gc() -> None:
    """Makes collections rare. They would take a third of a batch's time, which makes many objects and no cycles."""
    gc.freeze()
    gc.set_threshold(50_000)
