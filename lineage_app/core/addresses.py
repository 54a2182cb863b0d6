"""Reads and compares the addresses of files, in S3 or on a disk."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote, unquote

from tieout_engine.errors import BadInput

MAX_LENGTH = 2000
_S3 = re.compile(r"s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/([^?]*))?(?:\?versionId=([\w.+/=-]+))?")
_FILE = re.compile(r"file://(?:localhost)?/([^?#]*)")


@dataclass(frozen=True)
class Address:
    scheme: Literal["s3", "file"]
    # For S3, the bucket comes first.
    parts: tuple[str, ...]
    version_id: str = ""

    def __str__(self) -> str:
        path = "/".join(self.parts)
        return f"s3://{path}" if self.scheme == "s3" else f"file:///{quote(path)}"

    def __truediv__(self, path: str) -> "Address":
        return Address(self.scheme, (*self.parts, *path.split("/")))

    def is_under(self, root: "Address") -> bool:
        return self.scheme == root.scheme and self.parts[: len(root.parts)] == root.parts


def is_pointer(version: str) -> bool:
    return version.startswith(("s3://", "file://"))


def read_address(text: str) -> Address:
    """Parses an s3:// or file:// address. Raises BadInput for one that could mean something other than it seems to."""
    if len(text) > MAX_LENGTH:
        raise BadInput(f"An address can have {MAX_LENGTH:,} characters at most.", field="address")
    if found := _S3.fullmatch(text):
        address = Address("s3", (found[1], *_parts(found[2] or "")), found[3] or "")
    elif found := _FILE.fullmatch(text):
        address = Address("file", _parts(unquote(found[1])))
    else:
        raise BadInput("Write it like s3://bucket/folder or file:///srv/folder.", field="address")
    if any(part in ("", ".", "..") or "\\" in part or not part.isprintable() for part in address.parts):
        raise BadInput("An address cannot hold “..”, “.”, “//”, “\\” or a control character.", field="address")
    return address


def _parts(path: str) -> tuple[str, ...]:
    return tuple(path.removesuffix("/").split("/")) if path else ()
