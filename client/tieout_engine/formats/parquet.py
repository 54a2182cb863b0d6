"""Recognises a Parquet file by its first bytes."""

from pathlib import Path


def is_parquet(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        start = file.read(64)
    # A CSV's first column could be named PAR1, but it would not be followed by binary.
    return start.startswith(b"PAR1") and any(byte < 9 or 13 < byte < 32 for byte in start)
