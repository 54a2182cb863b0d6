from dataclasses import replace
from operator import add

import pytest

from tests.client.items.support import births, discard, fates, pipeline
from tieout_client.items import Options, Outcome, Tracker


def tracker(**options):
    return Tracker("fees", items=Options.complete(**options))


def test_a_loop_gives_the_same_records_as_a_pipeline():
    flow = pipeline()
    stream = flow.source("read", [1, 2, 3], key=str, dataset="in").filter("odd", lambda n: n % 2)
    stream.aggregate("sum", by=bool, initial=int, add=add).sink("load", discard, key=len, dataset="out")
    flow.run()

    with tracker() as loop:
        kept = []
        for n in [1, 2, 3]:
            item = loop.source("read", n, key=n, dataset="in")
            if n % 2:
                loop.step("odd", item, n)
                kept.append(item)
            else:
                loop.end("odd", item, Outcome.FILTERED_OUT)
        loop.sink("load", loop.merge("sum", kept, (True, 4), key=True), key=2, dataset="out")

    def facts(each):
        records = [replace(record, pipeline_id="", timestamp=None) for record in each.collector.records()]
        nodes = [(node.id, node.input_type, node.output_type, node.dataset) for node in each.report.nodes]
        return records, nodes, each.report.edges, each.report.record_count

    assert facts(loop) == facts(flow)
    assert [node.kind for node in loop.report.nodes] == ["source", "other", "other", "sink"]


def test_a_forgotten_item_is_unresolved_even_if_another_with_its_id_ended():
    with tracker() as loop:
        loop.source("read", key="a")
        loop.sink("load", loop.source("read", key="a"))
    assert loop.collector.unresolved() == ["a"]


def test_a_failed_block_ends_its_items():
    def work():
        with loop:
            loop.source("read", key="a")
            raise KeyError

    loop = tracker()
    with pytest.raises(KeyError):
        work()
    assert (fates(loop), loop.report.failed) == ({"a": ("read", Outcome.ERROR)}, True)


def test_unsampled_parents_make_a_child_guessed():
    with tracker(sample_every=3) as loop:
        loop.merge("sum", [loop.source("read", key=n) for n in range(30)], key="all")
    assert births(loop, "sum")["all"].guessed


def test_a_sink_whose_first_item_failed_is_still_a_sink():
    with tracker() as loop:
        loop.end("load", loop.source("read", key="a"), Outcome.DEAD_LETTERED, error=OSError("disk"))
        loop.sink("load", loop.source("read", key="b"), dataset="out")
    assert (loop.report.nodes[1].kind, loop.report.nodes[1].dataset) == ("sink", "out")
    assert loop.collector.history("a")[-1].error == "OSError"


def test_misuse_that_would_falsify_the_records_is_refused():
    with tracker() as loop:
        item = loop.source("read", key="a")
        loop.sink("load", item)
        with pytest.raises(ValueError, match="has ended"):
            loop.sink("load", item)
        with pytest.raises(ValueError, match="another kind"):
            loop.end("load", loop.source("read", key="b"), Outcome.CONSUMED_WITHOUT_EMISSION)
        with pytest.raises(ValueError, match="no parents"):
            loop.derive("sum", [], key="c")
    with pytest.raises(RuntimeError, match="not running"):
        loop.source("read")
