"""2,000 tables of 40 columns: a source level and 12 derived ones. Each job reads 3 tables of the level above."""

import random
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import msgspec

LEVELS, WIDTH, COLUMNS = 12, 154, 40
JOBS = range(WIDTH, WIDTH * (LEVELS + 1))  # each is named for the table that it writes
NAMESPACE = "bank://dw"
FIRST_DAY = datetime(2025, 1, 1, tzinfo=UTC)
Column = tuple[int, int]


class Workload:
    def __init__(self, edges: int, prefix: str = "t", revision: int = 0) -> None:
        self.prefix, chance = prefix, random.Random(edges + revision)
        whole, fraction = divmod(edges / len(JOBS) / COLUMNS, 1)
        self.inputs: dict[Column, list[Column]] = {}
        self._reads, self._templates = {}, {}
        for table in JOBS:
            above = table // WIDTH * WIDTH - WIDTH
            self._reads[table] = chance.sample(range(above, above + WIDTH), 3)
            offered = [(read, column) for read in self._reads[table] for column in range(COLUMNS)]
            for column in range(COLUMNS):
                self.inputs[table, column] = chance.sample(offered, int(whole) + (chance.random() < fraction))
            self._templates[table] = self._template(table)

    @property
    def edge_count(self) -> int:
        return sum(map(len, self.inputs.values()))

    def name(self, column: Column) -> list[str]:
        return [NAMESPACE, f"{self.prefix}{column[0]}", f"c{column[1]}"]

    def events(self, first_day: int, days: int) -> Iterator[bytes]:
        """A whole run in each event, and one run of each job a day."""
        for day in range(first_day, first_day + days):
            for table in JOBS:
                moment = FIRST_DAY + timedelta(days=day, seconds=table)
                unique = random.Random(f"{self.prefix} {day} {table}").getrandbits(62)
                run_id = uuid.UUID(int=int(moment.timestamp() * 1000) << 80 | 7 << 76 | 2 << 62 | unique)  # version 7
                yield self._templates[table] % (moment.isoformat().encode(), str(run_id).encode())

    def edges_behind(self, start: Column) -> set[tuple[Column, Column]]:
        """What a trace has to find."""
        edges, frontier = set(), {start}
        while level := {(source, target) for target in frontier for source in self.inputs.get(target, ())}:
            edges |= level
            frontier = {source for source, _ in level}
        return edges

    def _template(self, table: int) -> bytes:
        def dataset(number: int) -> dict[str, object]:
            return {"namespace": NAMESPACE, "name": f"{self.prefix}{number}"}

        fields = {
            f"c{column}": {"inputFields": [dataset(t) | {"field": f"c{c}"} for t, c in self.inputs[table, column]]}
            for column in range(COLUMNS)
        }
        return msgspec.json.encode(
            {
                "eventType": "COMPLETE",
                "eventTime": "%b",
                "run": {"runId": "%b"},
                "job": {"namespace": "bank://jobs", "name": f"make_{self.prefix}{table}"},
                "inputs": list(map(dataset, self._reads[table])),
                "outputs": [dataset(table) | {"facets": {"columnLineage": {"fields": fields}}}],
            }
        )
