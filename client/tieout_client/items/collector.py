"""Keeps one execution's records in memory."""

from collections import Counter
from threading import Lock

from tieout_client.items.records import Record


class Collector:
    def __init__(self) -> None:
        self._lock = Lock()
        self._records: list[Record] = []
        self._by_id: dict[str, list[Record]] = {}

    def __call__(self, record: Record) -> None:
        with self._lock:
            self._records.append(record)
            self._by_id.setdefault(record.correlation_id, []).append(record)

    def records(self) -> list[Record]:
        with self._lock:
            return list(self._records)

    def history(self, correlation_id: str, origin: str | None = None) -> list[Record]:
        """Returns an item's records in order. `origin` tells apart items of different nodes with the same id."""
        with self._lock:
            return [record for record in self._by_id.get(correlation_id, ()) if origin in (None, record.origin)]

    def unresolved(self) -> list[str]:
        # Counted, so that where a key repeats, one item's end cannot stand for the other's.
        unended: Counter[tuple[str, str]] = Counter()
        for record in self.records():
            if record.is_terminal:
                unended[record.origin, record.correlation_id] -= 1
            elif record.node_id == record.origin:
                unended[record.origin, record.correlation_id] += 1
        return list(dict.fromkeys(correlation_id for (_, correlation_id), count in unended.items() if count > 0))

    def ancestry(self, correlation_id: str, origin: str | None = None) -> list[tuple[str, str]]:
        """Returns the origin and id of every recorded ancestor, nearest first."""
        found: dict[tuple[str, str], None] = {}
        records = self.history(correlation_id, origin)
        for record in records:  # grows as parents are found
            for parent in zip(record.contributor_origins, record.contributor_correlation_ids, strict=True):
                if parent not in found:
                    found[parent] = None
                    records.extend(self.history(parent[1], parent[0]))
        return list(found)
