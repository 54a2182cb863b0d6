import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def pause_gc() -> Iterator[None]:
    """For loading code, which is never garbage. The collector looks at it neither now, nor later, nor at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def relax_gc() -> None:
    """Makes collections rare. A batch makes millions of objects and no cycles, and would spend a third of its time."""
    gc.freeze()
    gc.set_threshold(50_000)
