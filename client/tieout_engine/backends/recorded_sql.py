"""Runs a hop's recorded SQL, with its inputs under the names that it uses for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from tieout_engine.backends import values
from tieout_engine.backends.base import Backend

Name = Sequence[str]
# The parameters in which a run states its time zone.
TIME_ZONES = ("time_zone", "session_time_zone")
# Takes the place of an expression that cannot be run.
UNTESTED = "_tieout_untested"
# Each function that a replay makes give the run's own time, and as which type.
CLOCK_FUNCTIONS = {
    **dict.fromkeys(("now", "get_current_timestamp", "transaction_timestamp"), "TIMESTAMPTZ"),
    **dict.fromkeys(("current_date", "today"), "DATE"),
    "current_localtimestamp": "TIMESTAMP",
}


class Setting(NamedTuple):
    """Holds the session's time zone and clock, on which SQL can depend apart from its inputs and parameters."""

    time_zone: str = "UTC"
    # None leaves the clock alone.
    clock: datetime | None = None

    def apply(self, backend: Backend) -> None:
        backend.rows(f"SET TimeZone = {values.literal(self.time_zone)}")
        for name, kind in CLOCK_FUNCTIONS.items() if self.clock else ():
            moment = f"CAST(TIMESTAMPTZ {values.literal(self.clock)} AS {kind})"
            backend.rows(f"CREATE OR REPLACE TEMP MACRO {values.name(name)}() AS {moment}")


@dataclass(frozen=True)
class Script:
    """Holds SQL that is ready to run, and the names of the tables that it reads, changes and creates."""

    sql: str
    parameters: Mapping[str, str]
    # With the input that each is.
    read: Sequence[tuple[Name, int]]
    changed: Sequence[Name]
    created: Sequence[Name]
    # For SQL that ends in no query: the one that is the output.
    target: Name | None

    def run(
        self,
        backend: Backend,
        inputs: Sequence[str],
        output_columns: Sequence[tuple[str, str]],
        *,
        into: str,
        columns: str | None = None,
    ) -> None:
        """Runs the SQL into the table `into`. Each input is a relation, and `output_columns` are names and types."""
        read, changed = {_quoted(name): index for name, index in self.read}, set(map(_quoted, self.changed))
        for name in {tuple(name[:-1]) for name in (*(name for name, _ in self.read), *self.changed, *self.created)}:
            if len(name) == 2:
                backend.rows(f"ATTACH IF NOT EXISTS ':memory:' AS {values.name(name[0])}")
            if name:
                backend.rows(f"CREATE SCHEMA IF NOT EXISTS {_quoted(name)}")
        if UNTESTED in self.sql.lower():
            backend.rows(f"CREATE OR REPLACE TEMP MACRO {UNTESTED}(reason, is_changeable) AS NULL")
        for table, index in read.items():
            backend.rows(f"CREATE OR REPLACE {'TABLE' if table in changed else 'VIEW'} {table} AS FROM {inputs[index]}")
        for table in sorted(changed - read.keys()):
            listed = ", ".join(f"{values.name(name)} {kind}" for name, kind in output_columns)
            backend.rows(f"CREATE TABLE {table} ({listed})")
        written_to = _quoted(self.target) if self.target else None
        backend.keep_result(into, self.sql, self.parameters, written_to=written_to, columns=columns)
        if self.changed or self.created:
            _drop_script_tables(backend)


def _drop_script_tables(backend: Backend) -> None:
    """Drops the tables and views that a script made, so that it can run again in the same session."""
    listed = "SELECT table_type = 'VIEW', table_catalog, table_schema, table_name FROM information_schema.tables"
    for is_view, *name in backend.rows(f"{listed} WHERE NOT starts_with(table_name, '_tieout')"):
        backend.rows(f"DROP {'VIEW' if is_view else 'TABLE'} IF EXISTS {_quoted(name)}")


def _quoted(name: Name) -> str:
    return ".".join(map(values.name, name))
