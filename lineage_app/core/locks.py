"""Takes a thread lock with a time limit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def try_lock(lock: "threading.Semaphore | threading.Lock", seconds: float) -> Iterator[bool]:
    """Holds the lock for the block, or gives False if it was not free within that time."""
    is_taken = lock.acquire(timeout=max(seconds, 0))
    try:
        yield is_taken
    finally:
        if is_taken:
            lock.release()
