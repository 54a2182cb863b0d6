"""A producer, a consumer and a report, each with batches of its own."""

import random
from datetime import timedelta
from decimal import Decimal

from tests.support import tables
from tests.support.events import event

COLUMNS = "id INTEGER, amount DECIMAL(18,2)"
ROWS = [(n, Decimal(137 * n % 900 + 1) / 4) for n in range(1, 13)]
TOTAL = "SELECT sum(amount) AS value FROM entries"
TAGS = {
    "postings": {"row_key": "id", "amount": "amount", "system_of_record": True},
    "topic": {"row_key": "id", "append_only": True},
    "entries": {"row_key": "id", "append_only": True},
}


def total(rows):
    return sum(amount for _, amount, *_ in rows)


def cut_at_random(rows, chance: random.Random):
    """Returns the rows in batches, of which some may be empty."""
    cuts = sorted(chance.choices(range(len(rows) + 1), k=chance.randrange(5)))
    return [rows[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(rows)], strict=True)]


class Stream:
    """postings → topic → entries → report, through the API. Events wait until `report` or `flush`."""

    def __init__(self, bank, suffix="parquet", **tags):
        self.suffix = suffix
        self.bank, self.tags, self.events, self.run_ids = bank, TAGS | tags, [], []

    def table(self, name, rows, columns=COLUMNS, suffix=None):
        return self.bank.upload(
            tables.from_rows(self.bank.folder, name, columns, rows, suffix=suffix or self.suffix, tags=self.tags[name])
        )

    def run(self, job, read, written, *, outcome="COMPLETE", **options):
        """A table can be given as the mention that the event should make of it."""
        inputs, outputs = ([] if t is None else [t if isinstance(t, dict) else t.mention()] for t in (read, written))
        self.run_ids.append(run_id := f"{job}-{len(self.run_ids) + 1}")
        start = self.bank.clock = self.bank.clock + timedelta(seconds=10)
        self.events += [
            event("START", job, run_id, start, inputs=inputs, **options),
            event(outcome, job, run_id, start + timedelta(seconds=5), outputs=outputs, **options),
        ]
        return run_id

    def send(self, *batches, job="send", **options):
        return [self.run(job, self.table("postings", rows), self.table("topic", rows), **options) for rows in batches]

    def consume(self, *batches, stores=None, job="consume", **options):
        stored = ((rows, rows if stores is None else stores) for rows in batches)
        return [self.run(job, self.table("topic", a), self.table("entries", b), **options) for a, b in stored]

    def flush(self):
        self.bank.send(*self.events)
        self.events = []

    def report(self, rows, columns=COLUMNS, sql=TOTAL, **heading):
        """Reads the whole table, which has these rows, and files its total."""
        self.flush()
        self.bank.sql("report", sql, self.table("entries", rows, columns, "parquet"))
        return self.bank.file(total(rows), **heading)
