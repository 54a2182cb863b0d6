"""Snapshots for tests, made by running real SQL."""

import hashlib
import uuid
from dataclasses import dataclass, field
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


def from_query(folder, name, sql, inputs=(), *, parameters=None, suffix="parquet", **described):
    path = folder / f"{uuid.uuid4().hex}.{suffix}"
    with connect(*inputs) as database:
        used = {key: value for key, value in (parameters or {}).items() if f"${key}" in sql}
        database.execute(f"CREATE TEMP TABLE result AS {sql}", used)
        database.execute(f"COPY result TO '{path}'")
        fields = {column: kind for column, kind, *_ in database.execute("DESCRIBE result").fetchall()}
    return Table(name, path, fields, **described)


def from_rows(folder, name, columns, rows, **options):
    """`columns` as in CREATE TABLE."""
    path = folder / f"{uuid.uuid4().hex}.parquet"
    with connect() as database:
        database.execute(f"CREATE TABLE given ({columns})")
        if rows:
            literals = (
                ", ".join("NULL" if v is None else "'{}'".format(str(v).replace("'", "''")) for v in row)
                for row in rows
            )
            database.execute(f"INSERT INTO given VALUES {', '.join(f'({row})' for row in literals)}")
        database.execute(f"COPY given TO '{path}'")
    return from_query(folder, name, f"FROM '{path}'", **options)
