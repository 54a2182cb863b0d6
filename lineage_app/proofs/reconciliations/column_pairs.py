"""Decides which column of one side is compared with which of the other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tieout_engine.errors import BadInput
from tieout_engine.sql.parser import folded
from tieout_engine.tables.contents import Content
from tieout_engine.text import quoted


@dataclass(frozen=True)
class Pairing:
    """The pairs of columns to compare, by position, with the left's first."""

    compared: list[tuple[int, int]]
    key: list[tuple[int, int]]
    only_left: list[str]
    only_right: list[str]


def pair_columns(
    left: Content, right: Content, key: Sequence[str], renamed: Mapping[str, str], ignore: Sequence[str]
) -> Pairing:
    """Pairs the sides' columns. Each counts unless it is ignored by name, so that none is left out by oversight."""
    pairs = {
        _position(left, "left", ours, "columns"): _position(right, "right", theirs, "columns")
        for ours, theirs in renamed.items()
    }
    if len(set(pairs.values())) < len(renamed):
        raise BadInput("A column is mapped twice.", field="columns")
    for number, name in enumerate(left.names):
        if (other := right.position(name)) is not None and other not in pairs.values():
            pairs.setdefault(number, other)
    for name in ignore:
        if left.position(name) is None and right.position(name) is None:
            raise BadInput(f"Neither snapshot has a column {quoted(name)}.", field="ignore")
    ignored = set(map(folded, ignore))
    on_left, on_right = left.positions(ignored), right.positions(ignored)
    compared = {
        ours: theirs for ours, theirs in sorted(pairs.items()) if ours not in on_left and theirs not in on_right
    }
    keys = {name: _position(left, "left", name, "key") for name in key}
    for name, column in keys.items():
        if column not in compared:
            raise BadInput(f"{quoted(name)} is ignored, or has no counterpart on the right. Map it.", field="key")
    return Pairing(
        compared=list(compared.items()),
        key=[(column, compared[column]) for column in dict.fromkeys(keys.values())],
        only_left=[name for n, name in enumerate(left.names) if n not in (*pairs, *on_left)],
        only_right=[name for n, name in enumerate(right.names) if n not in (*pairs.values(), *on_right)],
    )


def _position(content: Content, side: str, name: str, field: str) -> int:
    if (position := content.position(name)) is None:
        raise BadInput(f"The {side} snapshot has no column {quoted(name)}.", field=field)
    return position
