from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from lineage_app.graph import walks
from lineage_app.graph.models import Column
from tests.support.events import dataset, event


def writes(job, day, sql, read, *written, kind="COMPLETE"):
    datasets = {"inputs": [dataset(read)], "outputs": list(map(dataset, written))}
    return event(kind, job, f"{job}-{day}", f"2026-10-{day:02}T12:00:00Z", sql=sql, **datasets)


@pytest.fixture
def trace(people):
    def walk(column, **query):
        name, field = column.split(".")
        reply = people.auditor.browser.get(
            "/api/v1/trace", {"namespace": "warehouse", "name": name, "field": field, **query}
        )
        assert reply.status_code == 200, reply.text
        names = [".".join(each[1:]) for each in reply.json()["columns"]]
        assert names[0] == column
        return {(names[a], names[b], kind) for a, b, kind in reply.json()["edges"]}, reply.json()["truncated"]

    return walk


@pytest.fixture
def chain(bank):
    bank.send(
        writes("one", 1, "SELECT x FROM a WHERE keep", "a", "b"), writes("two", 1, "SELECT x AS y FROM b", "b", "c")
    )


def test_upstream_has_direct_and_indirect_edges(chain, trace):
    assert trace("c.y") == ({("b.x", "c.y", "direct"), ("a.x", "b.x", "direct"), ("a.keep", "b.x", "indirect")}, False)
    assert trace("b.x", edges="direct") == ({("a.x", "b.x", "direct")}, False)


def test_a_run_that_ends_during_a_walk_does_not_cut_it_short(chain, bank, trace, monkeypatch):
    bank.send(writes("one", 2, "SELECT early AS x FROM a", "a", "b", kind="START"))
    ends, level = [writes("one", 2, "SELECT late AS x FROM a", "a", "b")], walks._ColumnAliases.with_aliases

    def with_an_end_between(twins, ids):
        if ends:
            bank.send(ends.pop())
        return level(twins, ids)

    monkeypatch.setattr(walks._ColumnAliases, "with_aliases", with_an_end_between)
    assert trace("c.y") == ({("b.x", "c.y", "direct"), ("a.late", "b.x", "direct")}, False)


def test_downstream(chain, trace):
    assert trace("a.keep", direction="downstream")[0] == {("a.keep", "b.x", "indirect"), ("b.x", "c.y", "direct")}


def test_it_is_truncated_only_when_the_depth_cut_it(chain, trace):
    assert [trace("c.y", depth=depth)[1] for depth in (0, 1, 2)] == [True, True, False]


def test_as_of_a_date_it_has_the_logic_of_that_day(chain, bank, trace):
    bank.send(
        writes("two", 5, "SELECT z AS y FROM b", "b", "c"),
        writes("two", 6, "SELECT bad AS y FROM b", "b", "c", kind="FAIL"),
    )
    assert trace("c.y")[0] == trace("c.y", as_of="2026-10-05")[0] == {("b.z", "c.y", "direct")}
    assert trace("c.y", as_of="2026-10-05T11:00:00Z", depth=1)[0] == {("b.x", "c.y", "direct")}
    assert trace("c.y", as_of="2026-09-30")[0] == set()


def test_an_output_that_a_job_stops_writing_still_traces_to_its_last_run(bank, trace):
    outputs = [dataset(name, lineage={"x": "a.x"}) for name in "bc"]
    bank.send(*(event("COMPLETE", "job", f"r{n}", f"2026-10-0{n}T12:00Z", outputs=outputs[: 3 - n]) for n in (1, 2)))
    assert trace("c.x")[0] == {("a.x", "c.x", "direct")}


def test_a_loop_ends_and_is_shown(bank, trace):
    bank.send(writes("one", 1, "SELECT x FROM a", "a", "b"), writes("two", 1, "SELECT x FROM b", "b", "a"))
    assert trace("a.x") == ({("a.x", "b.x", "direct"), ("b.x", "a.x", "direct")}, False)
    bank.send(writes("three", 1, "SELECT x + 1 AS x FROM c", "c", "c"))
    assert trace("c.x") == ({("c.x", "c.x", "direct")}, False)


@pytest.mark.parametrize(
    ("query", "status", "message"),
    [
        ("field=y&depth=-1", 400, "depth"),
        ("field=y&as_of=soon", 400, "as_of"),
        ("field=y&direction=up", 400, "direction"),
        ("field=%00", 400, "NUL"),
        ("", 400, "field"),
        ("field=nothing", 404, "No event has named"),
    ],
)
def test_a_bad_question_is_told_what_is_wrong(chain, people, query, status, message):
    assert (
        message
        in people.auditor.api("GET", f"/trace?namespace=warehouse&name=c&{query}", expect=status).json()["detail"]
    )


@pytest.mark.parametrize("as_of", [None, datetime(2026, 10, 2, tzinfo=UTC)])
@pytest.mark.parametrize(("start", "upstream"), [("y", True), ("keep", False)])
def test_it_reads_no_writer_that_is_off_the_trace(chain, bank, start, upstream, as_of):
    def rows_read():
        with CaptureQueriesContext(connection) as captured:
            assert len(walks.walk_columns(Column.objects.get(name=start), upstream=upstream, as_of=as_of).edges) > 1
        with connection.cursor() as cursor:
            return sum(len(cursor.execute(query["sql"]).fetchall()) for query in list(captured))

    alone = rows_read()
    bank.send(*(writes(f"other{n}", 1, f"SELECT x FROM in{n}", f"in{n}", f"out{n}") for n in range(20)))
    assert rows_read() == alone
