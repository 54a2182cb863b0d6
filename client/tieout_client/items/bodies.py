"""Makes JSON copies of items, which later changes to an item cannot reach."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

_PLAIN = frozenset({str, int, bool, type(None)})


def json_copy(item: object) -> Any:
    try:
        return _copy(item, ())
    except Exception:  # an item that cannot be described must not stop the pipeline
        return f"<{type(item).__name__}>"


def _copy(value: Any, within: tuple[int, ...]) -> Any:
    if type(value) in _PLAIN:
        return value
    if id(value) in within:
        return "<cycle>"
    within = (*within, id(value))
    if isinstance(value, (dict, Mapping)):
        return {str(key): part if type(part) in _PLAIN else _copy(part, within) for key, part in value.items()}
    if isinstance(value, Decimal):
        return str(value)  # a float would lose cents
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_copy(part, within) for part in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, Enum):
        return _copy(value.value, within)
    if is_dataclass(value):
        return {field.name: _copy(getattr(value, field.name), within) for field in fields(value)}
    public = {name: part for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return _copy(public, within) if public else str(value)
