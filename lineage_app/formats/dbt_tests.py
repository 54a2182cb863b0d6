"""Reads the results of dbt's data tests from its artifacts, as OpenLineage assertions."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from tieout_engine.formats.nodes import Node


class Tested(NamedTuple):
    assertion: dict[str, Any]
    # Empty if it was skipped.
    started_at: str


def results_by_table(
    results: Node, node_of: Callable[[str], Node], inputs_of: Callable[[Node], list[Node]]
) -> dict[str, list[Tested]]:
    """Returns the results by the id of each table that they are about.

    That is the table that a test is attached to, or else each one that it reads. An ephemeral model is no table, so
    its tests go to those that it is made from.
    """
    found = defaultdict(list)
    for result in results["results"]:
        # An earlier client sent the results without their tests.
        if not (unique_id := result["unique_id"].text()).startswith("test.") or not (test := node_of(unique_id)):
            continue
        subjects = [each.text() for each in (test["attached_node"],) if each] or test["depends_on"]["nodes"].value
        for table in inputs_of(Node({"depends_on": {"nodes": subjects}})):
            table_id = table["unique_id"].text()
            started = (each["started_at"].text() for each in result["timing"] if each["name"].text() == "execute")
            column = test["column_name"].text() if subjects == [table_id] else ""
            found[table_id].append(Tested(_assertion(test, result["status"].text(), column), next(started, "")))
    return found


def _assertion(test: Node, status: str, column: str) -> dict[str, Any]:
    """Returns an assertion with dbt's `status` too, since `success` cannot tell a failure from an error or a skip."""
    return {
        "assertion": (test["test_metadata"]["name"] or test["name"]).text(),
        "name": test["name"].text(),
        "success": status == "pass",
        "status": status,
        "severity": test["config"]["severity"].text().lower() or "error",
    } | ({"column": column} if column else {})
