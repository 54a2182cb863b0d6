"""Reads a pack's journal entries, and proves that each is in the signed tree."""

import json
from dataclasses import dataclass
from typing import Any

import msgspec

from tieout_client.packs import CHECKPOINT, ENTRIES, MASKABLE_KINDS, BadPack, payload_member, require
from tieout_client.packs.members import Members
from tieout_client.proofs import merkle
from tieout_client.proofs.notes import BadNote, Checkpoint, decoded, open_checkpoint
from tieout_engine.versions import Format


@dataclass(frozen=True)
class Entry:
    number: int
    kind: str
    actor: str | None
    received_at: str
    # None where the pack leaves it out.
    payload: Any


def checkpoint_of(members: Members) -> Checkpoint:
    try:
        return open_checkpoint(members.read(CHECKPOINT).decode(), [members.key])[0]
    except BadNote as problem:
        raise BadPack(f"{CHECKPOINT} {problem}.") from None


class Journal:
    def __init__(self, members: Members) -> None:
        self.checkpoint = checkpoint_of(members)
        self._members, self.envelopes = members, {}
        self.masked: set[int] = set()
        with members.open(ENTRIES) as lines:
            for proven in map(json.loads, lines):
                envelope, leaf = json.loads(proven["envelope"]), merkle.leaf_hash(proven["envelope"].encode())
                if objection := Format.JOURNAL.objection_to(envelope["format"]):
                    raise BadPack(f"One of its entries {objection}.")
                size, proof = self.checkpoint.size, list(map(decoded, proven["proof"]))
                number, member = envelope["entry"], payload_member(envelope["entry"])
                is_included = merkle.is_included(leaf, proven["index"], size, proof, self.checkpoint.root)
                require(is_included, f"Journal entry {number} is not in the signed checkpoint.")
                is_intact = member not in members.listed or members.sha256(member) == envelope["payload_sha256"]
                require(is_intact, f"The payload of journal entry {number} is not the one that was sealed.")
                self.envelopes[number] = envelope
                if member not in members.listed and payload_member(number, is_masked=True) in members.listed:
                    may_be = envelope["kind"] in MASKABLE_KINDS
                    require(may_be, f"The payload of journal entry {number} is not the one that was sealed.")
                    self.masked.add(number)

    def entry(self, number: int, kind: str = "") -> Entry:
        envelope, member = self.envelopes.get(number), payload_member(number, is_masked=number in self.masked)
        if envelope is None or kind not in ("", envelope["kind"]):
            raise BadPack(f"It rests on journal entry {number}, and lacks it.")
        payload = _decoded(self._members.read(member)) if member in self._members.listed else None
        return Entry(number, envelope["kind"], envelope["actor"], envelope["received_at"], payload)

    def of_kind(self, kind: str) -> list[Entry]:
        return [self.entry(number) for number, envelope in self.envelopes.items() if envelope["kind"] == kind]


def _decoded(payload: bytes) -> Any:
    try:
        return msgspec.json.decode(payload)
    except (msgspec.MsgspecError, UnicodeError):
        # An event is kept as it was sent, with any NaN or half of a surrogate pair.
        return json.loads(payload, strict=False)
