"""Checks an evidence pack offline. docs/packs.md is the format."""

from typing import Any

from tieout_engine.versions import Format

FORMAT = f"tieout-pack-{Format.PACK.latest}"
MANIFEST, SIGNATURE, CHECKPOINT = "manifest.json", "manifest.sig", "checkpoint.txt"
FILING, WORKPAPER, ENTRIES = "filing.json", "workpaper.html", "journal/entries.jsonl"
Document = dict[str, Any]


class BadPack(Exception):
    """The message says what is wrong, in plain words."""


def signed_text(manifest_sha256: str) -> str:
    """Its first line is no journal's name, so it cannot pass for a checkpoint."""
    return f"{FORMAT} manifest\n{manifest_sha256}\n"


def payload_member(entry_id: int) -> str:
    return f"journal/{entry_id}.json"


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BadPack(otherwise)
