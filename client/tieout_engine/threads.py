"""Runs work that needs the interpreter only now and then, such as DuckDB's or zlib's, beside work in Python."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

_USUAL_SECONDS, _SHORT_SECONDS = sys.getswitchinterval(), 0.0002


@contextmanager
def second_thread() -> Iterator[ThreadPoolExecutor]:
    """Gives a thread that does what is submitted in order, and waits for it at the end of the block.

    After each call into C, it has to wait for the interpreter. At Python's usual 5 ms, it would do little else.
    """
    sys.setswitchinterval(_SHORT_SECONDS)
    try:
        with ThreadPoolExecutor(1) as pool:
            yield pool
    finally:
        sys.setswitchinterval(_USUAL_SECONDS)
