"""Checks the results of tests that a pack lists against the events that reported them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from tieout_client.packs import Document, require
from tieout_client.packs.journal import Journal
from tieout_engine.errors import BadInput
from tieout_engine.formats.assertions import Assertion, Outcome, read_assertions
from tieout_engine.formats.nodes import Node
from tieout_engine.traces import Table


def check_tests(filing: Document, journal: Journal, tables: Mapping[str, Table]) -> int:
    """Checks that each result was reported, and that none is missing which the traces' own runs reported as failed.

    Returns how many could not be compared, because their events are left out or masked.
    """
    if "tests" not in filing:  # an earlier release's pack
        return 0

    @cache
    def stated_in(number: int) -> dict[tuple[object, ...], list[Assertion]]:
        entry, found = journal.entry(number), dict[tuple[object, ...], list[Assertion]]()
        for each in read_assertions(Node(entry.payload), suppress(BadInput)) if entry.kind == "event" else ():
            found.setdefault((*each.dataset, each.name, each.column, each.outcome), []).append(each)
        return found

    own_entries = {number for run in filing["runs"].values() for number in run["entries"]}
    unchecked = 0
    for test in filing["tests"]:
        require(test["table"] in tables, f"The test {test['name']} is of a table that is on no trace.")
        table, number = tables[test["table"]], test["entry"]
        stated = stated_in(number).get((*test["dataset"], test["name"], test["column"], test["outcome"]))
        if not stated and (number in journal.masked or journal.entry(number).payload is None):
            unchecked += 1
            continue
        require(stated, f"No event says that the test {test['name']} of {table.name} {test['outcome']}.")
        named = {each.version if each.version.startswith("sha256:") else "" for each in stated or ()}
        is_its_own = not table.snapshot or table.batches or number in own_entries or named & {"", table.snapshot}
        require(is_its_own, f"The test {test['name']} was of another snapshot of {table.name}.")

    failures = {
        (each["table"], each["name"], each["column"]) for each in filing["tests"] if each["outcome"] == "failed"
    }
    for run_id, ports in _ports(tables):
        for number in set(filing["runs"][run_id]["entries"]) - journal.masked:
            for each, *_ in stated_in(number).values():
                if each.outcome is Outcome.FAILED and (key := ports.get((each.is_output, *each.dataset))):
                    is_listed = (key, each.name, each.column) in failures
                    require(is_listed, f"It leaves out that the test {each.name} of {each.dataset.name} failed.")
    return unchecked


def _ports(tables: Mapping[str, Table]) -> Iterator[tuple[str, dict[tuple[bool, str, str], str]]]:
    """Yields each hop's run, with its tables' keys by whether they are its output, their namespace and their name."""
    for key, table in tables.items():
        if (hop := table.run) and not hop.is_manual:
            keys = [(True, key), *((False, read.table) for read in hop.reads)]
            ports = {(side, tables[each].namespace, tables[each].name): each for side, each in keys}
            yield from ((run.run_id, ports) for run in hop.every_run)
