"""That what a pack says of a filing is what the journal and the signatures say, and that it adds up."""

import csv
import io
import json
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from tieout_client.packs import FILING, require
from tieout_client.packs.journal import Journal
from tieout_client.packs.members import Members

Document = dict[str, Any]


class Pack:
    """Making one checks it. Use it where decimals have enough digits to be exact."""

    def __init__(self, members: Members, journal: Journal) -> None:
        self.members, self.journal = members, journal
        self.filing: Document = json.loads(members.read(FILING))
        self.row_count = 0
        self.runs_without_events: set[str] = set()
        self._created = self._check_heading()
        self._signed = self._check_signatures()
        self._checked: set[str] = set()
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
        codes = {each["code"] for each in self.filing["lines"]}
        require(
            not self.filing["is_whole"] or codes == created["values"].keys(), "It lacks some of the filing's lines."
        )
        return created

    def _check_signatures(self) -> list[Document]:
        entries = [self.journal.entry(each["entry"], "filing_signed") for each in self.filing["signatures"]]
        for signature, entry in zip(self.filing["signatures"], entries, strict=True):
            stated = (self.filing["id"], signature["meaning"], signature["name"])
            is_same = stated == (entry.payload["filing"], entry.payload["meaning"], entry.payload["name"])
            require(is_same, f"The signature as {signature['meaning']} is not the one in the journal.")
        require(len({entry.actor for entry in entries}) == len(entries), "One person has signed it twice.")
        return [entry.payload for entry in entries]

    def _check_approval(self, number: int, proposal: Document) -> None:
        first = self.journal.entry(proposal["proposed"])
        approvals = [self.journal.entry(each, "proposal_approved") for each in proposal["approvals"]]
        approvers = [each.actor for each in approvals]
        require(
            approvers and approvers == proposal["approved_by"],
            f"The journal has other approvers for proposal {number}.",
        )
        require(first.actor not in approvers, f"Proposal {number} was approved by its own proposer.")
        for each in (first, *approvals):
            is_its_own = each.payload is None or each.payload.get("proposal", each.payload.get("id")) == number
            require(is_its_own, f"An entry for proposal {number} is about another.")
        if approved := self.journal.entry(proposal["as_approved"]).payload:
            is_same = all(each.payload is None or each.payload["digest"] == approved["digest"] for each in approvals)
            require(is_same, f"Proposal {number} was approved as it read at another time.")

    def _check_line(self, listed: Document, line: Document) -> None:
        code, filed = listed["code"], Decimal(line["filed"])
        is_as_filed = line["definition"] in self._created["lines"] and line["definition"]["code"] == code
        require(is_as_filed and filed == Decimal(self._created["values"][code]), f"Line {code} is not as it was filed.")
        for signed in self._signed:
            is_as_signed = signed["lines"][code] == self.members.sha256(listed["member"])
            require(is_as_signed, f"Line {code} is not what was signed as {signed['meaning']}.")
        parts = [(each["kind"], Decimal(each["amount"])) for each in listed["bridge"]]
        require(sum(amount for _, amount in parts) == filed, f"The bridge of line {code} does not add up.")
        for each in line["adjustments"]:
            require(str(each["proposal_id"]) in self.filing["proposals"], f"Line {code} has an unapproved adjustment.")
        if line["status"] == "proven":
            require(
                self.as_filed(Decimal(line["computed"]), line) == filed,
                f"Line {code} does not round to its filed value.",
            )
            require(listed["rows"], f"Line {code} is called proven, and has no source rows.")
        if listed["rows"]:
            self._check_rows(listed, line["cell"], sum(amount for kind, amount in parts if kind == "source"))
        for key, hop in line["cell"]["hops"].items():
            if hop["verdict"]["status"] == "proven" and key not in self._checked:
                self._checked.add(key)
                self._check_hop(line["trace"]["tables"], key)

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

    def _check_hop(self, tables: Document, key: str) -> None:
        """Its snapshots and its SQL are those that its run reported."""
        if tables[key]["reconciliation_pk"]:
            return
        hop = tables[key]["hop"]
        payloads = [self.journal.entry(each).payload for each in self.filing["runs"][hop["run_id"]]["entries"]]
        if None in payloads:
            self.runs_without_events.add(hop["run_id"])
            return
        texts = {text for payload in payloads for text in _texts_in(payload)}
        names = {text.strip().lower().removeprefix("sha256:") for text in texts}
        for table in (tables[key], *(tables[read["table"]] for read in hop["reads"])):
            is_named = table["snapshot"].removeprefix("sha256:") in names
            require(is_named, f"No event of the run {hop['run_id']} names that snapshot of {table['name']}.")
        require(not hop["sql"] or hop["sql"] in texts, f"No event of the run {hop['run_id']} has that SQL.")


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value.encode(errors="backslashreplace").decode().replace("\x00", "\\u0000")
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(member)
