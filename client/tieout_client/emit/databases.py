"""Writes the results of queries as Parquet, from one consistent read. The same rows give the same bytes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tieout_engine.backends import values

Columns = dict[str, str]
_AS_IN_DUCKDB = {
    **{name: name for name in ("boolean", "smallint", "integer", "bigint", "real", "date", "uuid")},
    "double precision": "DOUBLE",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMPTZ",
    "time without time zone": "TIME",
}
MAX_DIGITS = 38


@dataclass(frozen=True)
class Query:
    """Makes a query on a DuckDB, psycopg or psycopg2 connection the source of a snapshot."""

    connection: Any
    sql: str

    @property
    def _subquery(self) -> str:
        return f"({self.sql.strip().rstrip(';')}\n) AS snapshot"


def export(queries: Mapping[Path, Query]) -> dict[Path, Columns]:
    """Writes each query to its file, and returns the columns' types. Those on one connection see one state."""
    found: dict[Path, Columns] = {}
    for connection in {id(query.connection): query.connection for query in queries.values()}.values():
        own = {path: query for path, query in queries.items() if query.connection is connection}
        if hasattr(connection, "extract_statements"):
            with _duckdb_transaction(connection):
                found |= {path: _write(connection, query._subquery, path) for path, query in own.items()}
        elif hasattr(connection, "info") and hasattr(connection.info, "transaction_status"):
            with _postgresql_transaction(connection, len(own)) as cursor:
                types = {path: _copy_out(cursor, query, path.with_suffix(".csv")) for path, query in own.items()}
            found |= {path: _converted(path.with_suffix(".csv"), types[path], path) for path in own}
        else:
            raise TypeError(f"A Query takes a DuckDB or psycopg connection, not a {type(connection).__name__}.")
    return found


def columns_of_parquet(path: Path) -> Columns:
    with own_duckdb() as database:
        return described(database, f"read_parquet({values.literal(path)}, hive_partitioning = false)")


@contextmanager
def _duckdb_transaction(connection: Any) -> Iterator[None]:
    # A second BEGIN would abort the caller's transaction, so this asks whether there is one.
    if len({connection.execute("SELECT txid_current()").fetchone() for _ in range(2)}) == 1:
        yield
        return
    connection.execute("BEGIN")
    try:
        yield
    finally:
        connection.execute("ROLLBACK")


def _write(database: Any, relation: str, path: Path) -> Columns:
    # Parquet would hold a sum of integers as a double.
    columns = described(database, relation)
    columns |= {name: f"DECIMAL({MAX_DIGITS},0)" for name, kind in columns.items() if kind.endswith("HUGEINT")}
    listed = ", ".join(f"CAST({values.name(name)} AS {kind}) AS {values.name(name)}" for name, kind in columns.items())
    database.execute(f"COPY (SELECT {listed} FROM {relation} ORDER BY ALL) TO {values.literal(path)} (FORMAT parquet)")
    return columns


def described(database: Any, relation: str) -> Columns:
    return {name: kind for name, kind, *_ in database.execute(f"DESCRIBE SELECT * FROM {relation}").fetchall()}


@contextmanager
def _postgresql_transaction(connection: Any, query_count: int) -> Iterator[Any]:
    is_ours = connection.info.transaction_status == 0
    with connection.cursor() as cursor:
        if is_ours:
            cursor.execute(f"{'BEGIN' if connection.autocommit else 'SET TRANSACTION'} ISOLATION LEVEL REPEATABLE READ")
        else:
            cursor.execute("SHOW transaction_isolation")
            if query_count > 1 and _first(cursor.fetchone()) == "read committed":
                raise ValueError(
                    "The connection is in a READ COMMITTED transaction, where each table would be read at another "
                    "moment. Commit first, or use REPEATABLE READ."
                )
            cursor.execute("SAVEPOINT tieout")
        try:
            cursor.execute(
                "SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3; SET LOCAL client_encoding = UTF8"
            )
            yield cursor
        finally:
            if not is_ours:
                cursor.execute("ROLLBACK TO SAVEPOINT tieout; RELEASE SAVEPOINT tieout")
            elif connection.autocommit:
                cursor.execute("ROLLBACK")
            else:
                connection.rollback()


def _first(row: Any) -> Any:
    return next(iter(row.values() if isinstance(row, Mapping) else row))


def _copy_out(cursor: Any, query: Query, path: Path) -> Columns:
    """Copies a query's rows from PostgreSQL to a CSV file, and returns PostgreSQL's type for each column."""
    cursor.execute(f"SELECT * FROM {query._subquery} LIMIT 0")
    described, types = list(cursor.description), {}
    if len({column.name.lower() for column in described}) < len(described):
        raise ValueError("Two of the query's columns have the same name.")
    for column in described:
        cursor.execute("SELECT format_type(%s, NULL)", [column.type_code])
        types[column.name] = kind = _first(cursor.fetchone())
        if kind == "numeric" and column.precision and column.precision <= MAX_DIGITS:
            types[column.name] = f"numeric({column.precision},{column.scale or 0})"
    listed = (f"{values.name(name)}{'::numeric' * (kind == 'money')}" for name, kind in types.items())
    statement = f"COPY (SELECT {', '.join(listed)} FROM {query._subquery}) TO STDOUT (FORMAT csv, NULL '\\N')"
    with path.open("wb") as file:
        if hasattr(cursor, "copy_expert"):
            cursor.copy_expert(statement, file)
        else:
            with cursor.copy(statement) as pieces:
                file.writelines(pieces)
    return types


def _converted(csv: Path, types: Columns, path: Path) -> Columns:
    as_text = ", ".join(f"{values.literal(name)}: 'VARCHAR'" for name in types)
    text = (
        f"read_csv({values.literal(csv)}, columns = {{{as_text}}}, header = false, auto_detect = false, delim = ',', "
        "quote = '\"', escape = '\"', new_line = '\\n', nullstr = '\\N', allow_quoted_nulls = false, "
        "hive_partitioning = false, max_line_size = 16777216)"
    )
    with own_duckdb() as database:
        casts = (
            f"CAST({values.name(n)} AS {_duckdb_type(database, text, n, kind)}) AS {values.name(n)}"
            for n, kind in types.items()
        )
        columns = _write(database, f"(SELECT {', '.join(casts)} FROM {text})", path)
    csv.unlink()
    return columns


def _duckdb_type(database: Any, text: str, column: str, kind: str) -> str:
    """Returns a DuckDB type that holds every value of a column exactly, which is text where there is no other."""
    wanted = _AS_IN_DUCKDB.get(kind, "VARCHAR")
    if re.fullmatch(r"numeric\(\d+,\d+\)", kind):
        wanted = kind
    elif kind in ("numeric", "money"):
        decimals = f"max(length(split_part({values.name(column)}, '.', 2)))"
        wanted = f"DECIMAL({MAX_DIGITS},{database.execute(f'SELECT {decimals} FROM {text}').fetchone()[0] or 0})"
    if wanted == "VARCHAR" or max(map(int, re.findall(r"\d+", wanted)), default=0) > MAX_DIGITS:
        return "VARCHAR"
    misfit = f"{values.name(column)} IS NOT NULL AND TRY_CAST({values.name(column)} AS {wanted}) IS NULL"
    return "VARCHAR" if database.execute(f"SELECT 1 FROM {text} WHERE {misfit} LIMIT 1").fetchall() else wanted


def own_duckdb() -> Any:
    try:
        import duckdb
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("Writing Parquet needs DuckDB. Install tieout-client[duckdb].") from error
    return duckdb.connect(config={"autoinstall_known_extensions": False})
