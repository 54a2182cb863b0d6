"""Each shortcut in reading an event gives what the plain way does."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineage_app.formats import openlineage
from lineage_app.formats.column_lineage import fast_edges
from tieout_engine.errors import BadInput
from tieout_engine.formats import json_text
from tieout_engine.formats.nodes import Node

ODD = st.sampled_from([None, "", " ", "\x00", "\ud800", "é", 7, True, [], {}])


def mostly(usual):
    return st.integers(0, 15).flatmap(lambda number: usual if number < 15 else ODD)


WORD = mostly(st.sampled_from(["a", "B", "DIRECT", "indirect", "INDIRECT", "Identity"]))
HOW = st.fixed_dictionaries({}, optional=dict.fromkeys(("type", "subtype", "description"), WORD))
ORIGIN = st.fixed_dictionaries(
    dict.fromkeys(("namespace", "name", "field"), WORD),
    optional={"transformations": mostly(st.lists(mostly(HOW), max_size=2))},
)
COLUMN = st.fixed_dictionaries(
    {"inputFields": mostly(st.lists(mostly(ORIGIN), max_size=2))},
    optional=dict.fromkeys(("transformationType", "transformationDescription"), WORD),
)
MARKS = st.text('[]{}"\\,a', max_size=6)


def test_regular_column_lineage_is_read_as_the_careful_reader_reads_it():
    taken = []

    @settings(max_examples=200)
    @given(st.dictionaries(st.sampled_from(["x", "y", "", "\x00"]), mostly(COLUMN), max_size=2))
    def check(fields):
        if (quickly := fast_edges(fields)) is not None:
            taken.extend(quickly)
            carefully = tuple(openlineage._edges_read_carefully(Node(fields), skipping := openlineage.ErrorCollector()))
            assert (carefully, skipping.notes) == (quickly, [])

    check()
    assert len(taken) > 20


@given(MARKS, MARKS, st.sampled_from([json_text.MAX_DEPTH, json_text.MAX_DEPTH + 1]))
def test_depth_is_counted_outside_strings_alone(key, text, depth):
    document = {key: text}
    for _ in range(depth - 1):
        document = {key: text, "inner": document}
    content = json.dumps(document).encode()
    if depth > json_text.MAX_DEPTH:
        with pytest.raises(BadInput, match="nested"):
            json_text.read_object(content)
    else:
        assert json_text.read_object(content) == document


@given(st.lists(st.dictionaries(MARKS, st.lists(MARKS, max_size=2), max_size=2) | MARKS, max_size=4), st.booleans())
def test_an_array_splits_the_same_at_once_and_item_by_item(items, is_indented):
    content = json.dumps(items, indent=2 if is_indented else None).encode()
    assert list(json_text.array_items(content)) == list(json_text._items_one_by_one(content))
