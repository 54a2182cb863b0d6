"""Decodes a deletion vector, which Delta and Iceberg store in the same way, and writes one as Parquet."""

import zlib
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet
from pyroaring import BitMap64

MAGIC = (1681511377).to_bytes(4, "little")


def vector_at(content: bytes, offset: int, count: int) -> BitMap64:
    """Returns the positions in the vector at an offset of a file, where it lies between its length and its checksum."""
    start = offset + 4
    end = start + int.from_bytes(content[offset:start], "big")
    if content[end : end + 4] != zlib.crc32(content[start:end]).to_bytes(4, "big"):
        raise ValueError("A deletion vector does not have its checksum")
    return read_vector(content[start:end], count)


def read_vector(vector: bytes, count: int) -> BitMap64:
    """Returns the positions of the deleted rows. Raises ValueError unless there are as many as the table says."""
    if not vector.startswith(MAGIC) or vector == MAGIC:
        raise ValueError("A deletion vector has an unknown format")
    if len(positions := BitMap64.deserialize(vector.removeprefix(MAGIC))) != count:
        raise ValueError(f"A deletion vector has {len(positions):,} rows, and should have {count:,}")
    return positions


def as_parquet(positions: BitMap64, copy: Path) -> bytes:
    """Returns the file by which a list of parts leaves these rows out of the data file `copy`."""
    if positions.max() >= parquet.read_metadata(copy).num_rows:
        raise ValueError("A row is deleted that the file does not have")
    column = pa.Array.from_buffers(pa.int64(), len(positions), [None, pa.py_buffer(positions.to_array())])
    written = pa.BufferOutputStream()
    parquet.write_table(pa.table({"pos": column}), written, use_dictionary=False, column_encoding="DELTA_BINARY_PACKED")
    return bytes(written.getvalue())
