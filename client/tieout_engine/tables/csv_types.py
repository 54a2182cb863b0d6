"""Lists the types that a schema can declare for a CSV's column, and the plain form of each."""

import re
from dataclasses import dataclass
from functools import lru_cache

from tieout_engine.backends import values


@dataclass(frozen=True)
class CsvType:
    sql: str
    pattern: str = ".*"
    example: str = ""
    # None for what is no number.
    decimals: int | None = None

    def cast(self, column: str, cast: str = "CAST") -> str:
        return f"{cast}(NULLIF(trim({column}), '') AS {self.sql})"

    def is_mismatch(self, column: str) -> str:
        is_plain = f"regexp_full_match(trim({column}), {values.literal(self.pattern)})"
        return f"trim({column}) <> '' AND ({self.cast(column, 'TRY_CAST')} IS NULL OR NOT {is_plain})"


_DAY = r"\d{4}-\d\d-\d\d"
_WHOLE = r"[+-]?\d+(\.0*)?", "1234", 0
_CLOCK = values.CLOCK.format(decimals=6)
_MOMENT = rf"{_DAY}([ T]{_CLOCK}{values.IN_UTC})?", "2026-09-30 14:05:00"
_ZONED = rf"{_DAY}([ T]{_CLOCK}([^\d.:].*)?)?", "2026-09-30 14:05:00-05:00"
_TYPES = {
    r"tinyint|smallint|int|integer|int2|int4|int32|short": CsvType("INTEGER", *_WHOLE),
    r"(small)?money": CsvType("DECIMAL(19,4)", r"[+-]?\d*(\.\d{0,4}0*)?", "-1234.50", 4),
    r"bigint|int8|int64|long|u(tinyint|smallint|integer)": CsvType("BIGINT", *_WHOLE),
    r"u?hugeint|ubigint": CsvType("DECIMAL(38,0)", *_WHOLE),
    r"double( precision)?|float(8|64)?": CsvType("DOUBLE", example="1234.5", decimals=15),
    r"real|float4": CsvType("FLOAT", example="1234.5", decimals=6),
    r"bool(ean)?": CsvType("BOOLEAN", example="true or false"),
    r"date": CsvType("DATE", rf"{_DAY}([ T]00:00(:00(\.0+)?)?)?", "2026-09-30"),
    r"(timestamp|datetime|timestamp_ntz)(\(\d\))?( without time zone)?": CsvType("TIMESTAMP", *_MOMENT),
    r"timestamp(tz|_l?tz|(\(\d\))? with time zone)": CsvType("TIMESTAMPTZ", *_ZONED),
    r"time": CsvType("TIME", _CLOCK, "14:05:00"),
}
_DECIMAL = re.compile(r"(?:decimal|numeric|number) ?(?:\( ?(\d{1,3}) ?(?:, ?(\d{1,2}) ?)?\))?")


@lru_cache(maxsize=1024)
def type_named(declared: str) -> CsvType | None:
    """Returns the type that a schema's name stands for, or None for text and for any type that is not listed."""
    name = " ".join(declared.lower().split())
    if found := _DECIMAL.fullmatch(name):
        width, scale = (min(int(found[1]), 38), int(found[2] or 0)) if found[1] else (38, values.READING_SCALE)
        pattern = rf"[+-]?\d*(\.\d{{0,{scale}}}0*)?"
        return CsvType(f"DECIMAL({width},{scale})", pattern, f"-1234{'.' * bool(scale)}{'5' * min(scale, 6)}", scale)
    return next((kind for pattern, kind in _TYPES.items() if re.fullmatch(pattern, name)), None)
