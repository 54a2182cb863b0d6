"""Stores and reads the record of one daily build: a small Parquet file that lies beside the snapshot that it wrote.

A record only saves work. It states the evidence that it was made from, and is made again if it is lost or that differs.
"""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import UNSET, Struct, structs

from tieout_engine.backends import values
from tieout_engine.digests import digest_of
from tieout_engine.hops.testers import Known
from tieout_engine.tags import TagKey
from tieout_engine.traces import NO_RECORD, Table, Trace
from tieout_engine.units import Measure
from tieout_engine.verdicts import HopProof
from tieout_engine.versions import ENGINE
from tieout_engine.workspace import Workspace, together

# Raise it when a record's contents change.
FORMAT = 2
# `col` and `_row` are a column and a row of the day's output.
COLUMNS = {
    "kind": "TINYINT",
    "col": "INTEGER",
    "_row": "BIGINT",
    "size": "BIGINT",
    "input": "INTEGER",
    "input_col": "INTEGER",
    "input_row": "BIGINT",
    # As text, since DuckDB would read the decimals of several files in the type of the first.
    "amount": "VARCHAR",
    "note": "VARCHAR",
}
# No hop's test reads these. An `amount` tag counts through the measures.
_OTHER_TAGS = {
    *(TagKey.SYSTEM_OF_RECORD, TagKey.EXPORT_OF, TagKey.REFERENCE, TagKey.SCOPE),
    *(TagKey.AMOUNT, TagKey.OCCURRED_AT, TagKey.PII),
}


class Kind(IntEnum):
    """Says what an entry of a record states."""

    SUMMARY = 0  # `note` is the `Summary`
    CARRIED = 1  # `size` rows from `_row` each take the whole of a row of the earlier state, from `input_row` on
    WRITTEN = 2  # `size` rows from `_row` are new, or have something added. Only such rows have the entries below
    INPUT = 3  # the weight `amount` on a row of another input
    ROUNDING = 4
    CONSTANT = 5  # the `amount` from the SQL in `note`, which applied to `size` rows
    ZERO = 6  # the SQL in `note` is 0 whatever the rows hold
    TRAIT = 7  # named in `note`


class TracedColumn(Struct, omit_defaults=True):
    is_nudged: bool = False
    is_inexact: bool = False
    is_single_precision: bool = False
    # The SQL of each constant that can reach it, with what else would prove a line.
    constants: dict[str, str] = {}
    # Whether some row that was only carried over could have been changed by other rows, as under a GROUP BY.
    could_change_carried: bool = False


class Summary(Struct):
    evidence: str
    names: list[str]
    measures: list[Measure]
    found: HopProof
    # By column, and under `ROWS` whatever the column: each input's columns that can affect it.
    behind: dict[int, dict[int, set[int]]]
    # None for a column that was tried, and that a record cannot stand for.
    columns: dict[int, TracedColumn | None]

    def agrees_with(self, tested: HopProof) -> bool:
        """Returns False if another test under the same units found anything else, such as a new doubt."""
        found = structs.replace(self.found, repeated_keys=0, repeated_in_rows=[])
        return tested == found or tested.units_digest not in ("", found.units_digest)


class Record(NamedTuple):
    summary: Summary
    # The workspace's own copy, since another process may replace the stored one.
    file: Path


def evidence_of(trace: Trace, key: str, measures: Sequence[Sequence[Measure]]) -> str:
    """Returns a digest of all that a record rests on, given the measures of the hop's inputs."""
    hop = trace.tables[key].hop
    assert hop
    reads = [structs.replace(read, table="") for read in hop.reads]
    run = structs.replace(hop, run_pk=NO_RECORD, job_pk=NO_RECORD, reads=reads, declared=[])
    run = structs.replace(run, job_names_entities=False, read_in_place_of=UNSET)
    tables = [_as_tested(trace.tables[each]) for each in (key, *(read.table for read in hop.reads))]
    return digest_of(ENGINE, FORMAT, run, tables, list(map(as_stored, measures)))


def _as_tested(table: Table) -> object:
    tags = sorted((tag.key, tag.field, tag.value) for tag in table.tags if tag.key not in _OTHER_TAGS)
    names = table.dataset_key, table.namespace, table.name, table.other_names
    return names, table.snapshot, table.is_stored, table.has_expired, table.fields, table.csv_encoding, tags


def as_stored(measures: Sequence[Measure]) -> list[Measure]:
    """Returns a table's measures as they are stored. Homes are numbered, since all that matters is which are equal."""
    homes = {home: n for n, home in enumerate(dict.fromkeys(each.home for each in measures if each.home), start=1)}
    return [
        replace(
            each,
            home=each.home and homes[each.home],
            scale=float(each.scale),
            scale_before_function=each.scale_before_function and float(each.scale_before_function),
        )
        for each in measures
    ]


def columns_of(key: str, summary: Summary) -> Known:
    """Returns the names and the measures of a table's columns, with homes that no other table's have."""
    return Known(summary.names, [replace(m, home=m.home and hash((key, m.home))) for m in summary.measures])


def entries(kind: Kind | str, rows: str, **stated: object) -> str:
    """Returns a query of entries, given a FROM clause and SQL for each column that is not empty."""
    given = {"kind": kind} | stated
    columns = (f"CAST({given.get(name, 'NULL')} AS {each}) AS {name}" for name, each in COLUMNS.items())
    return f"SELECT {', '.join(columns)} {rows}"


def save(table: Table, summary: Summary, files: Sequence[Path], space: Workspace) -> Record:
    """Stores the record of the build that wrote a table, given files of its entries."""
    first = entries(Kind.SUMMARY, "", note=values.literal(msgspec.json.encode(summary).decode()))
    query = " UNION ALL ".join([first, *(f"FROM {values.parquet(file)}" for file in files)])
    file, options = space.new_file(), "FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd, DICTIONARY_SIZE_LIMIT 32"
    space.open_to_read([])
    space.rows(f"COPY ({query}) TO {values.literal(file)} ({options})")
    space.store.publish(shutil.copyfile(file, space.new_file()), _place(table, space))
    return Record(summary, file)


def load(tables: Mapping[str, Table], space: Workspace) -> dict[str, Record]:
    """Returns the stored records of the builds that wrote these tables, by key. A damaged one is left out."""
    files = []
    for key, table in tables.items():
        with suppress(FileNotFoundError):
            files.append((key, shutil.copyfile(_place(table, space), space.new_file())))

    def read(numbers: Sequence[int]) -> dict[str, Record]:
        space.open_to_read([])
        found, listed = {}, values.parquet(*(files[number][1] for number in numbers))
        for index, text in space.rows(f"SELECT file_index, note FROM {listed} WHERE kind = {Kind.SUMMARY}"):
            key, file = files[numbers[index]]
            with suppress(msgspec.DecodeError):
                found[key] = Record(msgspec.json.decode(text, type=Summary), file)
        return found

    loaded = together(read, range(len(files)), "A day's record could not be read.")[0] if files else []
    return {key: record for some in loaded for key, record in some.items()}


def _place(table: Table, space: Workspace) -> Path:
    assert table.hop
    return space.store.copy_path(table.snapshot, digest_of("day", table.dataset_key, table.hop.run_id))
