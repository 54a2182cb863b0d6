"""Readers that divide a topic, tables whose snapshots are whole versions, and batches that have expired."""

from datetime import date

import pytest
from msgspec import structs

from lineage_app.proofs.rows.engine import workspace
from tests.engine.rows.test_streams import GROWS, STRANGER, listed, named_in
from tests.support import tables
from tests.support.proofs import rows_in, stored
from tests.support.streams import COLUMNS, ROWS
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Ending, FoldedRun, Hop, Read, Trace
from tieout_engine.verdicts import Status, weakest

ODD, EVEN, THREE_BATCHES = ROWS[::2], ROWS[1::2], (ROWS[:4], ROWS[4:8], ROWS[8:])
BOTH = "SELECT sum(amount) AS value FROM (FROM east UNION ALL FROM west)"
MERGE = "FROM topic UNION ALL FROM ledger WHERE id NOT IN (SELECT id FROM topic)"
ADD = "SELECT id % 2 AS account, CAST(sum(amount) AS DECIMAL(18,2)) AS amount FROM ({}) GROUP BY 1"
EXPIRED = date(2019, 9, 30)


class Topic:
    """Builds a trace on the engine. Each table is known by its key. A topic that no job writes is a system of record."""

    def __init__(self, folder):
        self.folder, self.trace, self.files, self.reads, self.written = folder, Trace(), {}, {}, []

    def write(self, read, written=None, job="send"):
        """Adds a job without SQL, given each run's rows. Rows in a tuple of lists are a list of parts."""
        of_record = {"row_key": "id", "amount": "amount"}
        self.trace.tables[f"for {job}"] = listed(self.folder, "postings", read, of_record, Ending.SYSTEM_OF_RECORD)
        runs = [FoldedRun(n, f"{job}-{n}") for n in range(len(read))]
        made = hop(job, [Read(f"for {job}", first_batch=0)], runs=runs)
        self.trace.tables[job] = structs.replace(listed(self.folder, "topic", written or read, GROWS), hop=made)
        self.written += [job] * len(read)
        return self

    def read(self, rows, expired_until=None):
        jobs, key = list(dict.fromkeys(self.written)), f"read {len(self.files)}"
        if (key := self.reads.setdefault(tuple(rows), key)) not in self.files:
            tags, order = GROWS if jobs else GROWS | {"amount": "amount"}, list(map(jobs.index, self.written))
            self.files[key] = tables.from_rows(self.folder, "topic", COLUMNS, rows, tags=tags)
            table = structs.replace(stored(self.files[key]), ending=Ending.SYSTEM_OF_RECORD)
            self.trace.tables[key] = table.linked_to(list(map(Read, jobs)), order, expired_until) if jobs else table
        return key

    def run(self, name, sql, *inputs, **tags):
        key = name if name == "result" else f"{name} {len(self.files)}"
        self.files[key] = tables.from_query(self.folder, name, sql, [self.files[each] for each in inputs], tags=tags)
        self.trace.tables[key] = stored(self.files[key], hop=hop(f"make_{name}", list(map(Read, inputs)), sql))
        return key

    def divided(self, east, west, sql=BOTH):
        halves = (self.run(name, "FROM topic", self.read(rows)) for name, rows in (("east", east), ("west", west)))
        return self.prove(sql, *halves)

    def daily(self, days, first="FROM topic", later=MERGE, key="id"):
        state = self.run("ledger", first, self.read(days[0]), row_key=key)
        for rows in days[1:]:
            state = self.run("ledger", later, self.read(rows), state, row_key=key)
        return self.prove("SELECT sum(amount) AS value FROM ledger", state)

    def balances(self, days):
        later = ADD.format("FROM topic UNION ALL FROM ledger")
        return self.daily(days, ADD.format("FROM topic"), later, key="account")

    def total(self, rows, where="TRUE", expired_until=None):
        return self.prove(f"SELECT sum(amount) AS value FROM topic WHERE {where}", self.read(rows, expired_until))

    def prove(self, sql, *inputs):
        with workspace() as space:
            return prove(self.trace, [Cell(self.run("result", sql, *inputs), "value", {})], space)[0]


def hop(job, reads, sql="", **more):
    return Hop(1, job, 1, "jobs", job, "v1", "f", {}, sql, "duckdb", None, None, 1, reads, **more)


@pytest.fixture
def topic(tmp_path):
    return Topic(tmp_path).write(THREE_BATCHES)


def without(rows, *ids):
    return [row for row in rows if row[0] not in ids]


def assert_proven(proof, rows):
    assert [each.reason for each in proof.verdicts if each.status != Status.PROVEN] == []
    assert sorted((int(key), amount) for (_, key), amount in rows_in(proof.answer).items()) == rows


def outcome(proof):
    return weakest(each.status for each in proof.verdicts), named_in(proof)


def test_two_consumers_divide_a_topic_and_a_row_is_on_its_way_once(topic):
    proof = topic.divided(ODD[:4], EVEN[:4])
    assert_proven(proof, ROWS[:8])
    assert sum(each.on_their_way for each in proof.hops.values()) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("west", "fault", "key"),
    [
        (without(EVEN, 6), "Lost", 6),
        ([*EVEN, ROWS[4]], "Counted twice", 5),
        ([*EVEN[:-1], (12, 1)], "Altered", 12),
        ([*EVEN, STRANGER], "Invented", 99),
    ],
)
def test_a_fault_of_one_of_two_consumers_is_named(topic, west, fault, key):
    status, named = outcome(topic.divided(ODD, west))
    assert (status, {each for each in named if each[0] != "Passed over"}) == ("broken", {(fault, str(key))})


@pytest.mark.slow
def test_a_reader_of_everything_does_not_cover_another_readers_loss(topic):
    sql = "SELECT sum(amount) AS value FROM east WHERE amount <= (SELECT max(amount) FROM west)"
    assert outcome(topic.divided(without(ROWS, 7), ROWS, sql)) == ("broken", {("Lost", "7")})


@pytest.mark.slow
def test_a_row_that_went_where_the_line_takes_no_amount_is_in_doubt(topic):
    sql = "SELECT sum(amount) AS value FROM east WHERE id NOT IN (SELECT id FROM west)"
    assert outcome(topic.divided(without(ROWS, 7), ROWS[6:7], sql)) == ("recorded", {("Passed over", "7")})


@pytest.mark.slow
def test_a_line_is_not_helped_by_the_readers_behind_another_line(topic):
    east, west = (topic.run(name, "FROM topic", topic.read(rows)) for name, rows in (("east", ODD), ("west", EVEN)))
    roots = [topic.run("both", BOTH, east, west), topic.run("one", "SELECT sum(amount) AS value FROM east", east)]
    with workspace() as space:
        both, one = prove(topic.trace, [Cell(root, "value", {}) for root in roots], space)
    assert (outcome(both)[0], outcome(one)) == ("proven", ("broken", {("Lost", str(key)) for key, _ in EVEN}))


@pytest.mark.slow
def test_daily_builds_each_add_their_own_messages_to_balances(topic):
    assert_proven(topic.balances([ROWS[:3], ROWS[3:8], ROWS[8:10], ROWS[10:]]), ROWS)


@pytest.mark.slow
def test_daily_builds_that_merge_by_key_may_read_a_message_again(topic):
    assert_proven(topic.daily([ROWS[:4], ROWS[2:8], ROWS[7:]]), ROWS)


@pytest.mark.slow
@pytest.mark.parametrize(("second", "named"), [(ROWS[5:], ("Lost", "5")), (ROWS[3:], ("Counted twice", "4"))])
def test_a_message_between_two_days_is_named(topic, second, named):
    assert outcome(topic.balances([ROWS[:4], second])) == ("broken", {named})


@pytest.mark.slow
def test_a_build_that_starts_afresh_cannot_rely_on_what_the_day_before_read(topic):
    afresh = "FROM topic UNION ALL FROM ledger WHERE id > 50"
    assert outcome(topic.daily([ROWS[:8], without(ROWS, 7)], later=afresh)) == ("broken", {("Lost", "7")})


def is_counted_twice(proof):
    return any("counted twice" in each.reason for each in proof.verdicts if each.status != Status.PROVEN)


@pytest.mark.slow
@pytest.mark.parametrize("is_written", [False, True])
@pytest.mark.parametrize("days", [[ROWS[:4], ROWS[:8]], [ROWS[:4], ROWS[4:8], ROWS[4:8]]], ids=["rewound", "repeated"])
def test_a_day_cannot_add_again_all_that_another_read(tmp_path, is_written, days):
    topic = Topic(tmp_path).write(THREE_BATCHES) if is_written else Topic(tmp_path)
    assert is_counted_twice(topic.balances(days))


@pytest.mark.slow
def test_two_days_cannot_add_one_message_of_a_system_of_record(tmp_path):
    later = ADD.format("SELECT id, amount * 0.5 AS amount FROM topic UNION ALL FROM ledger")
    days = [ROWS[:3], ROWS[3:6], ROWS[5:9], ROWS[9:]]
    assert is_counted_twice(Topic(tmp_path).daily(days, ADD.format("FROM topic"), later, key="account"))


@pytest.mark.slow
def test_two_consumers_cannot_add_one_message_of_a_system_of_record(tmp_path):
    assert is_counted_twice(Topic(tmp_path).divided(ODD, [*EVEN, ROWS[4]]))


@pytest.mark.slow
def test_builds_that_merge_by_key_may_read_a_system_of_record_again(tmp_path):
    assert_proven(Topic(tmp_path).daily([ROWS[:4], ROWS[2:8], ROWS[2:8], ROWS[7:]]), ROWS)


@pytest.mark.slow
def test_an_average_takes_a_message_on_each_day(tmp_path):
    topic, total = Topic(tmp_path), "SELECT sum(amount) AS amount FROM topic"
    first = topic.run("ledger", total, topic.read(ROWS[:4]))
    both = topic.run("ledger", f"{total} UNION ALL FROM ledger", topic.read(ROWS), first)
    assert outcome(topic.prove("SELECT avg(amount) AS value FROM ledger", both)) == ("proven", set())


def scaled_days(topic, days, divisor):
    total = "SELECT sum(amount) AS amount FROM topic"
    ledger = topic.run("ledger", total, topic.read(days[0]))
    for rows in days[1:]:
        ledger = topic.run("ledger", f"{total} UNION ALL FROM ledger", topic.read(rows), ledger)
    return topic.prove(f"SELECT sum(amount) / {divisor} AS value FROM ledger", ledger)


@pytest.mark.slow
@pytest.mark.parametrize("last", [ROWS[:8], ROWS[4:8]], ids=["rewound", "repeated"])
def test_a_line_in_thousands_cannot_take_a_day_again(tmp_path, last):
    assert is_counted_twice(scaled_days(Topic(tmp_path), [ROWS[:4], ROWS[4:8], last], 1000))


@pytest.mark.slow
def test_shares_of_days_that_each_read_everything_are_taken_for_an_average(tmp_path):
    proof = scaled_days(Topic(tmp_path), [ROWS[:4], ROWS], 2)
    assert outcome(proof) == ("proven", set())
    assert any("average over time" in each for each in proof.assumptions)


def versions(*ends, last=None):
    return [*((ROWS[: end // 2], ROWS[end // 2 : end]) for end in ends), *([(last,)] if last else [])]


@pytest.mark.slow
def test_two_jobs_write_whole_versions_whose_files_are_rewritten(tmp_path):
    lake = Topic(tmp_path).write([ROWS[:4], ROWS[3:6]], versions(4, 6))
    proof = lake.write([ROWS[6:8], ROWS[8:]], versions(8, 12), job="other").total(ROWS[:8])
    assert_proven(proof, ROWS[:8])
    assert sum(each.on_their_way for each in proof.hops.values()) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last", "named"),
    [
        (without(ROWS, 2), ("Lost", "2")),
        (without(ROWS, 9), ("Lost", "9")),
        ([*ROWS, ROWS[1]], ("Stored twice", "2")),
        ([(1, 1), *ROWS[1:]], ("Altered", "1")),
        ([*ROWS, STRANGER], ("Invented", "99")),
    ],
)
def test_a_fault_in_a_whole_version_is_named(tmp_path, last, named):
    lake = Topic(tmp_path).write([ROWS[:4], ROWS[4:]], versions(4, last=last))
    status, found = outcome(lake.total(last))
    assert (status, named in found, {key for _, key in found}) == ("broken", True, {named[1]})


@pytest.mark.slow
def test_a_version_does_not_store_a_message_by_having_another_with_its_key(tmp_path):
    lake = Topic(tmp_path).write([ROWS[:4]], versions(4))
    proof = lake.write([[(2, STRANGER[1]), *ROWS[4:]]], versions(12), job="other").total(ROWS)
    assert outcome(proof) == ("broken", {("Lost", "2")})


@pytest.fixture
def later(tmp_path):
    """The batch with the first four rows has expired."""
    return Topic(tmp_path).write(THREE_BATCHES[1:])


@pytest.mark.slow
def test_a_line_that_takes_no_row_of_an_expired_batch_says_what_it_assumes(later):
    proof = later.total(ROWS, "id > 4", EXPIRED)
    assert_proven(proof, ROWS[4:])
    assert ["up to 2019-09-30 have expired" in each for each in proof.assumptions] == [True]


@pytest.mark.slow
def test_a_whole_version_keeps_the_rows_of_expired_ones(tmp_path):
    lake = Topic(tmp_path).write(THREE_BATCHES[1:], versions(8, 12))
    assert_proven(lake.total(ROWS, "id > 8", EXPIRED), ROWS[8:])


@pytest.mark.slow
def test_a_row_of_the_first_version_that_is_left_cannot_go_missing(tmp_path):
    lake = Topic(tmp_path).write(THREE_BATCHES[1:], versions(8, 12))
    assert outcome(lake.total(without(ROWS, 8), "id > 7", EXPIRED)) == ("broken", {("Lost", "8")})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "found"),
    [
        (without(ROWS, 7), ("broken", {("Lost", "7")})),
        ([*ROWS, STRANGER], ("recorded", {("In no batch", "99")})),
    ],
)
def test_expired_batches_cover_no_fault_that_reaches_the_line(later, rows, found):
    assert outcome(later.total(rows, "id > 4", EXPIRED)) == found


@pytest.mark.slow
def test_messages_whose_readers_have_expired_are_not_called_lost(topic):
    kept = topic.run("entries", "FROM topic", topic.read(ROWS[4:]), **GROWS)
    topic.files["whole"] = topic.files[kept]
    topic.trace.tables["whole"] = topic.trace.tables[kept].linked_to([Read(kept)], [0], EXPIRED)
    proof = topic.prove("SELECT sum(amount) AS value FROM entries", "whole")
    assert outcome(proof) == ("recorded", {("Not read", str(key)) for key, _ in ROWS[:4]})


@pytest.mark.slow
def test_a_row_in_no_batch_cannot_keep_another_out_of_the_line(later):
    proof = later.total([*ROWS, (-7, 0)], "id > 4 AND -id NOT IN (SELECT id FROM topic)", EXPIRED)
    assert (outcome(proof)[0], any("comes out otherwise" in each.reason for each in proof.verdicts)) == (
        "recorded",
        True,
    )
