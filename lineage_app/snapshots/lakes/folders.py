"""Reads a folder of Parquet files, whose subfolders may name partitions, as in day=2026-09-30."""

import re
from contextlib import suppress
from datetime import date
from itertools import islice
from urllib.parse import unquote

from lineage_app.core.addresses import Address
from lineage_app.snapshots.lakes.tables import DataFile, Field, LakeTable, check_count
from lineage_app.snapshots.pointer_targets import Roots, naming
from tieout_engine.errors import BadInput
from tieout_engine.formats.part_lists import MAX_PARTS
from tieout_engine.text import quoted

_NULL = "__HIVE_DEFAULT_PARTITION__"
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# What shows that a log decides which of a folder's rows count. The folder holds the others too.
_LOGS = {
    "Delta": re.compile(r"(^|/)_delta_log/"),
    "Iceberg": re.compile(r"(^|/)metadata/[^/]*(\.metadata\.json|-m\d+\.avro)"),
    "Hudi": re.compile(r"(^|/)\.hoodie/"),
    "Spark streaming": re.compile(r"(^|/)_spark_metadata/"),
    "Hive ACID": re.compile(r"(^|/)(base_\d{7}|(delete_)?delta_\d{7}_\d{7})[^/]*/"),
}
_LOG_FOLDERS = ("_delta_log", "metadata", ".hoodie", "_spark_metadata")


def read_folder(roots: Roots, folder: Address) -> LakeTable:
    """Returns the files that Spark would read there. Raises BadInput if the folder is, or is in, a table with a log."""
    listed = list(islice(roots.files_under(folder), MAX_PARTS + 1))
    check_count(len(listed))
    for outer in filter(roots.hold, folder.parents):
        for log in _LOG_FOLDERS:
            # Among the first is enough, and a log can be long.
            for each in islice(roots.files_under(outer / log), 1000):
                _refuse_log(each.address.relative_to(outer))
    files = []
    for each in sorted(listed, key=lambda each: each.address.parts):
        _refuse_log(path := each.address.relative_to(folder))
        if each.size and not any(map(_is_hidden, path.split("/"))):
            with naming(each.address):
                roots.require(each.address)
            files.append(DataFile(each.address, each.size, each.stamp, _partition_of(path)))
    if not files:
        raise BadInput("There is no such folder, or it holds no Parquet file.")
    first = files[0]
    if odd := next((each for each in files if list(each.constants) != list(first.constants)), None):
        one, other = (quoted(each.address.relative_to(folder)) for each in (first, odd))
        raise BadInput(f"The files {one} and {other} are partitioned by different columns.")
    partitions = [Field(name, _kind_of({each.constants[name] for each in files})) for name in first.constants]
    return LakeTable(files, partitions)


def _refuse_log(path: str) -> None:
    for kind, pattern in _LOGS.items():
        if pattern.search(path):
            advice = "Name the table and its version." if kind in ("Delta", "Iceberg") else "Export its rows."
            raise BadInput(f"The folder belongs to a table of {kind}, so it may hold deleted rows. {advice}")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _partition_of(path: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(name): None if value == _NULL else unquote(value) for name, value in pairs}


def _kind_of(values: set[str | None]) -> str:
    """Returns a partition column's type. It loses nothing of the text, so a branch 007 stays a string."""
    texts = [each for each in values if each is not None]
    if texts and all(map(_WHOLE_NUMBER.fullmatch, texts)):
        return "long"
    with suppress(ValueError):
        if texts and all(date.fromisoformat(each).isoformat() == each for each in texts):
            return "date"
    return "string"
