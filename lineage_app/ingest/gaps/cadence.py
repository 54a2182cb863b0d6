"""How often a job runs: as its `cadence` tag says, or else as it has so far."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from lineage_app.formats.events import Tag

CADENCE_TAG = "cadence"
# The longest wait between two runs.
CADENCES = {
    "hourly": timedelta(hours=1),
    "daily": timedelta(days=1),
    "weekdays": timedelta(days=3),
    "weekly": timedelta(days=7),
    "monthly": timedelta(days=31),
    "quarterly": timedelta(days=92),
}
RUNS_LOOKED_AT, RUNS_NEEDED = 12, 5


def due_by(starts: Sequence[datetime], tags: Iterable[Tag]) -> datetime | None:
    """Returns when the next run is overdue, given the last starts, latest first, or None if there is no telling."""
    stated = next((tag.value.strip().lower() for tag in tags if tag.key == CADENCE_TAG), None)
    waits = [later - earlier for later, earlier in pairwise(starts)]
    if stated is not None:
        wait = CADENCES.get(stated)  # any other word says that it has none
    else:
        # The longest, so that a weekend is no surprise. Runs minutes apart are a burst of reruns, not a cadence.
        wait = max(waits) if len(starts) >= RUNS_NEEDED and max(waits) >= CADENCES["hourly"] / 2 else None
    if wait is None or not starts:
        return None
    try:
        return starts[0] + wait + min(wait / 2, timedelta(days=7))
    except OverflowError:
        return None
