"""Asks the confined process about a workbook. Each function raises BadInput or TooLarge for one that it cannot read."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tieout_engine.backends.base import LimitReached, Limits
from tieout_engine.backends.sandbox import run_confined
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.workbooks.files import check_workbook, oversized
from tieout_engine.workbooks.shapes import CellsBehind, Logic, Preview

T = TypeVar("T")


def preview(path: Path, limits: Limits, *, rows: int = 30, columns: int = 12) -> Preview:
    """Returns each sheet's size, headers and first cells, and the defined names of one cell."""
    return ask("preview", Preview, path, limits, rows=rows, columns=columns)


def logic_of(
    path: Path, inputs: Sequence[str], parameters: Mapping[str, str], limits: Limits, *, fields: Sequence[str] = ()
) -> Logic:
    """Returns a workbook's logic, given the names of its run's inputs, the run's parameters and its output's fields."""
    run: dict[str, Any] = {"inputs": [[name] for name in inputs], "parameters": dict(parameters)}
    return ask("logic", Logic, path, limits, fields=list(fields), **run)


def cells_behind(
    path: Path,
    columns: Sequence[str],
    inputs: Sequence[str],
    parameters: Mapping[str, str],
    limits: Limits,
    *,
    limit: int = 500,
) -> CellsBehind:
    """Returns the cells that some of the output's columns depend on. Their faults are in the hop's proof."""
    run: dict[str, Any] = {"inputs": [[name] for name in inputs], "parameters": dict(parameters)}
    return ask("cells_behind", CellsBehind, path, limits, columns=list(columns), limit=limit, **run)


def ask(
    question: str,
    answer: type[T],
    path: Path,
    limits: Limits,
    export: Callable[[], object] = lambda: None,
    **arguments: Any,
) -> T:
    """Returns what a function of `child` gives for a workbook. `export` writes its inputs while the file is read."""
    check_workbook(path)
    request = msgspec.json.encode({"question": question, "path": str(path.resolve()), **arguments})
    try:
        outcome, _, reply = run_confined("tieout_engine.workbooks.child", request, limits, export).partition(b"\n")
    except LimitReached as limit:
        raise oversized(f"take {limits.seconds:,} seconds and {2 * limits.memory_mb:,} MB of memory") from limit
    if outcome != b"answered":
        raise {b"BadInput": BadInput, b"TooLarge": TooLarge}.get(outcome, RuntimeError)(reply.decode())
    return msgspec.json.decode(reply, type=answer)
