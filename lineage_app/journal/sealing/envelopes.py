"""What a leaf commits to. It holds the payload's hash, so it outlives the payload."""

from collections.abc import Sequence
from typing import Any

import msgspec

FIELDS = ("id", "kind", "actor__username", "received_at", "identity", "payload_sha256", "secrets_masked")
_encode = msgspec.json.Encoder().encode


def envelope(row: Sequence[Any]) -> bytes:
    """Returns the bytes that a leaf hashes, from an entry's FIELDS. They can never change for a sealed entry."""
    entry, kind, actor, received_at, identity, payload_sha256, secrets_masked = row
    return _encode(
        {
            "format": 1,
            "entry": entry,
            "kind": kind,
            "actor": actor,
            "received_at": received_at.isoformat(timespec="microseconds"),
            "identity": identity,
            "payload_sha256": payload_sha256,
            "secrets_masked": secrets_masked,
        }
    )


def fields_of(relation: str) -> list[str]:
    return [f"{relation}__{name}" for name in FIELDS]
