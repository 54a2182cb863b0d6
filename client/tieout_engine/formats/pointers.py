"""Works out where a dataset's version points. The server and the offline verifier have to agree on it."""

import re
from urllib.parse import quote

from tieout_engine.names import Name

_VERSION = re.compile(r"-?[0-9]{1,20}")
_BUCKET = re.compile(r"s3[an]?://([^/]+)/?")
_AT_VERSION = "?version="


def is_pointer(version: str) -> bool:
    return version.startswith(("s3://", "file://"))


def pointer_of(dataset: Name | None, version: str) -> str:
    """Returns the address of what a version stands for, or an empty string if it stands for none.

    Spark names a lake table by its folder: `file`, `/lake/t` and the version `7` give `file:///lake/t?version=7`.
    """
    if is_pointer(version):
        return version
    if dataset is None or not _VERSION.fullmatch(version):
        return ""
    if bucket := _BUCKET.fullmatch(dataset.namespace):
        return f"s3://{bucket[1]}/{dataset.name.strip('/')}{_AT_VERSION}{version}"
    if dataset.namespace in ("file", "file://") and dataset.name.startswith("/"):
        return f"file://{quote(dataset.name.rstrip('/'), errors='replace')}{_AT_VERSION}{version}"
    return ""


def split_version(pointer: str) -> tuple[str, int | None]:
    """Returns a pointer's address, and the Delta version or Iceberg snapshot id if it has one."""
    address, _, version = pointer.rpartition(_AT_VERSION)
    return (address, int(version)) if address and _VERSION.fullmatch(version) else (pointer, None)


def is_table_version(pointer: str) -> bool:
    return split_version(pointer)[1] is not None


def has_many_files(pointer: str) -> bool:
    return pointer.endswith("/") or is_table_version(pointer)
