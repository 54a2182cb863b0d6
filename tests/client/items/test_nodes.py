import asyncio
import sqlite3
from operator import add

import pytest

from tests.client.items.support import births, discard, fates, flaky, parents, pipeline, refusing
from tieout_client.items import Cardinality, Outcome

WRITTEN = ("load", Outcome.CONSUMED_WITHOUT_EMISSION)


def test_an_item_keeps_its_identity_when_others_are_dropped(run):
    flow, written = pipeline(), []
    stream = flow.source("read", [1, 2, 3], key=lambda n: ("fee", n)).filter("odd", lambda n: n % 2)
    stream.map("cents", lambda n: n * 100).sink("load", written.append, key=lambda n: (n, "USD"))
    run(flow)
    assert written == [100, 300]
    assert fates(flow) == {"fee|1": WRITTEN, "fee|2": ("odd", Outcome.FILTERED_OUT), "fee|3": WRITTEN}
    last = flow.collector.history("fee|3")[-1]
    assert (last.traversal_path, last.output_key, last.data) == (("read", "odd", "cents", "load"), "300|USD", 300)


def test_flat_map_bears_children_and_ends_their_parent(run):
    flow = pipeline()
    flow.source("read", [0, 2], key=str).flat_map("split", range).sink("load", discard)
    run(flow)
    assert parents(flow, "split") == {"2#0": ("2",), "2#1": ("2",)}
    assert fates(flow) == {"0": ("split", Outcome.CONSUMED_WITHOUT_EMISSION), "2": ("split", Outcome.EMITTED)}
    end = flow.collector.history("2")[-1]
    assert (end.cardinality, end.output_emission_count, end.contributor_correlation_ids) == (Cardinality.MANY, 2, ())


@pytest.mark.parametrize("keep", [False, True])
def test_a_join_tells_apart_parents_with_the_same_id(run, keep):
    flow, written = pipeline(), []
    rates = flow.source("rates", [1, 3], key=str)
    flow.source("read", [1, 2], key=str).join("priced", rates, on=int, keep_unmatched=keep).sink("load", written.append)
    run(flow)
    assert written == [(1, 1), (2, None)][: 1 + keep]
    child = births(flow, "priced")["1+1"]
    assert (child.contributor_origins, child.outcome, child.guessed) == (("read", "rates"), Outcome.JOINED, False)
    joined, unmatched = ("priced", Outcome.JOINED), ("priced", Outcome.CONSUMED_WITHOUT_EMISSION)
    assert fates(flow) == {"1": joined, "2": joined if keep else unmatched}
    assert fates(flow, "rates") == {"1": joined, "3": unmatched}
    assert {record.origin for record in flow.collector.history("1", "rates")} == {"rates"}


def test_joined_ids_do_not_collide():
    flow = pipeline()
    right = flow.source("right", ["c", "b+c"], key=str)
    flow.source("read", ["a", "a+b"], key=str).join("all", right, on=bool).sink("load", discard)
    flow.run()
    assert len(births(flow, "all")) == 4


def test_an_aggregate_names_its_direct_parents_and_leaves_out_what_it_skipped(run):
    flow, written = pipeline(), []
    stream = flow.source("read", [1, 2, 3, 4], key=str).flat_map("copy", lambda n: [n], key=lambda n: f"c{n}")
    totals = stream.aggregate("sum", by=lambda n: n % 2, initial=int, add=lambda t, n: t + refusing(4)(n), skip=True)
    totals.sink("load", written.append)
    run(flow)
    assert written == [(1, 4), (0, 2)]
    assert parents(flow, "sum") == {"1": ("c1", "c3"), "0": ("c2",)}
    assert not any(record.guessed for record in flow.collector.records())
    assert [fates(flow, "copy")[name][1] for name in ("c1", "c4")] == [Outcome.AGGREGATED, Outcome.FILTERED_OUT]
    assert flow.collector.ancestry("0", "sum") == [("copy", "c2"), ("read", "2")]


def test_a_total_that_a_failed_item_may_have_changed_is_guessed():
    def collect(total, n):
        total.append(n)
        refusing(2)(n)
        return total

    flow = pipeline()
    flow.source("read", [1, 2], key=str).aggregate("all", by=bool, initial=list, add=collect, skip=True).sink(
        "load", discard
    )
    flow.run()
    assert births(flow, "all")["True"].guessed


def test_a_new_item_with_unsampled_parents_is_guessed():
    flow = pipeline(sample_every=3)
    flow.source("read", range(1, 40), key=str).aggregate("sum", by=bool, initial=int, add=add).sink("load", discard)
    flow.run()
    total = births(flow, "sum")["True"]
    assert (total.guessed, total.input_contributor_count) == (True, 39)
    assert total.contributor_correlation_ids == tuple(fates(flow))


@pytest.mark.parametrize("node", ["filter", "map", "sink"])
def test_a_failed_item_is_dead_lettered_without_the_message(run, node):
    flow, letters = pipeline(), []
    stream = getattr(flow.source("read", [1, 2], key=str), node)(
        "check", refusing(1), retries=2, dead_letter=lambda item, error: letters.append((item, type(error)))
    )
    if node != "sink":
        stream.sink("load", discard)
    run(flow)
    end = flow.collector.history("1")[-1]
    assert (letters, end.outcome, end.retry_count, end.error) == (
        [(1, ValueError)],
        Outcome.DEAD_LETTERED,
        2,
        "ValueError",
    )
    assert "4417" not in str(end.as_json())
    assert fates(flow)["2"][1] is Outcome.CONSUMED_WITHOUT_EMISSION


def test_a_dead_letter_that_cannot_be_kept_fails_the_run():
    flow = pipeline()
    flow.source("read", [1], key=str).sink("load", refusing(1), dead_letter=lambda item, error: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        flow.run()
    assert fates(flow) == {"1": ("load", Outcome.ERROR)}


def test_a_retried_flat_map_waits_and_gives_each_output_once(monkeypatch):
    flow, written, waits, check = pipeline(), [], [], flaky(2)
    monkeypatch.setattr("tieout_client.items.runtimes.time.sleep", waits.append)

    def split(n):
        yield n
        yield check(-n)

    flow.source("read", [1], key=str).flat_map("split", split, retries=3, retry_delay=5).sink("load", written.append)
    flow.run()
    assert (written, waits, flow.collector.history("1")[-1].retry_count) == ([1, -1], [5, 5], 2)


def test_a_failed_run_ends_the_items_that_nodes_were_holding(run):
    flow = pipeline()
    stream = flow.source("read", [1, 2, 3], key=str).map("check", refusing(2))
    stream.aggregate("sum", by=bool, initial=int, add=add).sink("load", discard)
    with pytest.raises(ValueError, match="closed"):
        run(flow)
    assert fates(flow) == {"1": ("check", Outcome.ERROR), "2": ("check", Outcome.ERROR)}
    assert flow.report.failed


def test_async_sources_and_functions_share_one_loop(run):
    flow, written, loops = pipeline(), [], set()

    async def numbers(count):
        for n in range(count):
            yield await same(n)

    async def same(value):
        await asyncio.sleep(0)
        loops.add(asyncio.get_running_loop())
        return value

    async def write(n):
        written.append(await same(n))

    stream = flow.source("read", numbers(4), key=str).filter("some", same).queue("ahead").flat_map("split", numbers)
    stream.batch("all", same).batch("sorted", sorted).sink("load", lambda n: write(n))
    run(flow)
    assert (written, len(loops), flow.collector.unresolved()) == ([0, 0, 0, 1, 1, 2], 1, [])


def test_an_async_sink_that_fails_has_not_written(run):
    async def write(n):
        refusing(1)(n)

    flow = pipeline()
    flow.source("read", [1, 2], key=str).sink("load", write, skip=True)
    run(flow)
    assert fates(flow) == {"1": ("load", Outcome.FILTERED_OUT), "2": WRITTEN}


def test_run_calls_plain_functions_in_the_callers_thread_with_no_loop():
    flow, written, database = pipeline(), [], sqlite3.connect(":memory:")
    stream = flow.source("read", database.execute("SELECT 7")).map(
        "nested", lambda row: asyncio.run(asyncio.sleep(0, row))
    )
    stream.sink("load", written.append)
    flow.run()
    database.close()
    assert written == [(7,)]


@pytest.mark.parametrize("between", [lambda s: s, lambda s: s.queue("ahead"), lambda s: s.batch("all", sorted)])
def test_a_cancelled_run_is_reported_as_failed_and_leaves_nothing_unresolved(between):
    flow = pipeline()

    async def main():
        async def stalled():
            yield 1
            task.cancel()
            await asyncio.Event().wait()

        between(flow.source("read", stalled(), key=str)).sink("load", discard)
        task = asyncio.create_task(flow.run_async())
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert (flow.report.failed, flow.collector.unresolved(), list(fates(flow))) == (True, [], ["1"])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda s: s.map("read", str), "already has a node"),
        (lambda s: (s.map("a", str), s.map("b", str)), "only one node"),
        (lambda s: s.join("a", s, on=str), "only one node"),
        (lambda s: s.join("a", pipeline().source("b", []), on=str), "another pipeline"),
        (lambda s: s.map("a", str, skip=True, dead_letter=print), "not both"),
        (lambda s: s.map("a", str, retries=-1), "retries is -1"),
        (lambda s: s.queue("a", 0), "capacity is 0"),
        (lambda s: s.queue("a", when_full="drop"), "drop_newest"),
        (lambda s: s.batch("a", list, size=0), "size is 0"),
        (lambda s: s.sink("a", lambda item: (yield item)), "would write nothing"),
        (lambda s: s.map("a", str), "Nothing reads from a"),
    ],
)
def test_a_misbuilt_pipeline_is_refused(build, message):
    flow = pipeline()
    with pytest.raises((ValueError, TypeError), match=message):
        (build(flow.source("read", [])), flow.run())
