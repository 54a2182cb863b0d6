"""The demo bank's ledger service and its Kafka consumer. They are code, and keep item records."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import itemgetter

from reviews.demo.books import Row
from tieout_client.items import Options, Pipeline, Record, Report

RENAMES = {"posting_id": "entry_id", "posted_at": "booked_at"}
_EVERY_ITEM = replace(Options.complete(), redact_data=True, emit_intermediate_node_records=False)


@dataclass
class Execution:
    rows: list[Row] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    report: Report | None = None

    def pipeline(self, name: str, run_id: str) -> Pipeline:
        return Pipeline(name, items=_EVERY_ITEM, item_sinks=[self.records.append], report_sinks=[], run_id=run_id)


class UnknownStatus(ValueError):
    pass


def run_ledger_service(postings: Iterable[Row], run_id: str) -> Execution:
    done = Execution()
    flow = done.pipeline("Ledger service", run_id)
    (
        flow.source("read", postings, key=itemgetter("posting_id"), dataset="postings")
        .map("to_entry", lambda posting: {RENAMES.get(name, name): value for name, value in posting.items()})
        .sink("book", done.rows.append, dataset="journal_entries")
    )
    done.report = flow.run()
    return done


def run_consumer(topic: Iterable[str], run_id: str) -> Execution:
    done, dead_letters = Execution(), list[Row]()
    flow = done.pipeline("Entry consumer", run_id)
    (
        flow.source("poll", map(json.loads, topic), key=itemgetter("entry_id"), dataset="ledger_entries")
        .map("validate", _validated, dead_letter=lambda message, error: dead_letters.append(message))
        .sink("load", done.rows.append, dataset="raw.entries")
    )
    done.report = flow.run()
    return done


def _validated(message: Row) -> Row:
    if message["status"] not in ("posted", "reversed"):
        raise UnknownStatus(message["status"])
    return {name: value for name, value in message.items() if name != "offset"}
