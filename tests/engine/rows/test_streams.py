"""Streams whose batches are cut at random are proven with the right rows, and no fault planted in one is."""

import random
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import pytest
from msgspec import structs

from lineage_app.proofs.rows.engine import workspace
from lineage_app.snapshots import store
from tests.support import tables
from tests.support.proofs import rows_in, stored
from tests.support.streams import COLUMNS, ROWS, TOTAL, cut_at_random
from tieout_engine.checks.periods import find_mismatches
from tieout_engine.formats.part_lists import Part, build_tree
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Ending, FoldedRun, Hop, Read, Trace
from tieout_engine.verdicts import Status, weakest

GROWS = {"row_key": "id", "append_only": ""}
STRANGER = (99, Decimal(5000))


@dataclass
class Pipeline:
    """Each producer or consumer is a list of runs, and each run is the rows that it read and those that it wrote."""

    producers: list
    consumers: list
    table: list
    # The hops that wrote the topic and the table, in the order of their batches.
    orders: dict = field(default_factory=dict)

    def runs(self, side):
        return [run for job in getattr(self, side) for run in job]


def honest(chance):
    """One or two of each kind of job take turns. Some messages are delivered again, and the last may be on their way."""
    sent, orders = cut_at_random(ROWS, chance), {}
    arrived = [row for batch in sent[: chance.choice([len(sent), chance.randrange(len(sent)) + 1])] for row in batch]
    arrived = arrived if len(arrived) > 2 else ROWS
    again = [[*chance.sample(arrived, chance.choice([0, 0, 2])), *rows] for rows in cut_at_random(arrived, chance)]
    stored_once, seen = [], set()
    for rows in again:
        stored_once.append(list(dict.fromkeys(row for row in rows if row not in seen)))
        seen.update(rows)

    def shared_out(name, runs):
        turns = [chance.randrange(2) for _ in runs]
        jobs = list(dict.fromkeys(turns))
        orders[name] = list(map(jobs.index, turns))
        return [[run for run, turn in zip(runs, turns, strict=True) if turn == job] for job in jobs]

    producers = shared_out("topic", [(list(rows), list(rows)) for rows in sent])
    return Pipeline(producers, shared_out("entries", list(zip(again, stored_once, strict=True))), list(arrived), orders)


def listed(folder, name, batches, tags, ending=None):
    """Returns a table of batches. One that is a tuple is itself a list of parts."""

    def stored_as_one(rows):
        if not isinstance(rows, tuple):
            return stored(tables.from_rows(folder, name, COLUMNS, rows, tags=tags))
        parts = list(map(stored_as_one, rows))
        tree = build_tree(Part(each.snapshot) for each in parts)
        for each, content in tree.lists.items():
            store.save(each, [content])
        return structs.replace(parts[0], snapshot=tree.name)

    return structs.replace(stored_as_one(tuple(batches)), batches=len(batches), ending=ending)


def proof_of(pipeline, folder):
    trace = Trace()

    def hop(job, reads, sql="", **more):
        return Hop(1, job, 1, "jobs", job, "v1", "f", {}, sql, "duckdb", None, None, 1, reads, **more)

    def folded(jobs, source, name):
        first = 0
        for number, runs in enumerate(jobs):
            ids = [FoldedRun(n, f"{name}-{number}-{n}") for n in range(len(runs))]
            made = hop(f"make_{name}", [Read(source, first_batch=first)], runs=ids)
            trace.tables[f"{name}-{number}"] = structs.replace(
                listed(folder, name, [written for _, written in runs], GROWS), hop=made
            )
            first += len(runs)
        return [Read(f"{name}-{number}") for number in range(len(jobs))], pipeline.orders[name]

    postings, topic = ([read for read, _ in pipeline.runs(side)] for side in ("producers", "consumers"))
    of_record = {"row_key": "id", "amount": "amount"}
    trace.tables["postings"] = listed(folder, "postings", postings, of_record, Ending.SYSTEM_OF_RECORD)
    trace.tables["topic"] = listed(folder, "topic", topic, GROWS).linked_to(
        *folded(pipeline.producers, "postings", "topic")
    )
    whole = tables.from_rows(folder, "entries", COLUMNS, pipeline.table, tags=GROWS)
    trace.tables["entries"] = stored(whole).linked_to(*folded(pipeline.consumers, "topic", "entries"))
    result = tables.from_query(folder, "result", TOTAL, [whole])
    trace.tables["result"] = stored(result, hop=hop("report", [Read("entries")], TOTAL))
    with workspace() as space:
        [proof] = prove(trace, [Cell("result", "value", {})], space)
    return proof


def named_in(proof):
    files = [store.derived_path(each.differences) for each in proof.verdicts if each.differences]
    with tables.connect() as database:
        return {row for path in files for row in database.execute(f"SELECT found_in, id FROM '{path}'").fetchall()}


def replace(batches, old, *new):
    for rows in batches:
        rows[:] = [each for row in rows for each in (new if row == old else [row])]


def sides(pipeline, jobs, *which):
    return [run[side] for run in pipeline.runs(jobs) for side in which]


def never_sent(pipeline, row):
    replace([*sides(pipeline, "producers", 1), *sides(pipeline, "consumers", 0, 1), pipeline.table], row)
    return "Lost"


def never_read(pipeline, row):
    replace([*sides(pipeline, "consumers", 0, 1), pipeline.table], row)
    return "Lost"


def never_stored(pipeline, row):
    replace([*sides(pipeline, "consumers", 1), pipeline.table], row)
    return "Lost"


def deleted(pipeline, row):
    replace([pipeline.table], row)
    return "Lost"


def sent_twice(pipeline, row):
    for rows in pipeline.runs("producers")[-1]:
        rows.append(row)
    return "Written twice"


def stored_twice(pipeline, row):
    for rows in (*pipeline.runs("consumers")[-1], pipeline.table):
        rows.append(row)
    return "Written twice"


def copied_in_the_table(pipeline, row):
    pipeline.table.append(row)
    return "Stored twice"


def delivered_again_with_another_amount(pipeline, row):
    pipeline.runs("consumers")[-1][0].append((row[0], row[1] + 1))
    return "Altered"


def altered_from(stage):
    def plant(pipeline, row):
        stages = [sides(pipeline, "producers", 1), sides(pipeline, "consumers", 0), sides(pipeline, "consumers", 1)]
        replace([*(rows for each in stages[stage:] for rows in each), pipeline.table], row, (row[0], row[1] + 1))
        return "Altered"

    plant.__name__ = f"altered_from_{stage}"
    return plant


def invented_from(stage):
    def plant(pipeline, row):
        stages = [sides(pipeline, "producers", 1), sides(pipeline, "consumers", 0), sides(pipeline, "consumers", 1)]
        taking = next(n for n, (_, written) in enumerate(pipeline.runs("consumers")) if row in written)
        sending = next(n for n, (read, _) in enumerate(pipeline.runs("producers")) if row in read)
        for rows in [*[stages[0][sending], stages[1][taking], stages[2][taking]][stage:], pipeline.table]:
            rows.append(STRANGER)
        return "Invented"

    plant.__name__ = f"invented_from_{stage}"
    return plant


FAULTS = [never_sent, never_read, never_stored, deleted, sent_twice, stored_twice, copied_in_the_table]
FAULTS += [delivered_again_with_another_amount, *map(altered_from, range(4)), *map(invented_from, range(4))]


@pytest.mark.many_cases
@pytest.mark.parametrize("seed", range(4))
def test_an_honest_stream_is_proven_however_it_is_cut(seed, tmp_path):
    pipeline = honest(random.Random(seed))
    proof = proof_of(pipeline, tmp_path)
    assert [each.reason for each in proof.verdicts if each.status != Status.PROVEN] == []
    assert rows_in(proof.answer) == {("postings", str(key)): amount for key, amount in pipeline.table}
    assert proof.hops["topic"].on_their_way == len(ROWS) - len(pipeline.table)


@pytest.mark.many_cases
@pytest.mark.parametrize("plant", FAULTS, ids=lambda plant: plant.__name__)
def test_a_fault_breaks_the_line_and_its_row_is_named(plant, tmp_path):
    pipeline = honest(chance := random.Random(f"{plant.__name__} 0"))
    # To be missed, a row needs a later one that arrived. The last batch may be on its way.
    stored_runs = [written for _, written in _in_order(pipeline) if written]
    row = chance.choice([row for row in pipeline.table[:-1] if stored_runs[-1] != [row]])
    fault = plant(pipeline, row)
    proof = proof_of(pipeline, tmp_path)
    assert weakest(each.status for each in proof.verdicts) == Status.BROKEN
    assert (fault, str(STRANGER[0] if fault == "Invented" else row[0])) in named_in(proof)


@pytest.mark.parametrize(("tags", "mismatched"), [(GROWS, []), ({"row_key": "id"}, ["written"])])
def test_a_link_reaches_an_earlier_period_only_in_a_table_that_grows(tags, mismatched, tmp_path):
    table = stored(tables.from_rows(tmp_path, "staged", COLUMNS, ROWS, tags=tags))
    hop = Hop(1, "run", 1, "jobs", "stage", "v1", "f", {"reporting_date": "2026-06-30"}, "", "", None, None, 1)
    trace = Trace({"written": structs.replace(table, hop=hop), "read": table.linked_to([Read("written")], [0])})
    found = find_mismatches(trace, Cell("read", "amount", {}, date(2026, 9, 30)))
    assert [each.table for each in found] == mismatched


def _in_order(pipeline):
    queues = list(map(iter, pipeline.consumers))
    return [next(queues[job]) for job in pipeline.orders["entries"]]


def test_a_consumer_that_is_still_at_work_may_end_within_a_batch_that_the_line_does_not_use(tmp_path):
    def copies(*batches):
        return [[(rows, rows) for rows in batches]]

    sent, consumed = copies(ROWS[:4], ROWS[4:8], ROWS[8:]), copies(ROWS[:3], ROWS[3:6])
    pipeline = Pipeline(sent, consumed, ROWS[:3], {"topic": [0, 0, 0], "entries": [0, 0]})
    proof = proof_of(pipeline, tmp_path)
    assert weakest(each.status for each in proof.verdicts) == Status.PROVEN
    assert (proof.hops["entries"].on_their_way, proof.hops["topic"].on_their_way) == (3, 6)

    pipeline.table = ROWS[:6]
    assert named_in(proof_of(pipeline, tmp_path)) == {("Lost", "7"), ("Lost", "8")}
