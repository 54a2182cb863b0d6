"""Daily builds that are crossed by their records have to come out as they do when each day is crossed on its own."""

import os
import random
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import pytest
from msgspec import structs

from lineage_app.formats.dbt_incremental import as_script
from lineage_app.proofs.rows.engine import workspace
from lineage_app.snapshots import store
from tests.support import proofs, tables
from tests.support.chains import STARTED
from tieout_engine import prover
from tieout_engine.bridges import as_shown, bridge
from tieout_engine.daily import builds, records
from tieout_engine.daily.recording import record_on_arrival
from tieout_engine.formats.nodes import Node
from tieout_engine.formats.part_lists import Part, build_tree
from tieout_engine.hops import testers
from tieout_engine.hops.single_hop import check_hop
from tieout_engine.tables import parts
from tieout_engine.tables.cells import Cell
from tieout_engine.trace import answers, backward
from tieout_engine.traces import Ending, Hop, Read, Trace
from tieout_engine.verdicts import CellProof, Check, Constant, HopProof, SourceProof, Status, Verdict, weakest

COLUMNS = "id INT, kind TEXT, amount DECIMAL(18,2)"
MONEY = {"row_key": "id", "amount": "amount"}
KEPT = "SELECT * FROM book WHERE id NOT IN (SELECT id FROM feed) UNION ALL "
MERGE = "MERGE INTO book USING ({}) f ON book.id = f.id {} WHEN NOT MATCHED THEN INSERT VALUES (f.id, f.kind, f.amount)"
RATED = "SELECT id, kind, CAST({} AS DECIMAL(18,2)) AS amount FROM feed JOIN rates USING (kind)"
SUMMED = "SELECT id, min(kind) AS kind, CAST(sum(amount) AS DECIMAL(18,2)) AS amount FROM {} GROUP BY id"
# A record can stand for each of these.
SHAPES = {
    "union": KEPT + "FROM feed",
    "insert": "INSERT INTO book SELECT id + 100 * day(CAST($reporting_date AS DATE)), kind, amount FROM feed",
    "delete and insert": "DELETE FROM book WHERE id IN (SELECT id FROM feed); INSERT INTO book FROM feed",
    "merge": MERGE.format(
        "FROM feed", "WHEN MATCHED AND f.kind = 'c' THEN DELETE WHEN MATCHED THEN UPDATE SET amount = f.amount"
    ),
    "running balance": MERGE.format("FROM feed", "WHEN MATCHED THEN UPDATE SET amount = book.amount + f.amount"),
    "outer join": "SELECT id, coalesce(f.kind, b.kind) AS kind, "
    "CAST(coalesce(b.amount, 0) - coalesce(f.amount, 0) AS DECIMAL(18,2)) AS amount "
    "FROM book b FULL JOIN feed f USING (id)",
    "grouped": SUMMED.format("(FROM book UNION ALL FROM feed)"),
    "feed by kind": "FROM book UNION ALL " + SUMMED.format("(SELECT ascii(kind) AS id, kind, amount FROM feed)"),
    "times a rate": KEPT + RATED.format("round(amount * rate, 2)"),
    "over a rate": KEPT + RATED.format("round(amount / rate, 2)"),
    "fee": KEPT + RATED.format("amount + if(kind = 'a', 2.50, 0)"),
    "latest": "SELECT id, kind, amount FROM (SELECT *, 0 AS age FROM feed UNION ALL SELECT *, 1 FROM book) "
    "QUALIFY row_number() OVER (PARTITION BY id ORDER BY age) = 1",
    "dbt": as_script(Node({"relation_name": "book", "config": {"unique_key": "id"}}), "SELECT * FROM feed", "duckdb"),
    "literal day": KEPT + "FROM feed WHERE id <> day(DATE '{day}')",
}
# And for none of these, since a row of the day before is not just kept.
OTHER_SHAPES = {
    "interest": "SELECT id, kind, CAST(round(amount * 1.01, 2) AS DECIMAL(18,2)) AS amount FROM book "
    "WHERE id NOT IN (SELECT id FROM feed) UNION ALL FROM feed",
    "copied": "FROM book UNION ALL SELECT id + 1000 * day(DATE '{day}'), kind, amount FROM book "
    "WHERE id IN (SELECT id FROM feed)",
    "swapped": "SELECT id, kind, coalesce(lag(amount) OVER (ORDER BY id), amount) AS amount FROM "
    f"({SUMMED.format('(FROM book UNION ALL FROM feed)')})",
}
# A record can stand for each of these staging jobs, but for the last two.
STAGING = {
    "negated": "SELECT id, kind, -amount AS amount FROM {}",
    "filtered": "FROM {} WHERE kind <> 'b'",
    "summed": SUMMED.replace("SELECT id", "SELECT id // 2 AS id").replace("BY id", "BY 1"),
    "times a rate": RATED.replace("feed", "{{}}").format("round(amount * rate, 2)"),
    "over a rate": RATED.replace("feed", "{{}}").format("round(amount / rate, 2)"),
    "fee": "SELECT id, kind, CAST(amount + if(kind = 'a', 2.50, 0) AS DECIMAL(18,2)) AS amount FROM {}",
    "floored": "SELECT id, kind, CAST(floor(amount) AS DECIMAL(18,2)) AS amount FROM {}",
    "tied": "FROM {} QUALIFY row_number() OVER (ORDER BY kind) = 1",
}
REPORT = (
    "SELECT kind, sum(amount) AS total, count(*) AS count, round(sum(amount * 0.35), 2) AS weighted, "
    "sum(amount) / sum(abs(amount)) AS share, max(amount) AS largest FROM book GROUP BY kind"
)
EVERY_KIND = ("total", "count", "weighted", "share", "largest")


class Book:
    """A table that is built day by day from feeds whose keys overlap, and a report on its last day."""

    def __init__(self, folder, seed=0, columns=COLUMNS, opening=6, money="DECIMAL(18,2)"):
        self.typed = lambda sql: sql.replace("DECIMAL(18,2)", money)
        self.folder, self.random, self.trace = folder, random.Random(seed), Trace()
        self.day, self.files, self.last = date(2026, 9, 1), {}, "opening"
        rows = [(n, *self._values()) for n in range(opening)]
        self._add("opening", tables.from_rows(folder, "book", self.typed(columns), rows, tags=MONEY))
        rates = [("a", "1.083417"), ("b", "0.75"), ("c", "149.3")]
        self._add("rates", tables.from_rows(folder, "rates", "kind TEXT, rate DECIMAL(9,6)", rates))

    def build(self, sql, rows=None, *, doctored="", staging=(), doctored_feed=""):
        """With `doctored`, a query of `book`, that is stored in place of what the SQL gives.

        `staging` has the queries that make the feed, each from the `{}` that the one before it made.
        """
        self.day += timedelta(days=1)
        if rows is None:
            rows = [(n, *self._values()) for n in self.random.sample(range(14), self.random.randint(0, 6))]
        feed = tables.from_rows(self.folder, "raw" if staging else "feed", self.typed(COLUMNS), rows, tags=MONEY)
        key = self._add(f"{feed.name} {feed.snapshot}", feed)
        for name, step in zip(["clean", "feed"][-len(staging) :], staging, strict=False):
            query, reads = self.typed(step.format(self.files[key].name)), [key, *["rates"] * ("rates" in step)]
            key = self.run(f"{name} {self.day}", query, *reads, tags={}, doctored=doctored_feed * (name == "feed"))
        reads = [key, self.last, *["rates"] * ("rates" in sql)]
        self.last = self.run(f"book {self.day}", self.typed(sql.format(day=self.day)), *reads, doctored=doctored)

    def run(self, key, sql, *reads, doctored="", tags=MONEY):
        name, parameters = key.split()[0], {"reporting_date": str(self.day), "time_zone": "UTC"}
        with tables.connect() as database:
            for read in map(self.files.get, reads):
                database.execute(f"CREATE TABLE {read.name} AS FROM {read.scan}")
            script = sql.replace("$reporting_date", f"'{self.day}'")
            database.execute(_replacing(name, script) if sql.startswith(("SELECT", "FROM")) else script)
            database.execute(_replacing(name, doctored or f"FROM {name}"))
            # A warehouse keeps its rows in no order.
            order = self.random.choice(["ALL", "rowid", f"hash(rowid, {self.day.day})"])
            path = self.folder / f"{key}.parquet"
            database.execute(f"COPY (FROM {name} ORDER BY {order}) TO '{path}'")
        ended = STARTED + timedelta(minutes=1)
        hop = Hop(
            1, key, 1, "jobs", name, "v1", "f", parameters, sql, "duckdb", STARTED, ended, 1, list(map(Read, reads))
        )
        return self._add(key, tables.Table(name, path, {}, tags), hop)

    def cells(self, columns=("total",), kinds="abc"):
        self.run("report", REPORT, self.last, tags={})
        return [Cell("report", column, {"kind": kind}, self.day) for column in columns for kind in kinds]

    def _values(self):
        amount = self.random.choice(
            [None, 0, 100, 100, -100, *(self.random.randint(-9999, 99999) / 100 for _ in "12345")]
        )
        return self.random.choice("abc"), amount

    def _add(self, key, table, hop=None):
        self.files[key] = table
        self.trace.tables[key] = proofs.stored(table, hop=hop, ending=None if hop else Ending.SYSTEM_OF_RECORD)
        return key


def _replacing(name, query):
    return f"CREATE OR REPLACE TABLE {name} AS {query}"


@pytest.fixture
def crossed(monkeypatch):
    """The days, and the runs that staged their feeds, that the last proof crossed one by one."""
    keys, cross_hop = [], prover.cross_hop

    def spy(walk, key, tested):
        keys.extend([key] * key.startswith(("book", "feed", "clean")))
        return cross_hop(walk, key, tested)

    monkeypatch.setattr(prover, "cross_hop", spy)
    return keys


def prove(book, cells, tested=None):
    tested = {} if tested is None else tested
    with workspace() as space:
        return prover.prove(book.trace, cells, space, tested=dict(tested), on_tested=tested.__setitem__)


def day_by_day(book, cells, tested=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builds, "MIN_DAYS", 10**6)
        return prove(book, cells, tested)


def status(proof):
    return weakest(verdict.status for verdict in proof.verdicts)


def comparable(proof):
    """Returns all of a proof, with its rows in place of their names, and without the last digits of a division."""

    def short(amount):
        return amount and round(amount, 7)

    def rows(answer):
        return answer and {key: short(amount) for key, amount in proofs.rows_in(answer).items()}

    return {
        "cell": structs.replace(
            proof, hops={}, sources={}, answer=None, partial_answer=None, sides=[], reached={}, drift=0
        ),
        "rows": [rows(proof.answer), rows(proof.partial_answer), *((s.total, rows(s.answer)) for s in proof.sides)],
        "drift": short(proof.drift),
        **{key: structs.replace(each, rounding=short(each.rounding)) for key, each in proof.hops.items()},
        **{key: structs.replace(each, amount=short(each.amount)) for key, each in proof.sources.items()},
    }


def assert_same_as_day_by_day(book, cells, crossed, tested=None):
    tested = {} if tested is None else tested
    expected = day_by_day(book, cells, tested)
    crossed.clear()
    found = prove(book, cells, tested)
    for cell, ours, theirs in zip(cells, found, expected, strict=True):
        assert comparable(ours) == comparable(theirs), cell
    return found


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, len(SHAPES), 3))
def test_each_usual_shape_is_crossed_by_its_record(tmp_path, crossed, first):
    book = Book(tmp_path, first)
    for sql in [*SHAPES.values(), *SHAPES.values()][first : first + 3]:
        book.build(sql, [(n, *book._values()) for n in book.random.sample(range(10), 6)])
    assert_same_as_day_by_day(book, book.cells(["total", "weighted"]), crossed)
    assert crossed == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, int(os.environ.get("DAILY_SEEDS", 2)) + 1))
def test_any_days_come_out_as_they_do_one_by_one(tmp_path, crossed, seed):
    book = Book(tmp_path, seed, money="DOUBLE" if seed % 4 == 0 else "DECIMAL(18,2)")
    draw, doctored_on = book.random, seed % 3 == 2 and seed % 5
    for number in range(1, draw.randint(5, 7)):
        sql = draw.choice(list((OTHER_SHAPES if draw.random() < 0.15 else SHAPES).values()))
        doctored = draw.choice(
            [
                "FROM book QUALIFY row_number() OVER (ORDER BY id) > 1",
                "FROM book UNION ALL VALUES (90, 'a', 5.00), (91, 'a', -5.00)",
                "SELECT id, kind, amount + if(id = (SELECT min(id) FROM book WHERE amount <> 0), 0.01, 0) AS amount FROM book",
            ]
        )
        staging = draw.choices(list(STAGING.values()), k=draw.choice([0, 1, 1, 2]) * (seed % 5 > 2))
        book.build(sql, doctored=doctored * (number == doctored_on), staging=staging)
    found = assert_same_as_day_by_day(book, book.cells(draw.sample(EVERY_KIND, 2)), crossed)
    assert not doctored_on or {status(each) for each in found} == {"broken"}


def test_a_row_goes_to_the_day_that_wrote_it_even_with_the_same_values(tmp_path, crossed, monkeypatch):
    book, tested = Book(tmp_path, opening=0), {}
    for rows in ([(1, "a", 10), (2, "a", 20), (3, "a", 30)], [(2, "a", 20), (4, "a", 40)], [(3, "a", 31)]):
        book.build(SHAPES["merge"], rows)
        with workspace() as space:
            tested[book.last] = check_hop(book.trace, book.last, space)
            record_on_arrival(book.trace, book.last, tested[book.last], space)
    feeds, cells = [key for key in book.trace.tables if key.startswith("feed")], book.cells(["total", "count"], "a")
    opened, open_hop = [], testers.open_hop
    monkeypatch.setattr(
        testers, "open_hop", lambda trace, key, *rest: opened.append(key) or open_hop(trace, key, *rest)
    )

    total, count = prove(book, cells, tested)

    assert (status(total), status(count), crossed, opened) == ("proven", "proven", [], ["report"])
    assert proofs.rows_in(total.answer) == {
        (feeds[0], "1"): 10,
        (feeds[1], "2"): 20,
        (feeds[1], "4"): 40,
        (feeds[2], "3"): 31,
    }


@pytest.mark.slow
def test_amounts_that_cancel_in_a_running_balance_are_still_listed(tmp_path, crossed):
    book = Book(tmp_path, opening=0)
    for rows in ([(1, "a", 10), (2, "a", 20)], [(1, "a", 5), (1, "a", -5)], [(2, "a", 0)]):
        book.build(SHAPES["grouped"], rows)
    for table in book.trace.tables.values():
        table.tags = [tag for tag in table.tags if tag.key != "row_key"]
    [found] = assert_same_as_day_by_day(book, book.cells(kinds="a"), crossed)
    assert (status(found), sorted(proofs.rows_in(found.answer).values()), crossed) == ("proven", [-5, 0, 5, 10, 20], [])


def opened_at_zero(folder, sql, feed_rows):
    """A book whose opening balances are written in the SQL, and three days on it."""
    book = Book(folder, opening=3)
    book.files["opening"].name = book.trace.tables["opening"].name = book.trace.tables["opening"].dataset_key = "ids"
    book.last = book.run("book opened", "SELECT id, kind, CAST(0 AS DECIMAL(18,2)) AS amount FROM ids", "opening")
    for rows in feed_rows:
        book.build(sql, rows)
    return book


@pytest.mark.slow
def test_a_balance_that_opens_at_a_literal_zero_is_proven_where_movements_could_have_changed_it(tmp_path, crossed):
    book = opened_at_zero(tmp_path, SHAPES["grouped"], [[(1, "a", 5)], [(1, "a", 7)], [(2, "a", 9)]])
    cells = [Cell(book.last, "amount", {"id": number}) for number in "01"]
    found = assert_same_as_day_by_day(book, cells, crossed)
    assert [(status(each), each.computed) for each in found] == [("proven", 0), ("proven", 12)]
    assert crossed == [book.last, "book opened"]


@pytest.mark.slow
def test_a_literal_zero_that_no_movement_can_reach_is_still_a_constant(tmp_path, crossed):
    apart = SUMMED.format("(FROM book UNION ALL FROM feed) WHERE id > 0") + " UNION ALL FROM book WHERE id = 0"
    book = opened_at_zero(tmp_path, apart, [[(0, "a", 5)], [(1, "a", 7)], [(0, "a", 9)]])
    [found] = prove(book, [Cell(book.last, "amount", {"id": "0"})])
    assert (status(found), [each.amount for each in found.hops["book opened"].constants]) == ("recorded", [0])


@pytest.mark.parametrize(
    ("rows", "reader", "expected"), [(0, "book", "proven"), (1, "book", "broken"), (0, "other", "broken")]
)
def test_a_table_counts_as_empty_only_if_it_has_no_rows_and_its_own_build_read_it(tmp_path, rows, reader, expected):
    book = Book(tmp_path, opening=rows)
    book.trace.tables["opening"].ending = Ending.EMPTY
    book.run(f"{reader} first", "SELECT 1 AS id, count(*) AS count FROM book", "opening", tags={})
    assert status(prove(book, [Cell(f"{reader} first", "count", {})])[0]) == expected


@pytest.mark.slow
def test_staged_feeds_are_crossed_together_by_their_records(tmp_path, crossed):
    book = Book(tmp_path)
    for day, last in enumerate(["times a rate", "fee", "floored"]):
        rows = [(1, "a", "7.25"), (day + 20, "a", 3), (day + 30, "b", 5), (day + 40, "c", "1.50")]
        book.build(SHAPES["running balance"], rows, staging=[STAGING["filtered"], STAGING[last]])
    assert_same_as_day_by_day(book, book.cells(kinds="ac"), crossed)
    assert crossed == ["feed 2026-09-04", "clean 2026-09-04"]


@pytest.mark.slow
def test_a_staged_feed_that_its_sql_does_not_give_breaks_the_line(tmp_path, crossed):
    book, added = Book(tmp_path, opening=0), "FROM feed UNION ALL VALUES (90, 'a', 5.00), (91, 'a', -5.00)"
    for day in range(3):
        book.build(SHAPES["union"], [(day, "a", 10)], staging=[STAGING["negated"]], doctored_feed=added * (day == 1))
    [found] = prove(book, book.cells(kinds="a"))
    assert (found.hops["feed 2026-09-03"].verdict.status, crossed) == ("broken", ["feed 2026-09-03"])


@pytest.mark.slow
def test_a_time_of_loading_matters_only_to_a_line_that_uses_it(tmp_path, crossed):
    book = Book(tmp_path, columns=COLUMNS + ", loaded_at TIMESTAMPTZ", opening=0)
    for day in range(3):
        book.build(KEPT + "SELECT *, now() FROM feed", [(day, "a", 10), (day + 1, "a", 20)])
    tested = {}
    [found] = assert_same_as_day_by_day(book, book.cells(kinds="a"), crossed, tested)
    assert (status(found), crossed) == ("proven", [])
    book.run("late", "SELECT sum(amount) AS total FROM book WHERE loaded_at IS NOT NULL", book.last, tags={})
    assert status(prove(book, [Cell("late", "total", {})], tested)[0]) == "recorded"


@pytest.mark.slow
def test_a_record_counts_only_with_its_own_evidence(tmp_path, crossed, monkeypatch):
    book, tested = Book(tmp_path), {}
    for day in range(3):
        book.build(SHAPES["union"], [(day, "a", 10), (day + 20, "a", 20 + day)])
    cells, middle = book.cells(kinds="a"), book.trace.tables["book 2026-09-03"]
    [first] = prove(book, cells, tested)
    with monkeypatch.context() as patch:
        patch.delattr(records, "save")
        assert (comparable(prove(book, cells, tested)[0]), crossed) == (comparable(first), [])

    [record] = store.copy_path(middle.snapshot, "").parent.glob(f"{middle.snapshot[7:]}-*.parquet")
    with tables.connect() as database:
        doubled = f"SELECT * REPLACE (if(amount = '1', '2', amount) AS amount) FROM '{record}'"
        database.execute(f"COPY ({doubled}) TO '{tmp_path / 'altered.parquet'}'")
    store.publish(tmp_path / "altered.parquet", record)  # sealed, as if Tieout had made a wrong record
    assert (comparable(prove(book, cells, tested)[0]), len(crossed)) == (comparable(first), 3)

    crossed.clear()
    record.write_bytes(record.read_bytes()[:200])
    assert comparable(prove(book, cells, tested)[0]) == comparable(first)
    assert (crossed, record.stat().st_size > 200) == ([], True)

    with monkeypatch.context() as patch:
        patch.setattr(middle.hop, "conflicts", ["The run both failed and completed."])
        assert status(prove(book, cells, tested)[0]) == "broken"

    store.remove(middle.snapshot)
    assert (record.exists(), status(prove(book, cells, tested)[0])) == (False, "broken")


@pytest.mark.slow
def test_a_doubt_that_a_later_replay_finds_sets_the_days_record_aside(tmp_path, crossed):
    book, tested, middle = Book(tmp_path), {}, "book 2026-09-03"
    for day in range(3):
        book.build(SHAPES["union"], [(day + 30, "a", 11)])
    assert status(prove(book, cells := book.cells(kinds="a"), tested)[0]) == "proven"
    tested[middle] = structs.replace(tested[middle], doubts={"amount": Verdict(Status.RECORDED, "It differs.")})
    assert (status(prove(book, cells, tested)[0]), crossed) == ("recorded", [middle])


@pytest.mark.slow
def test_a_column_that_a_later_day_added_is_no_fault_of_the_days_before(tmp_path, crossed, caplog):
    book = Book(tmp_path)
    for day in range(2):
        book.build(SHAPES["union"], [(day + 30, "a", 11)])
    book.build("SELECT *, NULL AS fee FROM book UNION ALL SELECT *, amount FROM feed", [(40, "a", 3)])
    book.run("fees", "SELECT sum(fee) AS total FROM book", book.last, tags={})
    [found] = prove(book, [Cell("fees", "total", {})])
    assert (status(found), found.computed, crossed, caplog.text) == ("proven", 3, [], "")


@pytest.mark.slow
def test_empty_keys_are_found_where_a_build_reads_its_table_by_another_name(tmp_path):
    book = Book(tmp_path, opening=0)
    book.build("FROM book UNION ALL FROM feed", [(None, "a", 3), (None, "a", 3)])
    before, after = book.trace.tables["opening"], book.trace.tables[book.last]
    before.dataset_key, before.name, before.other_names, after.other_names = "other", "ledger", ["book"], ["ledger"]
    [found] = prove(book, book.cells(kinds="a"))
    assert (status(found), found.hops[book.last].repeated_keys) == ("recorded", 1)


@pytest.mark.slow
def test_a_lost_part_of_a_day_that_is_never_opened_breaks_the_line(tmp_path, crossed):
    book, tested = Book(tmp_path), {}
    for day in range(3):
        book.build(SHAPES["union"], [(day + 30, "a", 11)])
    cells, middle = book.cells(kinds="a"), book.trace.tables["book 2026-09-03"]
    [(name, listed)] = build_tree([Part(part := middle.snapshot)]).lists.items()
    store.save(name, [listed])
    middle.snapshot = name
    assert (status(prove(book, cells, tested)[0]), crossed) == ("proven", [])
    store.remove(part)
    verdict = prove(book, cells, tested)[0].hops["book 2026-09-03"].verdict
    assert (verdict.status, part in verdict.reason) == ("broken", True)


@pytest.mark.slow
def test_a_row_is_not_carried_over_unless_the_nudge_check_agrees(tmp_path, crossed, monkeypatch):
    """Here the tracer takes rows that are delivered again, with the same values, for those of the day before."""
    book = Book(tmp_path, opening=0)
    for rows in ([(1, "a", 10)], [(2, "a", 20)], [(1, "a", 10), (2, "a", 20)]):
        book.build(SHAPES["merge"], rows)
    terms_of = backward.terms_of

    def misread(select, column, *rest):
        terms = terms_of(select, column, *rest)
        kept = [term.value for term in terms if term.column and term.column.table == "book"]
        return [replace(term, value=kept[0]) if kept and term.column else term for term in terms]

    monkeypatch.setattr(backward, "terms_of", misread)
    [found] = prove(book, book.cells(kinds="a"))
    assert (status(found), found.hops[book.last].checks[Check.NUDGE], crossed[0]) == ("recorded", False, book.last)


@pytest.mark.slow
def test_days_that_others_read_too_and_many_staged_feeds_are_followed(tmp_path, crossed, monkeypatch):
    book = Book(tmp_path)
    for day in range(4):
        staging = [STAGING["negated"]] * (day % 2 == 0)
        book.build(SHAPES["running balance"], [(1, "a", 7 + day), (day + 20, "a", 1)], staging=staging)
    earlier = Cell("book 2026-09-03", "amount", {"id": "20"})
    cells = [*book.cells(kinds="a"), earlier]
    expected = day_by_day(book, cells, tested := {})
    monkeypatch.setattr(testers, "MAX_OPEN", 1)
    monkeypatch.setattr(answers, "_SOURCES_AT_ONCE", 2)
    crossed.clear()
    found = prove(book, cells, tested)
    assert list(map(comparable, found)) == list(map(comparable, expected))
    assert crossed == ["feed 2026-09-04", "feed 2026-09-02"]  # each is the only one of its stretch
    assert (status(found[0]), found[1].computed) == ("proven", Decimal(-1))


@pytest.mark.slow
@pytest.mark.parametrize("sql", [SHAPES["union"], OTHER_SHAPES["interest"]], ids=["recorded", "one by one"])
def test_a_long_history_in_parts_is_not_copied_all_at_once(tmp_path, monkeypatch, sql):
    book, copies = Book(tmp_path), []
    for day in range(5):
        book.build(sql, [(day + 30, "a", 11)] * (day != 2))
        state = book.files[book.last]
        rows = (tables.from_query(tmp_path, "part", f"FROM book LIMIT 1 OFFSET {n}", [state]) for n in range(11))
        tree = build_tree(Part(proofs.stored(each).snapshot) for each in rows)
        for name, listed in tree.lists.items():
            store.save(name, [listed])
        book.trace.tables[book.last].snapshot = tree.name
    relation_of = parts.relation_of

    def spy(*arguments):
        path, source = relation_of(*arguments)
        copies.append(path)
        assert sum(each.exists() for each in copies) <= 4
        return path, source

    monkeypatch.setattr(testers, "MAX_OPEN", 1)
    monkeypatch.setattr(parts, "relation_of", spy)
    assert status(prove(book, book.cells(kinds="a"))[0]) == "proven"


def test_a_bridge_shows_many_days_as_one_part_of_each_kind(tmp_path):
    book = Book(tmp_path, opening=0)
    for day in range(5):
        book.build(SHAPES["union"], [(day, "a", 10)])
    keys = {kind: [key for key in book.trace.tables if key.startswith(kind)] for kind in ("book", "feed")}
    proven, total = Verdict(Status.PROVEN), Decimal("62.55")
    hops = dict.fromkeys(
        keys["book"], HopProof(proven, rounding=Decimal("0.01"), constants=[Constant("2.5", Decimal("2.5"), 1)])
    )
    sources = dict.fromkeys(keys["feed"], SourceProof(proven, 2, Decimal(10)))
    cell = CellProof(proven, total, hops=hops, sources=sources, answer="rows", constants=Decimal("12.5"))
    shown = as_shown(bridge(total, Decimal("0.01"), cell, book.trace, []), total)
    assert [(part.description, part.amount) for part in shown[:3]] == [
        ("10 rows of feed in warehouse, in 5 snapshots", 50),
        ("Rounding within book, in 5 runs", Decimal("0.05")),
        ("The undeclared constant “2.5” in book, in 5 runs", Decimal("12.5")),
    ]
