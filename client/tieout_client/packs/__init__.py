"""Checks an evidence pack offline."""

from collections.abc import Sequence
from typing import Any

from tieout_engine.versions import Format

FORMAT = f"tieout-pack-{Format.PACK.latest}"
MANIFEST, SIGNATURE, CHECKPOINT = "manifest.json", "manifest.sig", "checkpoint.txt"
FILING, WORKPAPER, ENTRIES = "filing.json", "workpaper.html", "journal/entries.jsonl"
LINES, ROWS = "lines.jsonl", "rows.csv"
# A `source` is the number under which filing.json has the dataset's namespace and snapshot.
ROW_COLUMNS = ("line", "source", "dataset", "row", "key", "occurred_at", "contribution")
# Ends the name of a copy whose secrets are masked. It cannot have the hash that was sealed or signed.
MASKED = ".masked.json"
# The entries that can quote a run. Filings, signatures, decisions and adjustments are always held to their hashes.
MASKABLE_KINDS = {"event", "run_log", "mend", "capture", "change_validated", "change_failed"} | {
    f"{kind}_{act}" for kind in ("change", "baseline", "mend", "declaration") for act in ("proposed", "edited")
}
MAX_NAMES_SHOWN = 5
Document = dict[str, Any]


class BadPack(Exception):
    """A pack fails a check. The message says what is wrong in plain words, and `details` has any further lines."""

    def __init__(self, message: str, details: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.details = details


def signed_text(manifest_sha256: str) -> str:
    """Returns the text that is signed for a manifest. Its first line is no journal's name, so it is no checkpoint."""
    return f"{FORMAT} manifest\n{manifest_sha256}\n"


def payload_member(entry_id: int, *, is_masked: bool = False) -> str:
    return f"journal/{entry_id}{MASKED if is_masked else '.json'}"


def document_member(sha256: str, *, is_masked: bool = False) -> str:
    return f"documents/{sha256}{MASKED if is_masked else '.json'}"


def some_of(names: Sequence[str]) -> str:
    """Returns the first few names, and says how many more there are."""
    rest = f" and {len(names) - MAX_NAMES_SHOWN:,} more" if len(names) > MAX_NAMES_SHOWN else ""
    return ", ".join(names[:MAX_NAMES_SHOWN]) + rest


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BadPack(otherwise)
