"""Computes the content hash in SQL. `tieout_client.replay.content_hash` defines it, and a test compares the two."""

from collections.abc import Mapping

from tieout_client.replay.content_hash import Family, table_digest
from tieout_engine.backends import values
from tieout_engine.tables.contents import Content
from tieout_engine.workspace import Workspace


def family_of(kind: str) -> Family:
    if values.is_number(kind):
        return "number"
    if kind.startswith("TIMESTAMP") and not kind.endswith("]"):
        return "timestamp"
    return "date" if kind == "DATE" else "boolean" if kind == "BOOLEAN" else "text"


def hash_content(content: Content, columns: Mapping[str, int], space: Workspace) -> str:
    """Returns the content hash of some columns. `columns` gives the name under which each position is hashed."""
    space.open_afresh([content.path])
    ordered = [columns[name] for name in sorted(columns)]
    texts = ", ".join(f"{_as_text(f'c{n}', content.types[n])} AS t{n}" for n in ordered)
    fields = ", ".join(f"COALESCE(strlen(t{n}) || ':' || t{n}, '~')" for n in ordered)
    digests = f"SELECT sha256(concat({fields})) FROM (SELECT {texts} FROM {content.relation}) ORDER BY 1"
    path = space.new_file(".csv")
    space.rows(f"COPY ({digests}) TO {values.literal(path)} (FORMAT csv, HEADER false)")
    with path.open(encoding="ascii") as lines:
        return table_digest([(name, family_of(content.types[n])) for name, n in columns.items()], map(str.strip, lines))


def _as_text(value: str, kind: str) -> str:
    match family_of(kind):
        case "number" if values.is_float(kind):
            text = f"CAST(CAST({value} AS DOUBLE) AS VARCHAR)"
            return f"CASE WHEN isnan({value}) THEN 'nan' ELSE {values.plain_number(text, kind)} END"
        case "number":
            return values.plain_number(f"CAST({value} AS VARCHAR)", kind)
        case "date":
            return _if_finite(value, f"{value} - DATE '1970-01-01'")
        case "timestamp":
            value = f"timezone('UTC', {value})" if kind == "TIMESTAMPTZ_NS" else value
            return _if_finite(value, f"epoch_us({value})")
        case "boolean":
            return f"CAST(CAST({value} AS INTEGER) AS VARCHAR)"
    return f"CAST({value} AS VARCHAR)"


def _if_finite(value: str, count: str) -> str:
    return f"CASE WHEN isfinite({value}) THEN CAST({count} AS VARCHAR) ELSE CAST({value} AS VARCHAR) END"
