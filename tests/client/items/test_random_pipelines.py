import asyncio
from collections import Counter
from operator import add

from hypothesis import given, settings
from hypothesis import strategies as st

from tieout_client.items import Options, Pipeline

RIGHT = [0, 1, 1, 5]


def totals(numbers):
    groups = {}
    for n in numbers:
        groups[n % 3] = groups.get(n % 3, 0) + n
    return list(groups.values())


# Each node, beside what it means in plain Python.
NODES = {
    "filter": (lambda f, s, name: s.filter(name, lambda n: n % 3), lambda ns: [n for n in ns if n % 3]),
    "skip": (lambda f, s, name: s.map(name, lambda n: 60 // n, skip=True), lambda ns: [60 // n for n in ns if n]),
    "flat_map": (
        lambda f, s, name: s.flat_map(name, lambda n: [n] * (n % 3)),
        lambda ns: [n for n in ns for _ in range(n % 3)],
    ),
    "join": (
        lambda f, s, name: s.join(name, f.source(f"{name}_right", RIGHT), on=lambda n: n % 4, combine=add),
        lambda ns: [n + r for n in ns for r in RIGHT if n % 4 == r % 4],
    ),
    "aggregate": (
        lambda f, s, name: s.aggregate(name, by=lambda n: n % 3, initial=int, add=add, finish=lambda _, t: t),
        totals,
    ),
    "pairs": (
        lambda f, s, name: s.batch(name, lambda ns: [sum(ns)], size=2, mapper=lambda ins, _: [range(len(ins))]),
        lambda ns: [sum(ns[i : i + 2]) for i in range(0, len(ns), 2)],
    ),
    "sort": (lambda f, s, name: s.batch(name, sorted), sorted),
    "twice": (
        lambda f, s, name: s.batch(name, lambda ns: (n for n in ns for _ in "ab")),
        lambda ns: [n for n in ns for _ in "ab"],
    ),
    "first": (
        lambda f, s, name: s.batch(name, lambda ns: [next(ns, 7)], mapper=lambda ins, _: [[0] if ins else []]),
        lambda ns: ns[:1] or [7],
    ),
    "queue": (lambda f, s, name: s.queue(name, 2), list),
}
OPTIONS = st.builds(
    Options.complete,
    sample_every=st.sampled_from([1, 1, 2]),
    materialization_cap=st.sampled_from([None, 1, 3]),
    max_hop_records_per_item=st.sampled_from([1, 256]),
    emit_intermediate_node_records=st.booleans(),
)


@settings(max_examples=120, derandomize=True)
@given(
    st.lists(st.integers(0, 20), unique=True, max_size=8),
    st.lists(st.sampled_from(list(NODES)), max_size=5),
    st.none() | OPTIONS,
    st.booleans(),
)
def test_a_random_pipeline_agrees_with_plain_python_and_ends_every_item_once(numbers, kinds, options, on_loop):
    flow, written, expected = Pipeline("random", items=options), [], numbers
    stream = flow.source("read", numbers, key=str)
    for place, kind in enumerate(kinds):
        build, plain = NODES[kind]
        stream, expected = build(flow, stream, f"{kind}{place}"), plain(expected)
    stream.sink("load", written.append)
    report = asyncio.run(flow.run_async()) if on_loop else flow.run()
    assert written == expected
    if options:
        records, sources = flow.collector.records(), {node.id for node in report.nodes if node.kind == "source"}
        ends = Counter((each.origin, each.correlation_id) for each in records if each.is_terminal)
        assert (flow.collector.unresolved(), report.record_count) == ([], len(records))
        assert ends == Counter({(each.origin, each.correlation_id) for each in records})
        for each in records:
            assert each.traversal_path[0] in sources
            assert set(zip(each.contributor_origins, each.contributor_correlation_ids, strict=True)) <= set(ends)
        if options.sample_every == 1:
            assert [each.data for each in records if each.node_id == "load"] == written
