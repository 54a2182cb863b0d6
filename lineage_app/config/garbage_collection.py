"""Tunes Python's garbage collector for a quick start, for large batches, and for a process that runs for months."""

import gc
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tieout_engine import memory

CHECK_SECONDS = 0.5
# Of Python's allocator for small objects: about 35 MB.
SLACK_BLOCKS = 400_000
# Of one core. Collecting takes long while much is in use, and then frees little.
MAX_SHARE_OF_TIME = 0.05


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
    """Collects garbage by the memory that the process has gained, and seldom by Python's count of objects.

    Python's own pace would take a third of a batch's time, which makes many objects and no cycles. But at this one,
    what outlives two young collections, as a filing's lines and syntax trees do, would wait for six million more.
    """
    gc.freeze()
    gc.set_threshold(50_000)
    threading.Thread(target=GrowthCollector().run, name="tieout-collector", daemon=True).start()


class GrowthCollector:
    """Gives unused memory back each time that the process has gained so many small objects, or so many bytes.

    Bytes alone would not do. Python keeps an arena while one object in it lives, so garbage would first refill all that
    the last garbage took, and each round would add to that.
    """

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._blocks, self._resident = sys.getallocatedblocks(), memory.resident()

    def check(self) -> None:
        blocks, resident = sys.getallocatedblocks(), memory.resident()
        self._blocks, self._resident = min(self._blocks, blocks), min(self._resident, resident)
        if blocks > self._blocks + SLACK_BLOCKS or resident > self._resident + memory.SLACK:
            memory.release()
            self._reset()

    def run(self) -> None:
        while True:
            started = time.thread_time()
            with suppress(OSError):  # the process is out of file descriptors
                self.check()
            time.sleep(max(CHECK_SECONDS, (time.thread_time() - started) / MAX_SHARE_OF_TIME))
