import asyncio
import threading
from operator import add

import pytest

from tests.client.items.support import births, counted, discard, fates, parents, pipeline, refusing
from tieout_client.items import Outcome, Overflow


def by_value(inputs, outputs):
    return [[inputs.index(output)] for output in outputs]


@pytest.mark.parametrize("size", [None, 3])
def test_a_mapper_says_which_inputs_made_each_output(run, size):
    def top_two(batch):
        return sorted(batch)[1:]

    flow = pipeline()
    flow.source("read", [3, 1, 2], key=str).batch("top", top_two, size=size, mapper=by_value, key=float).sink(
        "load", discard
    )
    run(flow)
    assert parents(flow, "top") == {"2.0": ("2",), "3.0": ("3",)}
    assert fates(flow)["1"] == ("top", Outcome.CONSUMED_WITHOUT_EMISSION)
    assert fates(flow)["3"] == ("top", Outcome.EMITTED)
    assert not any(record.guessed for record in flow.collector.records())


@pytest.mark.parametrize(("size", "guessed"), [(None, True), (2, True), (1, False)])
def test_without_a_mapper_only_a_batch_of_one_is_certain(size, guessed):
    flow = pipeline()
    flow.source("read", [2, 1], key=str).batch("sort", sorted, size=size).sink("load", discard)
    flow.run()
    assert [record.guessed for record in births(flow, "sort").values()] == [guessed, guessed]


def test_an_output_that_came_of_no_input_is_recorded_and_flagged():
    flow = pipeline()
    flow.source("read", []).batch("trailer", lambda _: ["END"], mapper=lambda *_: [[]]).sink("load", discard)
    flow.run()
    [record] = births(flow, "trailer").values()
    assert (record.guessed, record.traversal_path) == (True, ("read", "trailer"))


@pytest.mark.parametrize("answer", [[], [[-1]], [[1]]])
def test_a_wrong_mapping_fails_the_run(answer):
    flow = pipeline()
    flow.source("read", [1]).batch("copy", list, mapper=lambda *_: answer).sink("load", discard)
    with pytest.raises(ValueError, match="mapper of node copy"):
        flow.run()


def test_a_failed_batch_is_dead_lettered_whole():
    flow, letters = pipeline(), []
    stream = flow.source("read", [1, 2, 3], key=str)
    stream.batch("post", refusing([1, 2]), size=2, dead_letter=lambda item, _: letters.append(item)).sink(
        "load", discard
    )
    flow.run()
    assert letters == [1, 2]
    assert [outcome for _, outcome in fates(flow).values()] == [Outcome.DEAD_LETTERED] * 2 + [Outcome.EMITTED]


def read_ahead(run, flow, between, total=30):
    """The most items that had been read beyond the one being written."""
    read, leads = [], []
    between(flow.source("read", counted(total, read), key=str)).sink("load", lambda n: leads.append(len(read) - n - 1))
    run(flow)
    assert (len(leads), flow.collector.unresolved()) == (total, [])
    return max(leads)


@pytest.mark.parametrize(
    ("cap", "policy", "lead", "guessed", "warnings"),
    [
        (None, "strict", 29, False, 0),
        (30, "strict", 29, False, 0),
        (5, "degrade", 5, True, 1),
        (5, "warn_continue", 29, False, 1),
    ],
)
def test_the_cap_and_the_policy_decide_how_much_a_batch_holds(run, caplog, cap, policy, lead, guessed, warnings):
    flow = pipeline(materialization_cap=cap, overflow_policy=policy)
    assert read_ahead(run, flow, lambda stream: stream.batch("copy", iter, mapper=by_value)) == lead
    assert {record.guessed for record in births(flow, "copy").values()} == {guessed}
    assert list(parents(flow, "copy").values()) == [(str(n),) for n in range(30)]
    assert caplog.text.count("Node copy holds more") == warnings


@pytest.mark.parametrize(
    "node",
    [lambda s: s.batch("big", list, mapper=by_value), lambda s: s.aggregate("big", by=bool, initial=int, add=add)],
)
def test_strict_names_the_node_and_the_cap(run, node):
    flow = pipeline(materialization_cap=2, overflow_policy="strict")
    node(flow.source("read", range(9))).sink("load", discard)
    with pytest.raises(Overflow, match=r"Node big .* of 2 items"):
        run(flow)
    assert flow.collector.unresolved() == []


def test_a_degraded_aggregate_has_the_right_total_and_partial_parents():
    flow, written = pipeline(materialization_cap=2), []
    flow.source("read", [1, 2, 3], key=str).aggregate("sum", by=bool, initial=int, add=add).sink("load", written.append)
    flow.run()
    assert (written, parents(flow, "sum"), births(flow, "sum")["True"].guessed) == (
        [(True, 6)],
        {"True": ("1", "2")},
        True,
    )


def test_without_a_queue_nothing_is_read_ahead(run):
    assert read_ahead(run, pipeline(), lambda stream: stream.map("same", int).flat_map("one", lambda n: [n])) == 0


@pytest.mark.parametrize("size", [1, 4])
def test_a_queue_reads_ahead_by_the_buffer_size_and_no_further(run, size):
    flow, read, leads = pipeline(adapter_buffer_size=size), [], []

    async def slow(n):
        while len(read) < min(n + 1 + size, 12):
            await asyncio.sleep(0)
        for _ in range(10):
            await asyncio.sleep(0)
        leads.append(len(read) - n - 1)

    flow.source("read", counted(12, read)).queue("ahead").sink("load", slow)
    run(flow)
    assert max(leads) == size


@pytest.mark.parametrize(("when_full", "kept"), [("drop_newest", [0, 1, 2]), ("drop_oldest", [0, 4, 5])])
@pytest.mark.parametrize("recorded", [True, False])
def test_a_full_queue_drops_and_records_it_if_asked(when_full, kept, recorded):
    flow, written = pipeline(emit_backpressure_drop_records=recorded), []
    writing, all_read = threading.Event(), threading.Event()

    def burst():
        yield 0
        writing.wait(10)
        yield from range(1, 6)
        all_read.set()

    def write(n):
        writing.set()
        all_read.wait(10)
        written.append(n)

    flow.source("read", burst(), key=str).queue("ahead", 2, when_full=when_full).sink("load", write)
    flow.run()
    lost = [str(n) for n in range(6) if n not in kept]
    dropped = [name for name, fate in fates(flow).items() if fate == ("ahead", Outcome.DROPPED_BY_BACKPRESSURE)]
    assert (written, dropped, flow.collector.unresolved()) == (kept, *((lost, []) if recorded else ([], lost)))


@pytest.mark.parametrize(("before", "after"), [(3, None), (None, 3)])
def test_a_failure_on_either_side_of_a_queue_stops_both(run, before, after):
    flow, read, threads = pipeline(), [], set(threading.enumerate())
    stream = flow.source("read", counted(1000, read), key=str).map("check", refusing(before))
    stream.queue("ahead", 2).sink("load", refusing(after))
    with pytest.raises(ValueError, match="closed"):
        run(flow)
    assert len(read) <= 6
    assert [fates(flow)[name][1] for name in "23"] == [Outcome.CONSUMED_WITHOUT_EMISSION, Outcome.ERROR]
    assert (flow.collector.unresolved(), set(threading.enumerate()) - threads) == ([], set())
