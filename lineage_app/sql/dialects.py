"""Recorded SQL, as DuckDB has to be given it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lineage_app.common.text import quoted
from lineage_app.sql.parsing import Declined, Relation, dialect_named


@dataclass(frozen=True)
class Translation:
    sql: str
    # Why another result may be the translation's fault and not the pipeline's. Empty where it cannot be.
    doubt: str = ""
    # Shown on the hop.
    notes: tuple[str, ...] = ()


def to_duckdb(sql: str, dialect: str, inputs: Sequence[Relation], parameters: Mapping[str, str]) -> Translation:
    """DuckDB's own SQL comes back untouched. Raises Declined."""
    if dialect_named(dialect) != "duckdb":
        raise Declined(f"The SQL is in the {quoted(dialect)} dialect, and only DuckDB's is replayed.")
    return Translation(sql)
