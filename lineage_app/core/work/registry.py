"""The kinds of background work: which function does each, and which signatures have to wait for it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work

Handler = Callable[[Work, HeldLease], None]
TRIES = 5


class Blocks(Enum):
    """Which filings cannot be signed while a piece of work is pending, since it may change a proof or a finding."""

    NOTHING = auto()
    FILING = auto()  # the one whose id is the work's key
    FILINGS_ON_RUN = auto()  # those that rest on the run whose id is the key
    FILINGS_ON_PIPELINE = auto()  # those that rest on the run of the pipeline whose id is the key
    FILINGS_ON_DATASET = auto()  # those that rest on the dataset whose id is the key
    WATCHERS = auto()  # those that watch a dataset or a snapshot that `subjects_in` finds in the work's detail
    OUTDATED_FILINGS = auto()  # those that an earlier engine proved
    EVERY_FILING = auto()


@dataclass(frozen=True)
class WorkKind:
    handler: Handler
    blocks: Blocks
    subjects_in: Callable[[Any], Iterable[str]] = list
    # Nobody is waiting on such work, so it goes last. For a while it also lets other work finish first.
    is_low_priority: bool = False
    # Notices have a thread of their own.
    is_notice: bool = False
    # The work stops once it has failed this often, not counting outages of the database or the store.
    tries: int = TRIES


KINDS: dict[str, WorkKind] = {}
SWEEPERS: list[Callable[[], None]] = []


def handles(kind: str, *, blocks: Blocks, **options: Any) -> Callable[[Handler], Handler]:
    """Registers the function that does this kind of work. It must be safe to run twice. `WorkKind` has the options."""

    def register(handler: Handler) -> Handler:
        KINDS[kind] = WorkKind(handler, blocks, **options)
        return handler

    return register


def sweeps(sweeper: Callable[[], None]) -> Callable[[], None]:
    """Registers a function that requests recurring work once it falls due. Until then that work is not pending."""
    SWEEPERS.append(sweeper)
    return sweeper


def kinds_that_block(blocks: Blocks) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.blocks is blocks]
