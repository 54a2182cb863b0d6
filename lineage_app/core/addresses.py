"""Reads and compares the addresses of files, in S3 or on a disk."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote, unquote

from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

MAX_LENGTH = 2000
NOT_PLAIN = "An address cannot hold “..”, “.”, “//”, “\\” or a control character."
_S3 = re.compile(r"s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/([^?]*))?(?:\?versionId=([\w.+/=-]+))?")
_FILE = re.compile(r"file://(?:localhost)?/([^?#]*)")
_HADOOP_S3 = re.compile(r"s3[an]?://(.+)")
_HADOOP_FILE = re.compile(r"file:(?://(?:localhost)?)?/(.+)")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:/")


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

    @property
    def parents(self) -> list["Address"]:
        return [Address(self.scheme, self.parts[:length]) for length in range(1, len(self.parts))]

    @property
    def is_plain(self) -> bool:
        """Returns whether it can mean only what it seems to."""
        return not any(part in ("", ".", "..") or "\\" in part or not part.isprintable() for part in self.parts)

    def relative_to(self, folder: "Address") -> str:
        """Returns its path within a folder, or the whole address if it lies elsewhere."""
        return "/".join(self.parts[len(folder.parts) :]) if self.is_under(folder) else str(self)

    def locate(self, path: str) -> "Address":
        """Returns the address that a table in this folder means by a path, as Hadoop writes one. Nothing is decoded."""
        if found := _HADOOP_S3.fullmatch(path):
            return Address("s3", tuple(found[1].split("/")))
        if found := _HADOOP_FILE.fullmatch(path):
            return Address("file", tuple(found[1].split("/")))
        if _SCHEME.match(path):
            raise BadInput(f"The file {quoted(path)} is neither on a disk nor in S3.")
        if path.startswith("/"):
            return Address(self.scheme, self.parts[:1] if self.scheme == "s3" else ()) / path[1:]
        return self / path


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
    if not address.is_plain:
        raise BadInput(NOT_PLAIN, field="address")
    return address


def _parts(path: str) -> tuple[str, ...]:
    return tuple(path.removesuffix("/").split("/")) if path else ()
