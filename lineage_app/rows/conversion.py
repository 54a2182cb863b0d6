"""Converts a CSV snapshot to Parquet, once, by its declared schema. A value that does not fit is never made to."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from lineage_app.common.digests import digest_of
from lineage_app.common.errors import BadInput
from lineage_app.common.text import quoted
from lineage_app.formats.csv_tables import MAX_LINE_LENGTH, read_csv
from lineage_app.graph.traces import Table
from lineage_app.rows import values
from lineage_app.rows.workspace import Workspace
from lineage_app.snapshots import store

# Part of the converted file's name. Raise it when a CSV would come out differently.
CONVERSION = 2


class Misfit(BadInput):
    """Its message has the value's form, which is for those who may see rows. `without_form` is for anyone."""

    def __init__(self, place: str, form: str, advice: str) -> None:
        super().__init__(f"{place} has the form {quoted(form)}, which {advice}")
        self.without_form = f"{place} {advice}"


@dataclass(frozen=True)
class _Type:
    sql: str
    pattern: str = ".*"
    example: str = ""


_DAY = r"\d{4}-\d\d-\d\d"
_WHOLE = r"[+-]?\d+(\.0*)?", "1234"
_CLOCK = values.CLOCK.format(decimals=6)
_MOMENT = rf"{_DAY}([ T]{_CLOCK}{values.IN_UTC})?", "2026-09-30 14:05:00"
_ZONED = rf"{_DAY}([ T]{_CLOCK}([^\d.:].*)?)?", "2026-09-30 14:05:00-05:00"
_TYPES = {
    r"tinyint|smallint|int|integer|int2|int4|int32|short": _Type("INTEGER", *_WHOLE),
    r"(small)?money": _Type("DECIMAL(19,4)", r"[+-]?\d*(\.\d{0,4}0*)?", "-1234.50"),
    r"bigint|int8|int64|long|u(tinyint|smallint|integer)": _Type("BIGINT", *_WHOLE),
    r"u?hugeint|ubigint": _Type("DECIMAL(38,0)", *_WHOLE),
    r"double( precision)?|float(8|64)?": _Type("DOUBLE", example="1234.5"),
    r"real|float4": _Type("FLOAT", example="1234.5"),
    r"bool(ean)?": _Type("BOOLEAN", example="true or false"),
    r"date": _Type("DATE", rf"{_DAY}([ T]00:00(:00(\.0+)?)?)?", "2026-09-30"),
    r"(timestamp|datetime|timestamp_ntz)(\(\d\))?( without time zone)?": _Type("TIMESTAMP", *_MOMENT),
    r"timestamp(tz|_l?tz|(\(\d\))? with time zone)": _Type("TIMESTAMPTZ", *_ZONED),
    r"time": _Type("TIME", _CLOCK, "14:05:00"),
}
_DECIMAL = re.compile(r"(?:decimal|numeric|number) ?(?:\( ?(\d{1,3}) ?(?:, ?(\d{1,2}) ?)?\))?")


def as_parquet(table: Table, space: Workspace) -> Path:
    """Raises BadInput, naming the line, the column and the value's form."""
    converted = store.derived_path(digest_of("csv", CONVERSION, table.snapshot, table.fields))
    if converted.exists():
        return converted
    tidy = space.new_file(".csv")
    with read_csv(store.path_of(table.snapshot), [field.name for field in table.fields]) as source:
        with tidy.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([line, *fields] for line, fields in source.rows)
        names = source.columns
    declared = dict(table.fields)
    types = [_type_named(declared.get(name, "")) for name in names]

    space.open(space.new_database(), folders=[space.shared])
    text = _as_text(tidy, len(names))
    _refuse_misfits(space, text, names, types)
    typed = (f"{_cast(f'c{n}', kind, 'CAST')} AS {values.name(names[n])}" for n, kind in enumerate(types))
    store.publish(space.file(f"SELECT {', '.join(typed)} FROM {text} ORDER BY line"), converted)
    tidy.unlink()
    return converted


def _type_named(declared: str) -> _Type | None:
    """None is text, as is any type that is not listed."""
    name = " ".join(declared.lower().split())
    if found := _DECIMAL.fullmatch(name):
        width, scale = (min(int(found[1]), 38), int(found[2] or 0)) if found[1] else (38, values.READING_SCALE)
        pattern = rf"[+-]?\d*(\.\d{{0,{scale}}}0*)?"
        return _Type(f"DECIMAL({width},{scale})", pattern, f"-1234{'.' * bool(scale)}{'5' * min(scale, 6)}")
    return next((kind for pattern, kind in _TYPES.items() if re.fullmatch(pattern, name)), None)


def _as_text(path: Path, width: int) -> str:
    columns = ", ".join(["'line': 'BIGINT'", *(f"'c{n}': 'VARCHAR'" for n in range(width))])
    dialect = r"""delim = ',', quote = '"', escape = '"', new_line = '\r\n', header = false, auto_detect = false"""
    return (
        f"read_csv({values.literal(path)}, columns = {{{columns}}}, {dialect}, max_line_size = {8 * MAX_LINE_LENGTH})"
    )


def _cast(column: str, kind: _Type | None, cast: str) -> str:
    return f"{cast}(NULLIF(trim({column}), '') AS {kind.sql})" if kind else column


def _refuse_misfits(space: Workspace, text: str, names: list[str], types: list[_Type | None]) -> None:
    cases = [
        f"WHEN trim(c{n}) <> '' AND ({_cast(f'c{n}', kind, 'TRY_CAST')} IS NULL "
        f"OR NOT regexp_full_match(trim(c{n}), {values.literal(kind.pattern)})) THEN [{n}::VARCHAR, c{n}]"
        for n, kind in enumerate(types)
        if kind
    ]
    query = f"SELECT line, CASE {' '.join(cases)} END AS misfit FROM {text} WHERE misfit IS NOT NULL ORDER BY 1 LIMIT 1"
    for line, (number, value) in space.rows(query) if cases else ():
        kind = types[int(number)]
        assert kind
        raise Misfit(
            f"On line {line:,}, {quoted(names[int(number)])}",
            values.form_of(value),
            f"does not fit its declared type {kind.sql}. Write it like {kind.example}, or declare another type.",
        )
