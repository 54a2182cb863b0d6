"""Reads the lists of parts among a pack's snapshots. The parts lie beside them, each once."""

from collections.abc import Iterator
from functools import cache

from tieout_client.packs import BadPack, require
from tieout_client.packs.members import Members
from tieout_engine.errors import BadInput
from tieout_engine.formats.parquet import is_parquet
from tieout_engine.formats.part_lists import MAX_LIST_MB, Part, decode, expand, read_list
from tieout_engine.sizes import MB
from tieout_engine.store import Store
from tieout_engine.workbooks.files import is_workbook

SNAPSHOTS, LIST_SUFFIX = "snapshots/", ".json"


def check_parts(members: Members) -> None:
    """Checks that the pack has every file that its lists name."""
    stored = {f"sha256:{members.sha256(name)}": name for name in members.listed if name.startswith(SNAPSHOTS)}
    for member in (each for each in stored.values() if each.endswith(LIST_SUFFIX)):
        try:
            with members.open(member) as file:
                listed = decode(file.read(MAX_LIST_MB * MB + 1))
        except BadInput as problem:
            raise BadPack(f"{member} cannot be read. {problem}") from None
        for name in listed.files:
            require(name in stored, f"It lacks the part {name} of {member}.")


def csv_files(name: str, store: Store) -> Iterator[Part]:
    """Yields a snapshot if it is CSV, or else those of its parts that are."""
    read = cache(lambda each: read_list(store.path_of(each)))
    try:
        root = read(name)
        parts = [leaf.part for leaf in expand(root, lambda part: read(part.name)).leaves] if root else [Part(name)]
        paths = ((each, store.path_of(each.name)) for each in parts if each.name)
        yield from (each for each, path in paths if not (is_parquet(path) or is_workbook(path)))
    except (BadInput, FileNotFoundError):
        return  # no line is proven from it
