"""Translates recorded SQL of any supported dialect for DuckDB."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import ErrorLevel
from sqlglot.errors import SqlglotError

from tieout_engine.sql.parser import Declined, Relation, dialect_named, parse
from tieout_engine.sql.translation.context import Context, Engine
from tieout_engine.sql.translation.statements import translate_script
from tieout_engine.text import quoted, shortened

_ENGINES = {
    "postgres": Engine.POSTGRESQL,
    "snowflake": Engine.SNOWFLAKE,
    "bigquery": Engine.BIGQUERY,
    "spark": Engine.SPARK,
}


@dataclass(frozen=True)
class Translation:
    sql: str
    # Why another result may be the translation's fault and not the pipeline's. Empty where it cannot be.
    doubt: str = ""
    # What a proof takes for granted. Empty for DuckDB's own SQL.
    assumption: str = ""


def to_duckdb(
    sql: str, dialect: str, inputs: Sequence[Relation], parameters: Mapping[str, str], *, has_nan: bool = False
) -> Translation:
    """Returns the SQL translated for DuckDB, whose own SQL comes back untouched. Raises Declined."""
    if dialect_named(dialect) == "duckdb":
        return Translation(sql)
    if not (engine := _ENGINES.get(dialect_named(dialect))):
        raise Declined(
            f"The SQL is in the {quoted(dialect)} dialect, and only DuckDB's is replayed, "
            "or that of PostgreSQL, Snowflake, BigQuery or Spark once translated."
        )
    context = Context(engine, parameters, has_nan)
    if engine is not Engine.POSTGRESQL:
        context.doubt(f"Tieout follows {engine}'s documented rules, and has no {engine} to check them against")
    try:
        statements = translate_script(parse(sql, dialect), inputs, context)
        text = ";\n".join(each.sql("duckdb", comments=False, unsupported_level=ErrorLevel.RAISE) for each in statements)
    except SqlglotError as error:
        raise Declined(f"The SQL could not be translated from {engine}: {shortened(str(error), 200)}") from error
    except RecursionError as error:
        raise Declined(f"The SQL is nested too deeply to be translated from {engine}.") from error
    reasons = "; ".join(context.doubts)
    doubt = f"The difference may come from the dialect, and not from the pipeline: {reasons}." if reasons else ""
    return Translation(text, doubt, f"The SQL means in {engine} what it does once translated for DuckDB.")
