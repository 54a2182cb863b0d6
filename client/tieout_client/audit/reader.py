"""Checks an audit pack: that it has the whole journal's envelopes, and that its workbook follows from them."""

import io
import json
import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from hashlib import sha256

import msgspec

from tieout_client import audit, workbooks
from tieout_client.audit.entries import Days, Entry, may_be_masked, topic_of
from tieout_client.audit.lists import Lists
from tieout_client.packs import CHECKPOINT, BadPack, require, some_of
from tieout_client.packs.journal import checkpoint_of
from tieout_client.packs.members import Members
from tieout_client.proofs import merkle
from tieout_client.proofs.notes import Checkpoint
from tieout_engine.text import MASK
from tieout_engine.versions import Format


class Envelope(msgspec.Struct):
    format: int
    entry: int
    kind: str
    actor: str | None
    received_at: str
    payload_sha256: str


class Payload(msgspec.Struct):
    entry: int
    content: str
    is_masked: bool = False


read_envelope = msgspec.json.Decoder(Envelope).decode


def add_entry(lists: Lists, envelope: Envelope, payload: Payload) -> None:
    at = datetime.fromisoformat(envelope.received_at)
    lists.add(Entry(envelope.entry, envelope.kind, envelope.actor, at, json.loads(payload.content)))
    if payload.is_masked:
        lists.masked.append(envelope.entry)


def check_audit(members: Members, kept: Checkpoint | None = None) -> list[str]:
    """Checks an audit pack, and returns what was found, in sentences. `kept` is an earlier checkpoint."""
    stated, checkpoint = json.loads(members.read(audit.RANGE)), checkpoint_of(members)
    if objection := Format.AUDIT.objection_to(stated["format"]):
        raise BadPack(f"It {objection}.")
    if kept and kept.size > checkpoint.size:
        raise BadPack("The kept checkpoint is later than the pack's. Give an earlier one, or ask for a new pack.")
    # First, so that no altered envelope is taken for an entry.
    _check_tree(members, checkpoint, kept)
    lists = Lists(Days(date.fromisoformat(stated["first"]), date.fromisoformat(stated["last"])))
    count = _read_entries(members, lists)
    _check_workbook(members, sheets := lists.sheets(checkpoint))
    return list(_findings(members, lists, checkpoint, kept, count, sheets))


def _check_tree(members: Members, checkpoint: Checkpoint, kept: Checkpoint | None) -> None:
    frontier, is_continued = merkle.Frontier(), kept is None
    for line in _lines(members, audit.ENVELOPES):
        frontier.append(merkle.leaf_hash(line))
        if kept and frontier.size == kept.size:
            is_continued = frontier.root == kept.root
    counts = f"It has {frontier.size:,} entries, and {CHECKPOINT} was signed for {checkpoint.size:,}."
    require(frontier.size == checkpoint.size, counts)
    require(frontier.root == checkpoint.root, f"Its entries are not those for which {CHECKPOINT} was signed.")
    require(is_continued, "Its journal does not continue the kept checkpoint: it has been rewritten.")


def _read_entries(members: Members, lists: Lists) -> int:
    """Gives the lists every entry, and returns how many of them have a payload."""
    payloads, count = (msgspec.json.decode(line, type=Payload) for line in _lines(members, audit.PAYLOADS)), 0
    for envelope in map(read_envelope, _lines(members, audit.ENVELOPES)):
        if envelope.format > Format.JOURNAL.latest:
            raise BadPack(f"One of its entries {Format.JOURNAL.objection_to(envelope.format)}.")
        lists.count(envelope.kind, envelope.received_at)
        if not topic_of(envelope.kind):
            continue
        if (payload := next(payloads, None)) is None or payload.entry != envelope.entry:
            raise BadPack(f"The payload of journal entry {envelope.entry}, {envelope.kind}, is not in its place.")
        is_intact = sha256(payload.content.encode()).hexdigest() == envelope.payload_sha256
        is_excused = payload.is_masked and may_be_masked(envelope.kind) and MASK in payload.content
        require(
            is_intact or is_excused, f"The payload of journal entry {payload.entry} is not the one that was sealed."
        )
        add_entry(lists, envelope, payload)
        count += 1
    require(next(payloads, None) is None, "It has a payload that belongs to no entry of an audit.")
    return count


def _check_workbook(members: Members, sheets: list[workbooks.Sheet]) -> None:
    """Compares the XML and not only the values, so that no row can be hidden, recoloured or made a formula."""
    fixed, parts = workbooks.fixed_parts(sheets), workbooks.sheet_parts(sheets)
    as_written = f"{audit.WORKBOOK} does not have the sheets and styles that Tieout writes."
    with zipfile.ZipFile(io.BytesIO(members.read(audit.WORKBOOK))) as book:
        require(book.namelist() == [*fixed, *parts], as_written)
        for name, content in fixed.items():
            with book.open(name) as part:
                require(part.read(len(content.encode()) + 1) == content.encode(), as_written)
        for name, sheet in parts.items():
            with book.open(name) as part:
                for row, xml in enumerate(map(str.encode, workbooks.sheet_xml(sheet)), 1):
                    if part.read(len(xml)) != xml:
                        raise BadPack(f"Row {row:,} of the sheet {sheet.name} does not follow from the journal.")
                require(not part.read(1), as_written)


def _lines(members: Members, name: str) -> Iterator[bytes]:
    with io.BufferedReader(members.open(name), 1 << 16) as lines:  # type: ignore[type-var]
        yield from (line.removesuffix(b"\n") for line in lines)


def _findings(
    members: Members,
    lists: Lists,
    checkpoint: Checkpoint,
    kept: Checkpoint | None,
    count: int,
    sheets: list[workbooks.Sheet],
) -> Iterator[str]:
    yield f"Verified: the audit pack from {lists.days.first} until {lists.days.last}, under the key {members.key}"
    yield f"It has the envelopes of all {checkpoint.size:,} entries in the signed checkpoint."
    yield f"{count:,} of them are of the kinds that an audit lists, and none of those is left out."
    counts = ", ".join(f"{sheet.name} {len(list(sheet.rows)):,}" for sheet in sheets[1:-1])
    yield f"Every row of the workbook follows from them: {counts}."
    if lists.as_of <= lists.days.end:
        yield f"The last day was not over. Nothing after {lists.as_of:%Y-%m-%d %H:%M:%S} UTC is in it."
    if kept:
        yield f"Its journal continues the kept checkpoint of {kept.size:,} entries."
    if lists.masked:
        yield f"Not tested here, since secrets in them are masked: entries {some_of(list(map(str, lists.masked)))}."
    yield "This does not cover:"
    yield from (f"- {each}" for each in audit.NOT_COVERED)
