"""Reads the backend's catalogue, to learn which functions aggregate, read the clock or are volatile."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from tieout_engine.backends import values
from tieout_engine.backends.base import QueryFailed
from tieout_engine.backends.recorded_sql import CLOCK_FUNCTIONS

Rows = Callable[[str], list[list[Any]]]
# These read the session, and the catalogue marks them no differently from a function that reads its time zone.
_OF_THE_SESSION = {"getvariable", "current_setting", "current_schemas", "in_search_path"}


@dataclass
class Functions:
    """Classifies the backend's functions by their names in lower case. A macro counts as what it calls."""

    aggregates: set[str]
    clocks: set[str]
    volatile: set[str]
    _exists: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def read(cls, rows: Rows) -> Self:
        listed = rows(
            "SELECT DISTINCT lower(function_name), function_type, stability, len(parameters) = 0, macro_definition "
            "FROM duckdb_functions() WHERE internal"
        )
        found = cls(set(), set(CLOCK_FUNCTIONS), set(_OF_THE_SESSION))
        for name, kind, stability, has_no_arguments, _ in listed:
            found._exists[name] = True
            if kind == "aggregate":
                found.aggregates.add(name)
            if stability == "VOLATILE" or (stability == "CONSISTENT_WITHIN_QUERY" and has_no_arguments):
                found.volatile.add(name)
        found.volatile -= {"error", *CLOCK_FUNCTIONS}
        macros = [(name, _calls(text.lower())) for name, kind, *_, text in listed if kind == "macro"]
        for names in (found.aggregates, found.clocks, found.volatile):
            # An aggregate within a macro's own subquery does not make the macro one.
            own = [each for each in macros if names is not found.aggregates or "select" not in each[1]]
            while more := {name for name, calls in own if name not in names and calls & names}:
                names |= more
        return found

    def exists(self, name: str, rows: Rows) -> bool:
        """Returns whether the backend has a function. It is asked, since the catalogue omits some, like COALESCE."""
        if name not in self._exists:
            try:
                rows(f"DESCRIBE SELECT {name if name.isidentifier() else values.name(name)}(NULL)")
                self._exists[name] = True
            except QueryFailed as failure:
                self._exists[name] = not str(failure).startswith("Catalog Error")
        return self._exists[name]


def _calls(definition: str) -> set[str]:
    words = re.findall(r'\w+(?="?\()|\bselect\b|\bcurrent_\w+', definition)
    return {"now" if word == "current_timestamp" else word for word in words}
