"""Defines the options for what is tracked, and how much of it is kept."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args

OverflowPolicy = Literal["degrade", "strict", "warn_continue"]


class Overflow(RuntimeError):
    """A node held more than `materialization_cap` under the strict policy."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """Says which items are tracked, and what their records hold.

    Attributes:
        sample_every: Tracks one source item in N.
        deterministic_sampling: Samples by the id's CRC-32, and not at random.
        redact_data: Leaves out the items' contents.
        capture_hop_timestamps: Records timestamps.
        capture_decisions: Records retries and errors.
        capture_observed_cardinality: Records counts of inputs and outputs.
        capture_ancestry_mapping: Records input positions.
        capture_hop_snapshots: Records the item before and after each node.
        max_hop_records_per_item: The hops recorded before an item is marked `truncated`.
        materialization_cap: How many inputs a batch or an aggregate remembers.
        overflow_policy: Past that cap, `degrade` guesses the parents, `warn_continue` warns and remembers them all,
            and `strict` raises `Overflow`.
        adapter_buffer_size: A queue's default capacity.
        ensure_per_input_terminal_record: Writes a last record for an item that is filtered or merged. Otherwise it
            stays unresolved.
        emit_backpressure_drop_records: The same for an item that a queue drops.
        include_contributor_correlation_ids: Records each item's parents. `fast` turns it off.
        emit_intermediate_node_records: Adds a record at each filter, map and queue. `fast` turns it off.

    `complete` tracks every item, with its contents, input positions and snapshots.
    """

    sample_every: int = 100
    deterministic_sampling: bool = True
    redact_data: bool = True
    capture_hop_timestamps: bool = True
    capture_decisions: bool = True
    capture_observed_cardinality: bool = True
    capture_ancestry_mapping: bool = False
    capture_hop_snapshots: bool = False
    max_hop_records_per_item: int = 256
    materialization_cap: int | None = None
    overflow_policy: OverflowPolicy = "degrade"
    adapter_buffer_size: int = 64
    ensure_per_input_terminal_record: bool = True
    emit_backpressure_drop_records: bool = True
    include_contributor_correlation_ids: bool = True
    emit_intermediate_node_records: bool = True

    def __post_init__(self) -> None:
        for name in ("sample_every", "max_hop_records_per_item", "adapter_buffer_size"):
            require_count(name, getattr(self, name))
        if self.materialization_cap is not None:
            require_count("materialization_cap", self.materialization_cap)
        require_choice("overflow_policy", self.overflow_policy, OverflowPolicy)

    @classmethod
    def fast(cls, **changes: Any) -> Self:
        return cls(include_contributor_correlation_ids=False, emit_intermediate_node_records=False).replace(**changes)

    @classmethod
    def complete(cls, **changes: Any) -> Self:
        preset = cls(sample_every=1, redact_data=False, capture_ancestry_mapping=True, capture_hop_snapshots=True)
        return preset.replace(**changes)

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)


def require_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, int) or value < least:
        raise ValueError(f"{name} is {value!r}. Give a whole number of {least} or more.")


def require_choice(name: str, value: object, choices: object) -> None:
    if value not in get_args(choices):
        raise ValueError(f"{name} is {value!r}. Give one of {', '.join(get_args(choices))}.")
