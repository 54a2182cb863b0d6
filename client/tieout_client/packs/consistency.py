"""Checks that what a pack says of a filing is what the journal and the signatures say, and that it adds up."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Any

import msgspec

from tieout_client.packs import FILING, MASKED, Document, document_member, require
from tieout_client.packs.hops import HopChecker
from tieout_client.packs.journal import Journal
from tieout_client.packs.lines import Line
from tieout_client.packs.members import Members
from tieout_engine import money
from tieout_engine.bridges import line_verdict
from tieout_engine.traces import Trace
from tieout_engine.verdicts import HopProof, Status, weakest


class Pack:
    """Holds a pack that has passed its checks. Making one runs them, and raises BadPack."""

    def __init__(self, members: Members, journal: Journal) -> None:
        self.members, self.journal = members, journal
        self.filing: Document = json.loads(members.read(FILING))
        self._document = cache(self._read_document)
        self.statuses = Counter[Status]()
        self.row_count = 0
        self.lines_without_sums = 0
        self.masked_lines = 0
        self.proposals_left_out: set[int] = set()
        self.hops = HopChecker(self.filing, journal)
        self.created = self._check_heading()
        self._signed = self._check_signatures()
        for name, snapshot in self.filing["snapshots"].items():
            is_itself = not snapshot["member"] or f"sha256:{members.sha256(snapshot['member'])}" == name
            require(is_itself, f"{snapshot['member']} is not the snapshot {name}.")
        for number, proposal in self.filing["proposals"].items():
            self._check_approval(int(number), proposal)
        for run_id, run in self.filing["runs"].items():
            is_listed = run["approval"] is None or str(run["approval"]) in self.filing["proposals"]
            require(is_listed, f"It lacks the approval of the run {run_id}.")
        for listed, line in self.lines():
            self._check_line(listed, line)
            self.statuses[line.status] += 1

    def lines(self) -> Iterator[tuple[Document, Line]]:
        """Yields each line as filing.json lists it, and as it was signed."""
        for listed in self.filing["lines"]:
            line = msgspec.json.decode(self.members.read(listed["member"]), type=Line)
            if line.hops_sha256:
                line.trace = self._document(line.trace_sha256, Trace)
                line.cell.hops = self._document(line.hops_sha256, dict[str, HopProof]) | line.cell.hops
            yield listed, line

    def _read_document(self, sha256: str, kind: Any) -> Any:
        member = document_member(sha256, is_masked=self._is_masked(sha256))
        require(member in self.members.listed, f"It lacks the document {sha256}.")
        require(member.endswith(MASKED) or self.members.sha256(member) == sha256, f"{member} has another hash.")
        return msgspec.json.decode(self.members.read(member), type=kind)

    def _is_masked(self, sha256: str) -> bool:
        return document_member(sha256, is_masked=True) in self.members.listed

    def _check_heading(self) -> Document:
        created: Document = self.journal.entry(self.filing["entry"], "filing_created").payload
        for name in ("report", "title", "entity", "period", "rounding"):
            require(self.filing[name] == created[name], f"The filing's {name} is not the one in the journal.")
        codes = [each["code"] for each in self.filing["lines"]]
        require(len(set(codes)) == len(codes), "It has a line twice.")
        is_complete = set(codes) == created["values"].keys() if self.filing["is_whole"] else len(codes) == 1
        require(is_complete, "It lacks some of the filing's lines.")
        return created

    def _check_signatures(self) -> list[Document]:
        entries = [self.journal.entry(each["entry"], "filing_signed") for each in self.filing["signatures"]]
        for signature, entry in zip(self.filing["signatures"], entries, strict=True):
            stated = (self.filing["id"], signature["meaning"], signature["name"])
            is_same = stated == (entry.payload["filing"], entry.payload["meaning"], entry.payload["name"])
            # Two filings can have the very same lines. An older signature does not name the entry.
            is_same &= entry.payload.get("filing_entry", self.filing["entry"]) == self.filing["entry"]
            require(is_same, f"The signature as {signature['meaning']} is not the one in the journal.")
        require(len({entry.actor for entry in entries}) == len(entries), "One person has signed it twice.")
        return [entry.payload for entry in entries]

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
        code = listed["code"]
        is_as_filed = line.definition in self.created["lines"] and line.code == code
        is_as_filed &= line.filed == Decimal(self.created["values"][code])
        require(is_as_filed, f"Line {code} is not as it was filed.")
        is_masked = listed["member"].endswith(MASKED)
        self.masked_lines += bool(self._signed) and (
            is_masked or any(map(self._is_masked, (line.trace_sha256, line.hops_sha256)))
        )
        for signed in () if is_masked else self._signed:
            is_as_signed = signed["lines"][code] == self.members.sha256(listed["member"])
            require(is_as_signed, f"Line {code} is not what was signed as {signed['meaning']}.")
        self._check_adjustments(line)
        self._check_declarations(line)
        self.hops.check_line(line)
        self._check_bridge(listed, line)
        require(listed["rows"] or line.status != Status.PROVEN, f"Line {code} is called proven, and has no rows.")
        if listed["rows"]:
            self._check_rows(listed["rows"], line)

    def _check_adjustments(self, line: Line) -> None:
        code = line.code
        is_once = len({each.proposal_id for each in line.adjustments}) == len(line.adjustments)
        require(is_once, f"Line {code} has an adjustment twice.")
        for each in line.adjustments:
            if asked := self._as_approved(each.proposal_id, "adjustment", code):
                amounts = asked.get("lines") or {asked["line"]: asked["amount"]}  # 1.0.0 adjusted one line
                is_same = asked["filing"] == self.filing["id"] and Decimal(amounts.get(code, "NaN")) == each.amount
                require(is_same, f"An adjustment of line {code} is not the one that was approved.")

    def _check_declarations(self, line: Line) -> None:
        for hop in (table.hop for table in line.trace.tables.values() if table.hop):
            version = {"job": {"namespace": hop.job_namespace, "name": hop.job}, "fingerprint": hop.fingerprint}
            for each in hop.declared:
                if asked := self._as_approved(each.proposal_id, "declaration", line.code):
                    stated = version | {"kind": each.kind, "subject": each.subject, "value": each.value}
                    is_same = all(asked[name] == value for name, value in stated.items())
                    require(is_same, f"A declaration behind line {line.code} is not the one that was approved.")

    def _as_approved(self, number: int, kind: str, code: str) -> Document | None:
        """Returns the content of a proposal that a line rests on. None if the pack leaves out its wording."""
        proposal = self.filing["proposals"].get(str(number))
        require(proposal and proposal["kind"] == kind, f"Line {code} has an unapproved {kind}.")
        approved = self.journal.entry(proposal["as_approved"]).payload
        return approved["content"] if approved else None

    def _check_bridge(self, listed: Document, line: Line) -> None:
        stated = [(each["kind"], Decimal(each["amount"])) for each in listed["bridge"]]
        parts = line.bridge_in(self.filing)
        adds_up = money.total(amount for _, amount in stated) == line.filed
        require(adds_up, f"The bridge of line {line.code} does not add up.")
        is_same = sorted(stated) == sorted((part.kind, part.amount) for part in parts)
        require(is_same and line.computed == line.cell.computed, f"The proof of line {line.code} has another bridge.")
        is_earned = (
            weakest([line.status, line_verdict(line.cell, parts, line.scale_in(self.filing)).status]) == line.status
        )
        require(is_earned, f"Line {line.code} is called {line.status}, and a part of it is not.")

    def _check_rows(self, member: str, line: Line) -> None:
        count, total = 0, money.ZERO
        csv.field_size_limit(2**31 - 1)
        with io.TextIOWrapper(self.members.open(member), "utf-8", newline="") as file:
            for row in csv.DictReader(file):
                count, total = count + 1, money.total([total, Decimal(row["contribution"] or 0)])
        require(count == line.cell.row_count, f"Line {line.code} has other rows than were proven.")
        adds_up = line.cell.not_a_sum or total == money.total(each.amount for each in line.cell.sources.values())
        require(adds_up, f"The source rows of line {line.code} do not add up to its bridge.")
        self.row_count += count
        self.lines_without_sums += bool(line.cell.not_a_sum)
