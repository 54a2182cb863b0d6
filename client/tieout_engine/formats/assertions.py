"""Reads the results of tests from an OpenLineage event. The server and the offline verifier share it.

It takes no observed value from a result, since that can be a row's.
"""

import operator
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from enum import StrEnum
from typing import NamedTuple

from tieout_engine.errors import BadInput
from tieout_engine.formats.nodes import Node
from tieout_engine.names import Name

FACET = "dataQualityAssertions"
_FACETS = (FACET, "greatExpectations_assertions")
_HOLDERS = ("facets", "inputFacets", "outputFacets")
_MILD = ("warn", "warning", "info")
_THRESHOLD = re.compile(r"\s*(>=?)\s*([0-9]{1,18})\s+([0-9]{1,18})")


class Outcome(StrEnum):
    """What came of a test. The worst is first."""

    FAILED = "failed"
    ERRORED = "errored"  # it could not be run, so it says nothing of the data
    WARNED = "warned"
    SKIPPED = "skipped"
    PASSED = "passed"


_STATUSES = {
    "pass": Outcome.PASSED,
    "fail": Outcome.FAILED,
    "warn": Outcome.WARNED,
    "error": Outcome.ERRORED,
    "skip": Outcome.SKIPPED,
    "skipped": Outcome.SKIPPED,
}
_SUCCESSES = {"true": Outcome.PASSED, "false": Outcome.FAILED}


class Assertion(NamedTuple):
    dataset: Name
    # Whether the dataset is one of the event's outputs.
    is_output: bool
    # Of the dataset, if the same event names one.
    version: str
    name: str
    column: str
    outcome: Outcome
    # Whether the emitter says what it observed. dbt-ol does so only for a test that ran.
    is_measured: bool


def read_assertions(event: Node, errors: AbstractContextManager[object]) -> list[Assertion]:
    """Returns each result that an event states, once. One that cannot be read raises BadInput inside `errors`."""
    found = []
    for dataset, is_output, results in _stated(event, errors):
        with errors:
            for result in results:
                with errors:
                    found.append(_assertion(result, dataset, is_output, event))
    return list(dict.fromkeys(found))


def _stated(event: Node, errors: AbstractContextManager[object]) -> list[tuple[Node, bool, Node]]:
    """Returns each list of results, with its dataset and whether that is an output."""
    found = []
    with errors:
        is_of_a_dataset = event["dataset"] and not event["job"]
        inputs, outputs = (
            ([event["dataset"]], []) if is_of_a_dataset else (list(event["inputs"]), list(event["outputs"]))
        )
        for is_output, side in ((False, inputs), (True, outputs)):
            found += [(each, is_output, results) for each in side for results in _results_on(each, errors)]
        if not found and (tests := event["run"]["facets"]["test"]["tests"]):
            # The run's `test` facet names no dataset. dbt's output is a table for the failing rows.
            is_output = bool(outputs) and not _is_from_dbt_ol(event)
            found = [(each, is_output, tests) for each in (outputs if is_output else inputs)]
    return found


def _results_on(dataset: Node, errors: AbstractContextManager[object]) -> Iterator[Node]:
    for holder in _HOLDERS:
        # On plain values, since every dataset of every event comes here and few have tests.
        if type(dataset.value) is dict and type(facets := dataset.value.get(holder)) is dict:
            for facet in filter(facets.get, _FACETS):
                with errors:
                    yield dataset[holder][facet]["assertions"]


def _assertion(result: Node, dataset: Node, is_output: bool, event: Node) -> Assertion:
    name = result["name"].text() or (result["expectationType"] or result["assertion"]).required_text()
    outcome = _STATUSES.get(result["status"].text().lower()) or _SUCCESSES.get(result["success"].text().lower())
    if outcome is None:
        raise result["success"].complaint("Expected true or false.")
    if _is_from_dbt_ol(event):
        name = name.split(".")[2] if name.startswith("test.") and name.count(".") > 1 else name
        outcome = _as_dbt_meant(result, event) if outcome is Outcome.FAILED else outcome
    if outcome in (Outcome.FAILED, Outcome.ERRORED) and result["severity"].text().lower() in _MILD:
        outcome = Outcome.WARNED
    column, is_measured = result["column"].text(), bool(result["actual"])
    return Assertion(dataset.name(), is_output, _version(dataset), name, column, outcome, is_measured)


def _version(dataset: Node) -> str:
    with suppress(BadInput):  # the result still counts
        text = dataset["facets"]["version"]["datasetVersion"].text().strip()
        return text.lower() if text.lower().startswith("sha256:") else text
    return ""


def _is_from_dbt_ol(event: Node) -> bool:
    return "/integration/dbt" in event["producer"].any_as_text()


def _as_dbt_meant(result: Node, event: Node) -> Outcome:
    """Returns dbt's own outcome of what dbt-ol calls a failure, which is anything but a pass."""
    count, threshold = result["actual"].any_as_text(), result["expected"].any_as_text()
    if event["eventType"].text().upper() == "ABORT":
        return Outcome.SKIPPED
    # Its older releases give neither a name nor a count.
    if result["name"] and (not count or count == threshold == "0"):
        return Outcome.ERRORED
    if stated := _THRESHOLD.fullmatch(f"{threshold} {count}"):
        is_past = {">": operator.gt, ">=": operator.ge}[stated[1]](int(stated[3]), int(stated[2]))
        return Outcome.FAILED if is_past else Outcome.WARNED
    return Outcome.FAILED
