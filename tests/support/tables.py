"""Snapshots for tests, made by running real SQL."""

import hashlib
import uuid
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import duckdb

from tests.support.events import dataset


@dataclass
class Table:
    name: str
    path: Path
    fields: dict
    tags: dict = field(default_factory=dict)
    lineage: dict | None = None

    @property
    def snapshot(self):
        return "sha256:" + hashlib.sha256(self.path.read_bytes()).hexdigest()

    @property
    def scan(self):
        if self.path.suffix == ".csv":
            return f"read_csv('{self.path}', header = true, columns = {self.fields})"
        return f"'{self.path}'"

    def mention(self, **changes):
        stated = {"snapshot": self.snapshot, "fields": self.fields, "tags": self.tags, "lineage": self.lineage}
        return dataset(self.name, **stated | changes)


def connect(*tables):
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    database.execute("SET TimeZone = 'UTC'")
    for table in tables:
        *schema, name = table.name.split(".")
        if schema:
            database.execute(f"CREATE SCHEMA IF NOT EXISTS {schema[-1]}")
        database.execute(f"CREATE VIEW {'.'.join([*schema[-1:], name])} AS FROM {table.scan}")
    return database


def from_query(folder, name, sql, inputs=(), *, parameters=None, **options):
    has_schemas = any("." in table.name for table in inputs)  # a temporary view cannot be in one
    with connect(*inputs) if has_schemas else _shared().cursor() as database:
        for table in () if has_schemas else inputs:
            database.execute(f"CREATE TEMP VIEW {table.name} AS FROM {table.scan}")
        used = {key: value for key, value in (parameters or {}).items() if f"${key}" in sql}
        database.execute(f"CREATE TEMP TABLE _result AS {sql}", used)
        return _saved(database, folder, name, **options)


def from_rows(folder, name, columns, rows, **options):
    """`columns` as in CREATE TABLE."""
    path = folder / f"{uuid.uuid4().hex}.parquet"
    with _shared().cursor() as database:
        database.execute(f"CREATE TEMP TABLE given ({columns})")
        if rows:
            literals = (
                ", ".join("NULL" if v is None else "'{}'".format(str(v).replace("'", "''")) for v in row)
                for row in rows
            )
            database.execute(f"INSERT INTO given VALUES {', '.join(f'({row})' for row in literals)}")
        database.execute(f"COPY given TO '{path}'")
        database.execute(f"CREATE TEMP TABLE _result AS FROM '{path}'")  # with the types that Parquet keeps
        return _saved(database, folder, name, **options)


@cache
def _shared():
    """Starting DuckDB takes longer than making a table. Each cursor has temporary tables of its own."""
    database = connect()
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database


def _saved(database, folder, name, *, suffix="parquet", **described):
    path = folder / f"{uuid.uuid4().hex}.{suffix}"
    database.execute(f"COPY _result TO '{path}'")
    fields = {column: kind for column, kind, *_ in database.execute("DESCRIBE _result").fetchall()}
    return Table(name, path, fields, **described)
