from itertools import combinations

from django.template.loader import render_to_string
from hypothesis import given, settings
from hypothesis import strategies as st

from lineage_app.core.web import layout
from lineage_app.core.web.diagrams import Box, Diagram, Edge, Row


def ends_of(edge):
    points = [tuple(map(int, pair.strip("MC").split(","))) for pair in edge.path.split()]
    return points[0], points[-1]


@settings(deadline=None)
@given(st.data())
def test_any_graph_has_its_boxes_apart_and_its_edges_at_their_sides(data):
    """With cycles, loops, repeated edges, and boxes that nothing joins."""
    sizes = data.draw(st.lists(st.tuples(st.integers(1, 26), st.integers(0, 4)), min_size=1, max_size=14))
    boxes = [Box(f"b{n}", "x" * length, rows=[Row("y") for _ in range(rows)]) for n, (length, rows) in enumerate(sizes)]
    last, anywhere = Box("last", "line", is_last=True), st.sampled_from(boxes)
    pairs = data.draw(st.lists(st.tuples(anywhere, st.sampled_from([*boxes, last])), max_size=25))
    diagram = Diagram([*boxes, last], [Edge(*pair) for pair in pairs])

    for a, b in combinations(diagram.boxes, 2):
        assert a.x + a.width < b.x or b.x + b.width < a.x or a.y + a.height < b.y or b.y + b.height < a.y
    assert all(box.x + box.width < last.x for box in boxes)
    for edge in diagram.edges:
        (x0, y0), (x1, y1) = ends_of(edge)
        assert abs(x0 - edge.start.x - edge.start.width) + abs(y0 - edge.start.y - edge.start.heading_height / 2) < 6
        assert abs(x1 - edge.end.x) + abs(y1 - edge.end.y - edge.end.heading_height / 2) < 6


def test_a_layout_that_runs_out_of_time_costs_the_picture_and_not_the_page(monkeypatch):
    monkeypatch.setattr(layout, "TIME_LIMIT_SECONDS", 0)
    diagram = Diagram([Box("a", "a", width=997)], [])
    assert "could not be drawn" in render_to_string("web/diagram.html", {"diagram": diagram})


def test_a_box_grows_for_capitals_and_wide_letters():
    boxes = [Box(f"b{n}", letter * 25, width=228) for n, letter in enumerate("laAW口")]
    Diagram(boxes, [])
    assert 228 == boxes[0].width < boxes[1].width < boxes[2].width < boxes[3].width == boxes[4].width
