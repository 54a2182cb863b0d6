"""That a line's trace holds together, and that its hops are what their runs reported."""

import json
from collections import defaultdict
from functools import lru_cache
from hashlib import sha256

from tieout_client.packs import Document, require
from tieout_client.packs.journal import Journal
from tieout_client.packs.runs import Reported

STATUSES = ("broken", "recorded", "proven")
WITHOUT_EVENTS = "runs against their events, which are left out"
TOLD_MORE = "runs whose events also name other snapshots or SQL than the trace has"


def identity(tables: Document, key: str) -> str:
    """Each line has its own copy of a table, so the key alone does not show that two are the same."""
    keys = [key, *(read["table"] for read in tables[key]["hop"]["reads"])]
    return sha256(json.dumps([keys, [tables[each] for each in keys]]).encode()).hexdigest()


class Hops:
    def __init__(self, filing: Document, journal: Journal) -> None:
        self._filing, self._journal = filing, journal
        # By what could not be tested: the ids of those runs.
        self.untested: dict[str, set[str]] = defaultdict(set)
        self._checked: set[str] = set()
        self.reported = lru_cache(maxsize=16)(self._reported)

    def check_line(self, line: Document) -> None:
        code, cell, tables = line["definition"]["code"], line["cell"], line["trace"]["tables"]
        statuses, earlier = [cell["verdict"]["status"]], set()
        for key, table in tables.items():
            hop = table["hop"]
            statuses.append(status := cell["hops" if hop else "sources"][key]["verdict"]["status"])
            is_whole = all(read["table"] in earlier for read in hop["reads"]) if hop else table["ending"]
            require(is_whole, f"The trace of line {code} does not hold together at {table['name']}.")
            earlier.add(key)
            if status == "proven":
                can_be = hop["reads"] and not hop["conflicts"] if hop else table["ending"] == "system_of_record"
                require(can_be, f"{table['name']} is called proven in line {code}, and its own record says otherwise.")
            if hop:
                is_listed = table["reconciliation_pk"] or hop["run_id"] in self._filing["runs"]
                require(is_listed, f"It lacks the run {hop['run_id']}.")
                if status == "proven" or key in self._filing["replays"]:
                    self._check_hop(tables, key)
        is_earned = STATUSES.index(line["status"]) <= min(map(STATUSES.index, statuses))
        require(is_earned, f"Line {code} is called {line['status']}, and a part of it is not.")
        if line["computed"] is not None:
            last, (_, name) = [*tables.values()][-1], line["definition"]["dataset"]
            is_named = name.lower() in (each.lower() for each in (last["name"], *last["other_names"]))
            require(is_named and last["hop"], f"Line {code} is traced from another table than {name}.")

    def _reported(self, run_id: str) -> Reported | None:
        entries = [self._journal.entry(each) for each in self._filing["runs"][run_id]["entries"]]
        return None if any(each.payload is None for each in entries) else Reported(run_id, entries)

    def _check_hop(self, tables: Document, key: str) -> None:
        if (same := identity(tables, key)) in self._checked:
            return
        self._checked.add(same)
        output, hop = tables[key], tables[key]["hop"]
        run_id, inputs = hop["run_id"], [tables[read["table"]] for read in hop["reads"]]
        if output["reconciliation_pk"]:
            self._check_export(output, inputs)
        elif (reported := self.reported(run_id)) is None:
            self.untested[WITHOUT_EVENTS].add(run_id)
        else:
            _check_run(reported, output, inputs)
            # No fault, since an event can come after the line was signed.
            if _tells_more(reported, output, inputs):
                self.untested[TOLD_MORE].add(run_id)

    def _check_export(self, export: Document, inputs: list[Document]) -> None:
        asked = [each.payload for each in self._journal.of_kind("reconciliation_started")]
        snapshots = {each["snapshot"] for each in (export, *inputs)}
        is_there = any(each and {each["left"], each["right"]} == snapshots for each in asked)
        require(
            not export["hop"]["sql"] and (is_there or None in asked),
            f"The journal has no reconciliation of that snapshot of {export['name']}.",
        )
        if not is_there:
            self.untested["reconciliations against their entries, which are left out"].add(export["hop"]["run_id"])


def _check_run(reported: Reported, output: Document, inputs: list[Document]) -> None:
    hop = output["hop"]
    lacking = f"No event of the run {hop['run_id']}"
    written = reported.names_of(output["snapshot"], is_output=True)
    require(written & {"", output["name"]}, f"{lacking} names that snapshot of {output['name']} as its output.")
    for table in inputs:
        is_read = reported.names_of(table["snapshot"], is_output=False)
        require(is_read, f"{lacking} names that snapshot of {table['name']} as its input.")
    require(not hop["sql"] or (hop["sql"], hop["dialect"]) in reported.scripts, f"{lacking} has that SQL.")
    for name, value in hop["parameters"].items():
        require((name, value) in reported.parameters, f"{lacking} has that value of the parameter {name}.")


def _tells_more(reported: Reported, output: Document, inputs: list[Document]) -> bool:
    read, hop = {each["snapshot"] for each in inputs}, output["hop"]
    written = reported.snapshots_by_name(is_output=True).get(output["name"], {output["snapshot"]})
    return (
        any(read.isdisjoint(each) for each in reported.snapshots_by_name(is_output=False).values())
        or output["snapshot"] not in written
        or bool(reported.scripts and not hop["sql"])
    )
