"""That what a pack says of a filing is what the journal and the signatures say, and that it adds up."""

import csv
import io
import json
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal

from tieout_client.packs import FILING, Document, require
from tieout_client.packs.hops import Hops
from tieout_client.packs.journal import Journal
from tieout_client.packs.members import Members


class Pack:
    """Making one checks it. Use it where decimals have enough digits to be exact."""

    def __init__(self, members: Members, journal: Journal) -> None:
        self.members, self.journal = members, journal
        self.filing: Document = json.loads(members.read(FILING))
        self.row_count = 0
        self.lines_without_sums = 0
        self.proposals_left_out: set[int] = set()
        self.hops = Hops(self.filing, journal)
        self._created = self._check_heading()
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

    def lines(self) -> Iterator[tuple[Document, Document]]:
        """Each as filing.json lists it, and as it was signed."""
        return ((each, json.loads(self.members.read(each["member"]))) for each in self.filing["lines"])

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

    def _check_line(self, listed: Document, line: Document) -> None:
        code, filed = listed["code"], Decimal(line["filed"])
        is_as_filed = line["definition"] in self._created["lines"] and line["definition"]["code"] == code
        require(is_as_filed and filed == Decimal(self._created["values"][code]), f"Line {code} is not as it was filed.")
        for signed in self._signed:
            is_as_signed = signed["lines"][code] == self.members.sha256(listed["member"])
            require(is_as_signed, f"Line {code} is not what was signed as {signed['meaning']}.")
        parts = [(each["kind"], Decimal(each["amount"])) for each in listed["bridge"]]
        require(sum(amount for _, amount in parts) == filed, f"The bridge of line {code} does not add up.")
        self._check_adjustments(code, line["adjustments"])
        self.hops.check_line(line)
        if line["status"] == "proven":
            self._check_proven(listed, line, parts)
        if listed["rows"]:
            self._check_rows(listed, line["cell"], sum(amount for kind, amount in parts if kind == "source"))

    def _check_adjustments(self, code: str, adjustments: list[Document]) -> None:
        is_once = len({str(each["proposal_id"]) for each in adjustments}) == len(adjustments)
        require(is_once, f"Line {code} has an adjustment twice.")
        for each in adjustments:
            proposal = self.filing["proposals"].get(str(each["proposal_id"]))
            require(proposal and proposal["kind"] == "adjustment", f"Line {code} has an unapproved adjustment.")
            if approved := self.journal.entry(proposal["as_approved"]).payload:
                asked, stated = approved["content"], (self.filing["id"], code, Decimal(each["amount"]))
                is_same = stated == (asked["filing"], asked["line"], Decimal(asked["amount"]))
                require(is_same, f"An adjustment of line {code} is not the one that was approved.")

    def _check_proven(self, listed: Document, line: Document, parts: list[tuple[str, Decimal]]) -> None:
        code, cell, computed = listed["code"], line["cell"], Decimal(line["computed"])
        is_rounded = self.as_filed(computed, line) == Decimal(line["filed"])
        require(is_rounded, f"Line {code} does not round to its filed value.")
        require(listed["rows"], f"Line {code} is called proven, and has no source rows.")
        from_sources = sum(amount for kind, amount in parts if kind == "source")
        on_the_way = sum(Decimal(each["rounding"]) for each in cell["hops"].values()) + Decimal(cell["drift"])
        is_explained = from_sources + (0 if cell["not_a_sum"] else on_the_way) == computed
        require(
            is_explained and all(kind in ("source", "rounding", "adjustment") for kind, _ in parts),
            f"Line {code} is called proven, and its source rows do not explain its computed value.",
        )

    def as_filed(self, computed: Decimal, line: Document) -> Decimal:
        unit = Decimal(self.filing["rounding"])
        adjusted = computed + sum(Decimal(each["amount"]) for each in line["adjustments"])
        return (adjusted / unit).quantize(Decimal(1), ROUND_HALF_UP) * unit

    def _check_rows(self, listed: Document, cell: Document, from_sources: Decimal | int) -> None:
        count, total, sources = 0, Decimal(0), cell["sources"].values()
        csv.field_size_limit(2**31 - 1)
        with io.TextIOWrapper(self.members.open(listed["rows"]), "utf-8", newline="") as file:
            for row in csv.DictReader(file):
                count, total = count + 1, total + Decimal(row["contribution"] or 0)
        require(
            count == sum(each["rows"] for each in sources), f"Line {listed['code']} has other rows than were proven."
        )
        adds_up = cell["not_a_sum"] or total == from_sources == sum(Decimal(each["amount"]) for each in sources)
        require(adds_up, f"The source rows of line {listed['code']} do not add up to its bridge.")
        self.row_count += count
        self.lines_without_sums += bool(cell["not_a_sum"])
