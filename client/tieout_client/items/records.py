"""Defines the record of what happened to one item at one node."""

from dataclasses import dataclass, fields
from datetime import datetime
from enum import IntEnum
from typing import Any

from tieout_engine.item_outcomes import Outcome


class Cardinality(IntEnum):
    UNKNOWN = 0
    ZERO = 1
    ONE = 2
    MANY = 3


# Not frozen, which would triple the cost of making one. Every sink is given the same object, and must not change it.
@dataclass(slots=True)
class Record:
    """What happened to one item at one node. An item is identified by its `origin` and its `correlation_id`.

    Attributes:
        traversal_path: The nodes since the source, by way of the first tracked parent.
        truncated: The item, or an ancestor, passed `max_hop_records_per_item`.
        error: The exception's class name, never its message.
        cardinality: How many items came out. The two counts give the exact numbers in and out.
        contributor_correlation_ids: The parents' ids, in the same order as their origins and their positions in the
            node's input.
        guessed: The parents may be wrong or incomplete. One was not sampled, there is none, the node degraded, an
            aggregate's `add` raised while it held a mutable total, or a batch of several items has no mapper.
        output_key: The sink's `key`.
        data: A JSON copy of the item, in which a Decimal is a string. The snapshots are such copies from before and
            after the node.
    """

    correlation_id: str
    origin: str
    node_id: str
    pipeline_id: str
    traversal_path: tuple[str, ...]
    outcome: Outcome
    is_terminal: bool = False
    timestamp: datetime | None = None
    truncated: bool = False
    retry_count: int | None = None
    error: str | None = None
    cardinality: Cardinality = Cardinality.UNKNOWN
    input_contributor_count: int | None = None
    output_emission_count: int | None = None
    contributor_correlation_ids: tuple[str, ...] = ()
    contributor_origins: tuple[str, ...] = ()
    contributor_input_indices: tuple[int, ...] = ()
    guessed: bool = False
    output_key: str | None = None
    input_snapshot: Any = None
    output_snapshot: Any = None
    data: Any = None

    def as_json(self, bodies: bool = True) -> dict[str, Any]:
        document = {}
        for name in _FACTS:
            value = getattr(self, name)
            # Zero and the empty string are values: an outcome, a count, a key.
            if value is None or value is False or value == ():
                continue
            if isinstance(value, IntEnum):
                value = int(value)
            elif isinstance(value, tuple):
                value = list(value)
            elif isinstance(value, datetime):
                value = value.isoformat()
            document[name] = value
        if bodies:
            document |= {name: body for name in _BODIES if (body := getattr(self, name)) is not None}
        return document


_BODIES = ("input_snapshot", "output_snapshot", "data")
_FACTS = tuple(field.name for field in fields(Record) if field.name not in _BODIES)
