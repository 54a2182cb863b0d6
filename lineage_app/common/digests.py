import hashlib
from pathlib import Path

import msgspec

_canonical = msgspec.json.Encoder(order="sorted")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(*values: object) -> str:
    """A fixed-length name for values of any length, which is what the database indexes."""
    return sha256(_canonical.encode(values))
