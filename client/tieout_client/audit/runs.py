"""The successful runs in scope that had no approval when they ran, or lost it, even if they were ratified later."""

from collections.abc import Callable
from datetime import datetime

from tieout_client.audit.entries import Days, Entry, in_words, moment, table
from tieout_client.workbooks import Sheet


class Runs:
    def __init__(self, days: Days) -> None:
        self._days = days
        self._latest: dict[str, Entry] = {}

    def add(self, entry: Entry) -> None:
        # Either time counts, so that a pipeline's wrong clock hides nothing.
        if any(self._days.has(datetime.fromisoformat(entry.facts[name])) for name in ("ran_at", "received_at")):
            self._latest[entry.facts["run"]] = entry

    def sheets(self) -> list[Sheet]:
        runs = sorted(self._latest.values(), key=lambda entry: datetime.fromisoformat(entry.facts["ran_at"]))
        return [table("Unapproved runs", runs, _COLUMNS)]


def _fact(name: str) -> Callable[[Entry], object]:
    return lambda entry: entry.facts[name]


_COLUMNS: dict[str, Callable[[Entry], object]] = {
    "Run": _fact("run"),
    "Job": _fact("job"),
    "Version": _fact("version"),
    "Fingerprint": _fact("fingerprint"),
    "Ran": lambda entry: moment(entry.facts["ran_at"]),
    "Ratified by": _fact("ratified_by"),
    "Ratified": lambda entry: moment(entry.facts["ratified_at"]),
    "Namespace": _fact("namespace"),
    "Proposal": _fact("proposal"),
    "State": lambda entry: in_words(entry.facts["state"]),
    "Why": _fact("why"),
    "Entry": lambda entry: entry.number,
}
