"""Works out which rows of each data file an Iceberg snapshot's delete files remove."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet
from pyroaring import BitMap64

from lineage_app.core.addresses import Address
from lineage_app.snapshots.lakes.columns import stored_names
from lineage_app.snapshots.lakes.deletion_vectors import vector_at
from lineage_app.snapshots.lakes.manifests import DATA, EQUALITY_DELETES, Entry
from lineage_app.snapshots.lakes.tables import Field
from lineage_app.snapshots.pointer_targets import Roots
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.text import quoted

# They are held in memory, at about 200 bytes each.
MAX_EQUALITY_DELETES = 5_000_000
# A type in which two writers' values compare rightly. Whole numbers, decimals, text and dates do so as they are.
_COMPARED_AS = {"uuid": pa.binary(16), "timestamp": pa.timestamp("us"), "timestamptz": pa.timestamp("us", "UTC")}
_COMPARABLE = ("boolean", "int", "long", "decimal", "string", "date", "binary", "fixed", *_COMPARED_AS)
_Key = tuple[Any, ...]


class DeleteFiles:
    def __init__(
        self,
        roots: Roots,
        folder: Address,
        entries: Sequence[Entry],
        columns: Mapping[int | None, Field],
        unpartitioned: Collection[int],
    ) -> None:
        """Reads every delete file. `columns` are by id, with the dropped ones, and `unpartitioned` are ids of specs."""
        self._columns = columns
        self._sequences = {each.path: each.sequence for each in entries if each.content == DATA}
        self._positions: defaultdict[str, BitMap64] = defaultdict(BitMap64)
        # By partition, or None for all, and then by the ids of the columns: the last deletion of each key.
        self._keys: defaultdict[object, dict[tuple[int, ...], dict[_Key, int]]] = defaultdict(dict)
        if (
            sum(each.file["record_count"] for each in entries if each.content == EQUALITY_DELETES)
            > MAX_EQUALITY_DELETES
        ):
            raise TooLarge(f"A snapshot can have {MAX_EQUALITY_DELETES:,} equality deletes at most. Compact the table.")
        read = lru_cache(maxsize=1)(roots.read)  # one Puffin file holds many vectors
        for entry in sorted((each for each in entries if each.content != DATA), key=lambda e: (e.sequence, e.path)):
            content, file = read(folder.locate(entry.path)), entry.file
            if file["file_format"].upper() == "PUFFIN":
                vector = vector_at(content, file["content_offset"], file["record_count"])
                self._add_positions(file["referenced_data_file"], vector, entry)
                continue
            rows = parquet.ParquetFile(pa.BufferReader(content))
            if rows.metadata.num_rows != file["record_count"]:
                raise BadInput(f"The delete file {quoted(entry.path)} does not have the rows that its manifest says.")
            if entry.content == EQUALITY_DELETES:
                ids, partition = tuple(file["equality_ids"]), None if entry.spec in unpartitioned else entry.partition
                keys = self._keys_in(rows, ids, may_lack=())
                self._keys[partition].setdefault(ids, {}).update(zip(keys, repeat(entry.sequence)))
            else:
                by_file = rows.read(["file_path", "pos"]).group_by("file_path").aggregate([("pos", "list")])
                for path, positions in zip(by_file["file_path"], by_file["pos_list"], strict=True):
                    self._add_positions(path.as_py(), BitMap64(positions.as_py()), entry)

    def rows_of(self, entry: Entry, constants: Collection[str], copy: Path) -> BitMap64:
        """Returns the positions of a data file's deleted rows. `constants` are its partition's columns."""
        deleted = BitMap64(self._positions.get(entry.path, ()))
        for ids, keys in (*self._keys[None].items(), *self._keys[entry.partition].items()):
            as_null = [n for n in ids if self._columns[n].default is None and self._columns[n].name not in constants]
            with parquet.ParquetFile(copy) as rows:
                found = enumerate(self._keys_in(rows, ids, may_lack=as_null))
                # Unlike one by position, it spares the rows of its own commit.
                deleted |= BitMap64([n for n, key in found if keys.get(key, -1) > entry.sequence])
        return deleted

    def _add_positions(self, path: str, positions: BitMap64, delete: Entry) -> None:
        if not path:
            raise BadInput(f"The delete file {quoted(delete.path)} does not say which file its rows are in.")
        if path in self._sequences and self._sequences[path] <= delete.sequence:
            self._positions[path] |= positions

    def _keys_in(self, rows: parquet.ParquetFile, ids: tuple[int, ...], may_lack: Collection[int]) -> Iterator[_Key]:
        """Yields each row's values in some columns. One that the file may lack, and does, is NULL."""
        if not ids or not all(n in self._columns and self._columns[n].kind.startswith(_COMPARABLE) for n in ids):
            raise BadInput("An equality delete is by a nested field, or by a type that Tieout does not compare.")
        columns = [self._columns[n] for n in ids]
        names = stored_names(columns, rows.schema_arrow)
        if lacking := [each.name for each in columns if each.id not in may_lack and each.name not in names]:
            raise BadInput(f"An equality delete is by the column {quoted(lacking[0])}, which a file lacks.")
        for batch in rows.iter_batches(columns=list(names.values())):
            values = [batch[names[each.name]] if each.name in names else pa.nulls(len(batch)) for each in columns]
            alike = (each.cast(_COMPARED_AS.get(c.kind, each.type)) for each, c in zip(values, columns, strict=True))
            yield from zip(*(each.to_pylist() for each in alike), strict=True)
