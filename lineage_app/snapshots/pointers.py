"""A pointer as one run names it. The same address can hold other bytes for the next run."""

from collections.abc import Iterable
from typing import NamedTuple

from lineage_app.snapshots.models import Capture
from tieout_engine.digests import digest_of

# The kind of work, keyed by a run's key. Ingestion does it, since that knows the runs.
FETCH_POINTERS = "snapshots.fetch_pointers"


class PointerMention(NamedTuple):
    run_id: str
    is_output: bool
    pointer: str

    @property
    def key(self) -> str:
        return digest_of(*self)


def captures_of(mentions: Iterable[PointerMention]) -> dict[PointerMention, Capture]:
    by_key = {mention.key: mention for mention in mentions}
    return {by_key[each.key]: each for each in Capture.objects.filter(key__among=list(by_key))}
