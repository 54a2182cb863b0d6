"""Works out the SHA-256 digests of files and of plain values."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

_canonical = msgspec.json.Encoder(order="sorted")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return stream_sha256(file)


def stream_sha256(file: Any) -> str:
    """Hashes all of an open binary file, such as an upload, and leaves it at its start."""
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()
    file.seek(0)
    return digest


def digest_of(*values: object) -> str:
    """Returns a SHA-256 digest of the values, as a fixed-length name that the database can index."""
    return sha256(_canonical.encode(values))


def digest_of_set(values: Iterable[object]) -> str:
    """Returns a digest of the values that ignores their order and any repeats."""
    return sha256(b"".join(sorted(set(map(_canonical.encode, values)))))
