"""Reads a pack's lines, and puts each together with the documents that it shares with others."""

import io
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tieout_client.packs import LINES, MASKED, Document, document_member, require
from tieout_client.packs.members import Members
from tieout_client.packs.revisions import Filed, is_same_value
from tieout_engine import money, report_lines
from tieout_engine.bridges import Adjusted, Part, bridge
from tieout_engine.digests import sha256
from tieout_engine.report_lines import LineKind
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Check, HopProof, Status, Verdict

# The statuses of a line that has no number to prove.
BLANK, ENTERED = "blank", "entered"
_PROVEN, _OUTPUT = Status.PROVEN, Check.OUTPUT


class _Signed(Struct):
    """Holds what is signed of a line. It has its trace and all its hops, or the hashes of those that it shares."""

    definition: report_lines.Line
    filed: str | None
    computed: Decimal | None
    status: str
    adjustments: list[Adjusted]
    cell: CellProof | None
    trace: Raw = Raw()
    trace_sha256: str = ""
    hops_sha256: str = ""


class Line(Struct):
    definition: report_lines.Line
    value: Decimal | str | None
    scale: money.Scale
    computed: Decimal | None
    status: str
    adjustments: list[Adjusted]
    cell: CellProof
    # Lines with the same hash share the very same trace, so do not change it.
    trace: Trace
    trace_sha256: str
    # Of the bytes that were signed. None if the pack has only a masked copy of them.
    sha256: str | None
    # Whether that, or a document that it names, is a masked copy.
    is_masked: bool

    @property
    def code(self) -> str:
        return self.definition.code

    @property
    def filed(self) -> Decimal:
        return self.value if isinstance(self.value, Decimal) else money.ZERO

    @property
    def is_traced(self) -> bool:
        return self.status not in (BLANK, ENTERED)

    @property
    def root(self) -> str:
        """Returns the key of the table that holds its cell."""
        return next(reversed(self.trace.tables), "")

    @property
    def hides_a_value(self) -> bool:
        """Returns whether the line is blank although its cell, as adjusted and rounded, is not zero."""
        if self.value is not None or self.computed is None:
            return False
        adjusted = money.total([self.computed, *(each.amount for each in self.adjustments)])
        return bool(money.to_nearest(adjusted, self.scale.step))

    @property
    def sum_of_rows(self) -> Decimal | None:
        """Returns what its source rows are said to add up to, or None if it is not a sum of them."""
        return None if self.cell.not_a_sum else money.total(each.amount for each in self.cell.sources.values())

    @property
    def replayed_hops(self) -> set[str]:
        """Returns the keys of the hops that are said to give their recorded output."""
        return {key for key, hop in self.cell.hops.items() if hop.verdict.status is _PROVEN or hop.checks.get(_OUTPUT)}

    @property
    def proposals(self) -> set[int]:
        """Returns the numbers of the line's adjustments, declarations and added rules."""
        of_hops = (table.hop.proposal_ids for table in self.trace.tables.values() if table.hop)
        return {each.proposal_id for each in self.adjustments}.union(*of_hops)

    @property
    def bridge(self) -> list[Part]:
        return bridge(self.filed, self.scale.step, self.cell, self.trace, self.adjustments)


def read_lines(members: Members, listed: list[Document], filed: Filed) -> Iterator[Line]:
    """Yields the lines that filing.json lists. Raises BadPack for one that is not as the journal has it."""
    documents, decoder = _Documents(members), msgspec.json.Decoder(_Signed)
    for each, (content, is_masked) in zip(listed, _contents(members, listed), strict=True):
        signed, code = decoder.decode(content), each["code"]
        defined, stated = signed.definition, filed.values.get(code)
        # The journal's decimals count, since they say how precise a ratio is.
        number = None if stated is None or defined.kind == LineKind.TEXT else Decimal(stated)
        is_same = signed.filed == stated or (number is not None and is_same_value(signed.filed, stated))
        require(is_same and defined == filed.definitions.get(code), f"Line {code} is not as it was filed.")
        require(signed.cell or signed.status in (BLANK, ENTERED), f"Line {code} has no proof.")
        cell, digest = signed.cell or CellProof(Verdict(Status.PENDING)), signed.trace_sha256
        if signed.hops_sha256:
            trace = documents.named(digest, Trace)
            cell.hops = documents.named(signed.hops_sha256, _Hops) | cell.hops
        else:
            trace = documents.own_trace(digest := sha256(bytes(signed.trace)), signed.trace)
        yield Line(
            defined,
            stated if number is None else number,
            defined.scale(filed.rounding, filed.facts["currency"], number),
            signed.computed,
            signed.status,
            signed.adjustments,
            cell,
            trace,
            digest,
            sha256=None if is_masked else sha256(content),
            is_masked=is_masked or not documents.masked.isdisjoint([digest, signed.hops_sha256]),
        )


def _contents(members: Members, listed: list[Document]) -> Iterator[tuple[bytes, bool]]:
    """Yields each line's bytes, and whether they are a masked copy."""
    if not members.has_shared_members:
        yield from ((members.read(each["member"]), each["member"].endswith(MASKED)) for each in listed)
        return
    # Buffered, since a zip's own readline is slow.
    with io.BufferedReader(members.open(LINES), 1 << 20) as file:  # type: ignore[type-var]
        for each in listed:
            yield file.readline().removesuffix(b"\n"), each["is_masked"]
        require(not file.read(1), f"{LINES} has a line that the pack does not list.")


_Hops = dict[str, HopProof]


class _Documents:
    """Decodes each trace, and each set of hop proofs, once."""

    def __init__(self, members: Members) -> None:
        self._members = members
        self._own_traces: dict[str, Trace] = {}
        self.masked: set[str] = set()
        self.named = cache(self._named)

    def _named(self, digest: str, kind: Any) -> Any:
        if (member := document_member(digest, is_masked=True)) in self._members.listed:
            self.masked.add(digest)
        else:
            require((member := document_member(digest)) in self._members.listed, f"It lacks the document {digest}.")
            require(self._members.sha256(member) == digest, f"{member} has another hash.")
        return msgspec.json.decode(self._members.read(member), type=kind)

    def own_trace(self, digest: str, content: Raw) -> Trace:
        if digest not in self._own_traces:
            self._own_traces[digest] = msgspec.json.decode(content, type=Trace)
        return self._own_traces[digest]
