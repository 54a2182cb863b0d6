"""Completes the statements with which dbt adds an incremental model's rows to its table."""

from collections.abc import Sequence

from sqlglot import exp

from tieout_engine.sql.parser import Relation, folded, parse, resolve, sqlglot_dialect

# The temporary table that holds what the model selected.
NEW_ROWS = '"dbt new rows"'
_ALL_NEW_ROWS = f" SELECT * FROM {NEW_ROWS}"


def inserting_by_name(sql: str, dialect: str, inputs: Sequence[Relation], output: Relation) -> str:
    """Returns an incremental script whose INSERT lists the columns that both the model and the table have.

    The recorded script cannot list them, or its fingerprint would follow the table instead of the model.
    """
    if not sql.endswith(_ALL_NEW_ROWS) or not isinstance(model := parse(sql, dialect)[0].expression, exp.Query):
        return sql
    selected = resolve(model.unnest(), inputs, dialect).query.named_selects  # type: ignore[attr-defined]
    shared = [name for name in output.columns or () if folded(name) in selected or "*" in selected]
    listed = ", ".join(exp.to_identifier(name, quoted=True).sql(sqlglot_dialect(dialect)) for name in shared)
    return f"{sql.removesuffix(_ALL_NEW_ROWS).removesuffix(' BY NAME')} ({listed}) SELECT {listed} FROM {NEW_ROWS}"
