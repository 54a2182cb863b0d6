"""The demo bank's jobs that are code: the ledger service, its Kafka consumer, and a check that keeps item records."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from operator import itemgetter

from reviews.demo.books import Row
from tieout_client.items import Options, Pipeline, Record, Report

RENAMES = {"posting_id": "entry_id", "posted_at": "booked_at"}
MESSAGES_A_POLL = 500
_EVERY_ITEM = replace(Options.complete(), redact_data=True, emit_intermediate_node_records=False)

# The rows that a run read, and those that it wrote.
Batch = tuple[list[Row], list[Row]]


@dataclass
class Execution:
    rows: list[Row]
    records: list[Record]
    report: Report


class UnknownStatus(ValueError):
    pass


def as_messages(postings: Iterable[Row]) -> list[str]:
    """Returns the topic's content once the ledger service has sent these postings."""
    entries = ({RENAMES.get(name, name): value for name, value in posting.items()} for posting in postings)
    return [json.dumps({**entry, "offset": offset}, default=str) for offset, entry in enumerate(entries)]


def send(postings: Sequence[Row], topic: Sequence[str], close: datetime) -> Iterator[Batch]:
    """Yields the ledger service's batches. It ends one with each month, and at the close."""
    sent = zip(postings, topic, strict=True)
    for _, pairs in groupby(sent, lambda pair: (pair[0]["posted_at"].month, pair[0]["posted_at"] > close)):
        read, messages = zip(*pairs, strict=True)
        yield list(read), list(map(json.loads, messages))


def consume(topic: Sequence[str]) -> Iterator[Batch]:
    """Yields the consumer's batches, which have nothing to do with those that were sent."""
    for start in range(0, len(topic), MESSAGES_A_POLL):
        messages = list(map(json.loads, topic[start : start + MESSAGES_A_POLL]))
        yield messages, [{name: value for name, value in each.items() if name != "offset"} for each in messages]


def validate(entries: Iterable[Row], run_id: str) -> Execution:
    rows, records, dead_letters = list[Row](), list[Record](), list[Row]()
    flow = Pipeline("Entry check", items=_EVERY_ITEM, item_sinks=[records.append], report_sinks=[], run_id=run_id)
    (
        flow.source("read", entries, key=itemgetter("entry_id"), dataset="landing.entries")
        .map("validate", _validated, dead_letter=lambda entry, error: dead_letters.append(entry))
        .sink("load", rows.append, dataset="raw.entries")
    )
    return Execution(rows, records, flow.run())


def _validated(entry: Row) -> Row:
    if entry["status"] not in ("posted", "reversed"):
        raise UnknownStatus(entry["status"])
    return entry
