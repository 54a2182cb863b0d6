"""Swaps some generated values for the demo bank's own, or most requests would end at a 404. Says how far they got."""

import atexit
import random
from collections import defaultdict
from datetime import UTC, datetime

import schemathesis

from reviews.demo.books import quarter_end_before
from tests.support import PASSWORD

IDS = ("filing_id", "proposal_id", "finding_id", "question_id", "reconciliation_id", "replay_id", "backfill_id")
TABLE = {"namespace": "regulatory", "name": "rc_deposits"}
JOB = {"namespace": "demo_bank", "name": "stage_entries"}
CODES = ["RCON2200", "RCONB528", "RCON2170"]
IN_ADDRESSES = {
    **dict.fromkeys(IDS, (1, 2, 2, 3, 4, 9, 23, 25)),
    **{key: [TABLE[key], TABLE[key], JOB[key]] for key in TABLE},
    "slug": ["call-report", "other"],
    "code": CODES,
    "list_name": ["sources", "sample-1", "side-1"],
    "dataset": [TABLE["name"]],
    "job": [JOB["name"]],
    "field": ["value"],
    "nodeId": [
        "dataset:regulatory:rc_deposits",
        "datasetField:regulatory:rc_deposits:value",
        "job:demo_bank:stage_entries",
    ],
}
IN_BODIES = {
    **{key: ["0.01", "-1250.00", "9" * 26] for key in ("amount", "balance", "tolerance", "threshold")},
    "job": [JOB],
    "dataset": [TABLE],
    "password": [PASSWORD],
    "entity": ["demo_bank"],
    "period": [str(quarter_end_before(datetime.now(UTC).date()))],
    "rounding": ["1000", "0.01"],
    "values": [dict.fromkeys(CODES, "4218000")],
    "attachments": [[], [{"name": "note.txt", "content": "QWdyZWVkLg=="}]],
    "owner": ["preparer"],
    "author": ["engineer"],
}
SHARE = 0.75
chance = random.Random()
statuses = defaultdict(set)


def swap(holder, real):
    if isinstance(holder, dict):
        for key, value in holder.items():
            if key in real and chance.random() < SHARE:
                holder[key] = chance.choice(real[key])
            else:
                swap(value, real)
    elif isinstance(holder, list):
        for each in holder:
            swap(each, real)


@schemathesis.hook
def before_call(context, case, kwargs):
    for part in (case.path_parameters, case.query):
        swap(part, IN_ADDRESSES)
    swap(case.body, IN_BODIES)


@schemathesis.hook
def after_call(context, case, response):
    statuses[case.operation.label].add(response.status_code)


@atexit.register
def name_what_was_only_refused():
    for operation, seen in sorted(statuses.items()):
        if min(seen) >= 400:
            print(f"Only refused: {operation} {sorted(seen)}")
