"""Finds the events that only repeat others, as a stream's do for months, so that folding its run can skip them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from lineage_app.graph.builder.folded_runs import ReceivedEvent
from tieout_engine.digests import digest_of

_KEPT = 3


def repeats_among(run: Sequence[ReceivedEvent]) -> set[str]:
    """Returns the identities of the events that the run folds the same without, whatever else arrives.

    Of those that differ only in time, a fold looks at the first, the last, and the first to be received.
    """
    reports = [each for each in run if each.event.type in ("RUNNING", "OTHER")]
    alike = defaultdict(list)
    for each in reports if len(reports) > _KEPT else ():
        alike[digest_of(replace(each.event, time=reports[0].event.time, sequence=None))].append(each)
    repeats: set[str] = set()
    for events in alike.values():
        _, *between = sorted(events, key=lambda each: (each.event.time, each.identity))
        first_received = min(events, key=lambda each: (each.received_at, each.identity))
        repeats.update(each.identity for each in between[:-1] if each is not first_received)
    return repeats
