"""Lists the engines whose SQL is translated, and holds the state of one translation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from tieout_engine.sql.parser import MAX_NODES, Declined


class Engine(StrEnum):
    POSTGRESQL = "PostgreSQL"
    SNOWFLAKE = "Snowflake"
    BIGQUERY = "BigQuery"
    SPARK = "Spark"


@dataclass
class Context:
    """Holds the engine that one translation is from, and the doubts about where the result may differ."""

    engine: Engine
    parameters: Mapping[str, str]
    # Whether an input holds NaN, where the engine compares that by other rules than DuckDB.
    has_nan: bool = False
    doubts: list[str] = field(default_factory=list)
    # By how many nodes the SQL has grown so far.
    growth: int = 0

    def grow(self, nodes: int) -> None:
        """Counts added nodes, and raises Declined at the limit. A few quotients in a row can become thousands."""
        self.growth += nodes
        if self.growth > MAX_NODES:
            raise Declined(f"The SQL would be too long once translated from {self.engine}. Split it over several jobs.")

    def doubt(self, reason: str) -> None:
        if reason not in self.doubts:
            self.doubts.append(reason)

    def untranslated(self, construct: str) -> Declined:
        return Declined(f"The SQL uses {construct}, which Tieout does not translate from {self.engine}.")
