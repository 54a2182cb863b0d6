"""Checks that what a pack says of a filing is what the journal and the signatures say, and that it adds up."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from pathlib import Path

import msgspec

from tieout_client.packs import FILING, MASKED, Document, require
from tieout_client.packs.assertions import check_tests
from tieout_client.packs.hops import HopChecker
from tieout_client.packs.journal import Journal
from tieout_client.packs.lines import BLANK, ENTERED, Line, read_lines
from tieout_client.packs.members import Members
from tieout_client.packs.parts import check_parts
from tieout_client.packs.revisions import Filed
from tieout_client.packs.rows import Rows
from tieout_engine import money
from tieout_engine.bridges import line_verdict
from tieout_engine.threads import second_thread
from tieout_engine.traces import Declared, Hop, Table
from tieout_engine.verdicts import Status, weakest

_STATUSES: tuple[str, ...] = tuple(Status)


class Pack:
    """Holds a pack that has passed its checks. Making one runs them, and raises BadPack."""

    def __init__(self, members: Members, journal: Journal, scratch: Path) -> None:
        self.members, self.journal = members, journal
        self.filing: Document = msgspec.json.decode(members.read(FILING))
        self.statuses = Counter[str]()
        self.row_count = 0
        self.lines_without_sums = 0
        self.masked_lines = 0
        self.blanks_with_values: list[str] = []
        self.proposals_left_out: set[int] = set()
        self.hops = HopChecker(self.filing, journal)
        self._approved = cache(lambda entry: journal.entry(entry).payload)
        self._traces_checked: set[str] = set()
        self._tables: dict[str, Table] = {}
        # By adjustment: the lines that it was entered on, and that have not yet been seen to have it.
        self._owed: dict[int, set[str]] = {}
        # Unzipping and DuckDB do not hold the interpreter, so the rows are added up while the rest is checked.
        with second_thread() as pool:
            reading = pool.submit(Rows, members, self.filing, scratch)
            self.filed = Filed(self.filing, journal)
            self._check_heading()
            self._signed = self._check_signatures()
            self._check_lists()
            expected = []
            for listed, line in zip(self.filing["lines"], self.lines(), strict=True):
                self._check_line(listed, line)
                self.statuses[line.status] += 1
                expected += [(line.code, line.cell.row_count, line.sum_of_rows)] if listed["rows"] else []
            self.rows = reading.result()
        for each in expected:
            self._check_rows(*each)
        self.tests_left_out = check_tests(self.filing, journal, self._tables)
        for number, codes in self._owed.items() if self.filing["is_whole"] else ():
            require(not codes, f"Adjustment {number} is missing from line {min(codes, default='')}.")

    def lines(self) -> Iterator[Line]:
        return read_lines(self.members, self.filing["lines"], self.filed)

    def _check_heading(self) -> None:
        stated = {"currency": money.DOLLAR} | self.filing
        for name in ("report", "title", "entity", "period", "rounding", "currency"):
            require(stated[name] == self.filed.facts[name], f"The filing's {name} is not the one in the journal.")
        codes = [each["code"] for each in self.filing["lines"]]
        require(len(set(codes)) == len(codes), "It has a line twice.")
        every = self.filed.definitions if self.members.has_shared_members else self.filed.values
        is_complete = set(codes) == every.keys() if self.filing["is_whole"] else len(codes) == 1
        require(is_complete, "It lacks some of the filing's lines.")

    def _check_signatures(self) -> list[Document]:
        entries = [self.journal.entry(each["entry"], "filing_signed") for each in self.filing["signatures"]]
        for signature, entry in zip(self.filing["signatures"], entries, strict=True):
            stated = (self.filing["id"], signature["meaning"], signature["name"])
            is_same = stated == (entry.payload["filing"], entry.payload["meaning"], entry.payload["name"])
            # Two filings can have the very same lines. An older signature does not name the entry.
            is_same &= entry.payload.get("filing_entry", self.filing["entry"]) == self.filing["entry"]
            require(is_same, f"The signature as {signature['meaning']} is not the one in the journal.")
            is_whole = entry.payload.get("revisions", self.filed.revisions) == self.filed.revisions
            is_whole &= entry.payload["lines"].keys() == self.filed.values.keys()
            require(is_whole, f"It lacks a change that the draft had when it was signed as {signature['meaning']}.")
        require(len({entry.actor for entry in entries}) == len(entries), "One person has signed it twice.")
        return [entry.payload for entry in entries]

    def _check_lists(self) -> None:
        """Checks the snapshots, proposals and runs that filing.json lists."""
        for name, snapshot in self.filing["snapshots"].items():
            is_itself = not snapshot["member"] or f"sha256:{self.members.sha256(snapshot['member'])}" == name
            require(is_itself, f"{snapshot['member']} is not the snapshot {name}.")
        check_parts(self.members)
        for number, proposal in self.filing["proposals"].items():
            self._check_approval(int(number), proposal)
        for run_id, run in self.filing["runs"].items():
            is_listed = run["approval"] is None or str(run["approval"]) in self.filing["proposals"]
            require(is_listed, f"It lacks the approval of the run {run_id}.")

    def _check_approval(self, number: int, proposal: Document) -> None:
        first = self.journal.entry(proposal["proposed"], f"{proposal['kind']}_proposed")
        approvals = [self.journal.entry(each, "proposal_approved") for each in proposal["approvals"]]
        approvers = [each.actor for each in approvals]
        require(
            approvers and approvers == proposal["approved_by"] and len(set(approvers)) == len(approvers),
            f"The journal has other approvers for proposal {number}.",
        )
        require(first.actor not in approvers, f"Proposal {number} was approved by its own proposer.")
        worded = self.journal.entry(proposal["as_approved"])
        for each in (first, worded, *approvals):
            is_its_own = each.payload is None or each.payload.get("proposal", each.payload.get("id")) == number
            require(is_its_own, f"An entry for proposal {number} is about another.")
        digests = {each.payload["digest"] for each in (worded, *approvals) if each.payload}
        require(len(digests) <= 1, f"Proposal {number} was approved as it read at another time.")
        if any(each.payload is None for each in (first, worded, *approvals)):
            self.proposals_left_out.add(number)

    @property
    def has_masked_copies(self) -> bool:
        return any(name.endswith(MASKED) for name in self.members.listed)

    def _check_line(self, listed: Document, line: Line) -> None:
        code = line.code
        self.masked_lines += bool(line.is_masked and self._signed)
        for signed in self._signed if line.sha256 else ():
            # A signature covers a blank line by leaving it out, unless something is wrong with it.
            digests = signed.get("blanks", {}) if line.value is None else signed["lines"]
            is_same = digests.get(code) == (None if line.status == BLANK else line.sha256)
            require(is_same, f"Line {code} is not what was signed as {signed['meaning']}.")
        self._check_adjustments(line)
        self._check_status(line)
        if line.is_traced:
            if line.trace_sha256 not in self._traces_checked:
                self._traces_checked.add(line.trace_sha256)
                self._tables |= line.trace.tables
                self._check_declarations(line)
            self.hops.check_line(line)
            self._check_bridge(listed, line)
        require(listed["rows"] or line.status != Status.PROVEN, f"Line {code} is called proven, and has no rows.")

    def _check_status(self, line: Line) -> None:
        if line.value is not None:
            allowed = (ENTERED,) if isinstance(line.value, str) else _STATUSES
        elif line.hides_a_value:
            allowed = (Status.BROKEN,)
            self.blanks_with_values.append(line.code)
        else:
            allowed = (BLANK, Status.BROKEN, Status.RECORDED)
        require(line.status in allowed, f"Line {line.code} is called {line.status}, and its value does not allow that.")

    def _check_adjustments(self, line: Line) -> None:
        code = line.code
        is_once = len({each.proposal_id for each in line.adjustments}) == len(line.adjustments)
        require(is_once, f"Line {code} has an adjustment twice.")
        for each in line.adjustments:
            if asked := self._as_approved(each.proposal_id, "adjustment", code):
                amounts = asked.get("lines") or {asked["line"]: asked["amount"]}  # 1.0.0 adjusted one line
                is_same = asked["filing"] == self.filing["id"] and Decimal(amounts.get(code, "NaN")) == each.amount
                require(is_same, f"An adjustment of line {code} is not the one that was approved.")
                self._owed.setdefault(each.proposal_id, {*asked.get("entered", amounts)}).discard(code)
            require(each.proposal_id not in self.filed.lapsed, f"Line {code} has an adjustment that had lapsed.")

    def _check_declarations(self, line: Line) -> None:
        for hop in (table.hop for table in line.trace.tables.values() if table.hop):
            version = {"job": {"namespace": hop.job_namespace, "name": hop.job}, "fingerprint": hop.fingerprint}
            if hop.rule and (added := hop.rule.proposal_id):
                self._check_rule(added, version, hop, line.code)
            for each in hop.declared:
                if each.kind == "parent":
                    self._check_parent(each, line.code)
                elif asked := self._as_approved(each.proposal_id, "declaration", line.code):
                    stated = version | {"kind": each.kind, "subject": each.subject, "value": each.value}
                    is_same = all(asked[name] == value for name, value in stated.items())
                    require(is_same, f"A declaration behind line {line.code} is not the one that was approved.")

    def _check_rule(self, number: int, version: Document, hop: Hop, code: str) -> None:
        if asked := self._as_approved(number, "mend", code):
            stated = version | {"kind": "rule", "transform_version": hop.declared_version}
            is_same = all(asked.get(name) == value for name, value in stated.items())
            is_same &= (asked.get("sql"), asked.get("dialect")) == (hop.sql, hop.dialect)
            require(is_same, f"A rule behind line {code} is not the one that was approved for its version.")

    def _check_parent(self, parent: Declared, code: str) -> None:
        if asked := self._as_approved(parent.proposal_id, "parent", code):
            is_same = asked == {"entity": parent.subject, "parent": parent.value, "as_of": str(parent.as_of)}
            require(is_same, f"A parent behind line {code} is not the one that was approved.")
        is_in_force = parent.as_of and parent.as_of <= self.filed.period
        require(is_in_force, f"A parent behind line {code} holds only after the filing's period.")

    def _as_approved(self, number: int, kind: str, code: str) -> Document | None:
        """Returns the content of a proposal that a line rests on. None if the pack leaves out its wording."""
        proposal = self.filing["proposals"].get(str(number))
        require(proposal and proposal["kind"] == kind, f"Line {code} has an unapproved {kind}.")
        approved = self._approved(proposal["as_approved"])
        return approved["content"] if approved else None

    def _check_bridge(self, listed: Document, line: Line) -> None:
        stated = [(each["kind"], Decimal(each["amount"])) for each in listed["bridge"]]
        parts = line.bridge
        adds_up = money.total(amount for _, amount in stated) == line.filed
        require(adds_up, f"The bridge of line {line.code} does not add up.")
        is_same = sorted(stated) == sorted((part.kind, part.amount) for part in parts)
        require(is_same and line.computed == line.cell.computed, f"The proof of line {line.code} has another bridge.")
        status = Status(line.status)
        is_earned = weakest([status, line_verdict(line.cell, parts, line.scale).status]) == status
        require(is_earned or line.value is None, f"Line {line.code} is called {status}, and a part of it is not.")

    def _check_rows(self, code: str, count: int, total: Decimal | None) -> None:
        listed, added_up = self.rows.totals[code]
        require(listed == count, f"Line {code} has other rows than were proven.")
        require(total in (None, added_up), f"The source rows of line {code} do not add up to its bridge.")
        self.row_count += count
        self.lines_without_sums += total is None
