"""Stores a lake table as a list of parts. The same rows always give the same list, which links writer and reader."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial

from django.db import Error as DatabaseError

from lineage_app.core.addresses import Address
from lineage_app.core.errors import Unavailable, WrongState
from lineage_app.snapshots import store
from lineage_app.snapshots.actions import store_list
from lineage_app.snapshots.lakes.folders import read_folder
from lineage_app.snapshots.lakes.part_copies import CHANGED, PartCopies, key_of
from lineage_app.snapshots.lakes.tables import LakeTable
from lineage_app.snapshots.pointer_targets import MissingFile, Roots, naming
from tieout_engine.digests import sha256
from tieout_engine.errors import BadInput, Refused
from tieout_engine.formats.part_lists import Constant, Part
from tieout_engine.names import Field
from tieout_engine.text import shortened, storable

_WHY_MISSING = {
    "Delta": "VACUUM or the log's cleanup has probably removed it",
    "Iceberg": "The snapshot has probably expired, and its files with it",
}
_EXTRAS = {"deltalake", "pyiceberg", "pyarrow", "pyroaring"}


def copy_folder(folder: Address) -> tuple[str, int]:
    """Stores a folder of Parquet files, and returns the list's name and size. Raises as `Roots` does."""
    table = read_folder(roots := Roots(), folder)
    copies, parts, is_steady = PartCopies(roots, is_immutable=False), [], False
    copies.look_up(map(key_of, table.files))
    try:
        for file in table.files:
            constants = tuple(Constant(each.name, each.type, file.constants[each.name]) for each in table.columns)
            with naming(file.address):
                parts.append(Part(copies.copy(file), file.address.relative_to(folder), constants))
        if not (is_steady := read_folder(roots, folder) == table):
            raise Unavailable(CHANGED)
    finally:
        copies.record(is_reusable=is_steady)
    return (name := store_list(parts)), store.size_of(name)


def copy_table(
    folder: Address, version: int, columns: Collection[str], *, existed_by: datetime, only_added: bool = False
) -> tuple[str, int]:
    """Stores a Delta version or an Iceberg snapshot, and returns the list's name and size. Raises as `Roots` does.

    `columns` are those that the run says the table had. With `only_added`, it stores the files that are new in it.
    """
    roots = Roots()

    def store_table(table: LakeTable, read: Callable[[int], LakeTable]) -> tuple[str, int]:
        if only_added and table.parent is not None:
            old = {each.address for each in read(table.parent).files}
            table = table._replace(files=[each for each in table.files if each.address not in old])
        return _store_table(roots, folder, table)

    if any(roots.files_under(folder / "_delta_log")) and not (abs(version) >= 2**32 and _is_iceberg(roots, folder)):
        with _reading("Delta"):
            from lineage_app.snapshots.lakes.delta import read_delta

            table = read_delta(roots, folder, version)
            if table.committed_at and table.committed_at > existed_by:
                raise WrongState(
                    f"The table's version {version} was committed after the run, so the table has been made again."
                )
            return store_table(table, partial(read_delta, roots, folder))
    if not _is_iceberg(roots, folder):
        raise BadInput("There is no Delta or Iceberg table in that folder.")
    with _reading("Iceberg"):
        from lineage_app.snapshots.lakes.iceberg import read_iceberg

        read = partial(read_iceberg, roots, folder, named_columns=columns)
        return store_table(read(version), read)


def _is_iceberg(roots: Roots, folder: Address) -> bool:
    """Returns whether the folder has Iceberg's metadata. A Delta table can too, and then only its ids are long."""
    return any(roots.files_under(folder / "metadata"))


def _store_table(roots: Roots, folder: Address, table: LakeTable) -> tuple[str, int]:
    from lineage_app.snapshots.lakes.columns import with_columns
    from lineage_app.snapshots.lakes.deletion_vectors import as_parquet

    columns = [Field(each.name, each.type) for each in table.columns]
    files = sorted(table.files, key=lambda each: each.address.parts)
    copies, parts, deletions = PartCopies(roots, is_immutable=True), [], {}
    copies.look_up(map(key_of, files))
    try:
        for n, file in enumerate(files):
            with naming(file.address):
                part = Part(copies.copy(file), file.address.relative_to(folder))
                parts.append(with_columns(part, table.columns, file, copy := store.path_of(part.name)))
            if file.deleted_rows and (rows := file.deleted_rows(copy)):
                content = as_parquet(rows, copy)  # first, since it refuses a small vector of billions of rows
                # Found by the positions, since the next release of pyarrow would write other bytes for them.
                deletions[n] = sha256(rows.to_array().tobytes()), content
        copies.look_up(key for key, _ in deletions.values())
        for n, deletion in deletions.items():
            parts[n] = parts[n]._replace(deleted=copies.write(*deletion))
    finally:
        copies.record(is_reusable=True)
    return (name := store_list(parts, columns)), store.size_of(name)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """Turns a missing library, and whatever one raises at a damaged table, into a refusal."""
    try:
        yield
    except MissingFile as missing:
        missing.message += f" {_WHY_MISSING[kind]}. Restore the file, or run the job on a later version."
        raise
    except (Refused, DatabaseError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in deltalake is no Exception
        if isinstance(error, ModuleNotFoundError) and (error.name or "").partition(".")[0] in _EXTRAS:
            command = f"pip install 'tieout[{kind.lower()}]'"
            raise WrongState(f"To read {kind} tables, run {command} on each worker. Then try again.") from error
        if isinstance(error, OSError) and error.errno:
            raise
        cause = shortened(storable(f"{type(error).__name__}: {error}".partition("\n")[0]), 200)
        raise BadInput(f"The {kind} table is damaged, or has something that Tieout does not know. {cause}") from error
