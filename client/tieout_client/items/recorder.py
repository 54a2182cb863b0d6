"""Turns what happens to tracked items into records, as the options say."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from tieout_client.items.bodies import json_copy
from tieout_client.items.execution import Execution
from tieout_client.items.identity import sampler
from tieout_client.items.options import Options
from tieout_client.items.records import Cardinality, Record
from tieout_engine.item_outcomes import Outcome

UNCHANGED = object()
_CARDINALITIES = (Cardinality.ZERO, Cardinality.ONE)


@dataclass(slots=True, eq=False)
class Tag:
    """Travels with a tracked item. An untracked item has None in its place."""

    id: str
    origin: str
    path: tuple[str, ...]
    body: Any  # as it left the last node, so before the next could change it in place
    hops: int = 1
    truncated: bool = False


class Recorder:
    def __init__(self, execution: Execution) -> None:
        self.on = execution.setup.options is not None
        self.options = options = execution.setup.options or Options()
        self.tracks_all = self.on and options.sample_every == 1
        self.sample = sampler(options)
        self._pipeline_id, self._deliver = execution.pipeline_id, execution.deliver
        self._bodies = not options.redact_data
        self._snapshots = self._bodies and options.capture_hop_snapshots
        self._live: dict[Tag, None] = {}

    def begin(
        self,
        node: str,
        correlation_id: str,
        item: object,
        route: tuple[str, ...] = (),
        parents: Sequence[Tag] = (),
        *,
        indices: Sequence[int] = (),
        inputs: int = 0,
        outcome: Outcome = Outcome.EMITTED,
        guessed: bool = False,
        retries: int = 0,
    ) -> Tag:
        """Starts to track an item made of `inputs` items, with tracked `parents`. A source's item has no `route`."""
        tag = Tag(correlation_id, node, (*route, node), json_copy(item) if self._bodies else None)
        tag.truncated = any(parent.truncated for parent in parents) if parents else False
        self._live[tag] = None
        record = self._record(tag, node, outcome, inputs, 1, retries)
        if route:
            record.guessed = guessed or not parents or len(parents) < inputs
            if self.options.include_contributor_correlation_ids:
                record.contributor_correlation_ids = tuple([parent.id for parent in parents])
                record.contributor_origins = tuple([parent.origin for parent in parents])
            if self.options.capture_ancestry_mapping:
                record.contributor_input_indices = tuple(indices)
        if self._snapshots:
            record.output_snapshot = tag.body
        self._deliver(record)
        return tag

    def hop(self, tag: Tag, node: str, item: object = UNCHANGED, retries: int = 0) -> None:
        options, before = self.options, tag.body
        if self._bodies and item is not UNCHANGED:
            tag.body = json_copy(item)
        if tag.hops >= options.max_hop_records_per_item:
            tag.truncated = True
            return
        tag.hops += 1
        tag.path = (*tag.path, node)
        if options.emit_intermediate_node_records or (retries and options.capture_decisions):
            record = self._record(tag, node, Outcome.EMITTED, 1, 1, retries)
            if self._snapshots:
                record.input_snapshot, record.output_snapshot = before, tag.body
            self._deliver(record)

    def end(
        self,
        tag: Tag,
        node: str,
        outcome: Outcome,
        *,
        outputs: int = 0,
        retries: int = 0,
        error: BaseException | None = None,
        guessed: bool = False,
    ) -> None:
        """Records that an item goes no further, and has not reached a sink."""
        options = self.options
        dropped = outcome is Outcome.DROPPED_BY_BACKPRESSURE
        record = self._last_record(tag, node, outcome, outputs, retries)
        if record and (options.emit_backpressure_drop_records if dropped else options.ensure_per_input_terminal_record):
            record.guessed = guessed
            if error is not None and options.capture_decisions:
                record.error = type(error).__name__  # a message may quote the item
            self._deliver(record)

    def arrive(self, tag: Tag, node: str, output_key: str | None, retries: int = 0) -> None:
        if record := self._last_record(tag, node, Outcome.CONSUMED_WITHOUT_EMISSION, 0, retries):
            record.output_key = output_key
            self._deliver(record)

    def abandon(self, error: BaseException) -> None:
        """Ends the items that a failed run left under way, each at the node where it was last seen."""
        for tag in self._live.copy():
            self.end(tag, tag.path[-1], Outcome.ERROR, error=error)

    def is_live(self, tag: Tag) -> bool:
        return tag in self._live

    def _last_record(self, tag: Tag, node: str, outcome: Outcome, outputs: int, retries: int) -> Record | None:
        if self._live.pop(tag, True):  # one step, since a failed run and a queue's thread may both end an item
            return None
        record = self._record(tag, node, outcome, 1, outputs, retries)
        record.is_terminal = True
        if tag.path[-1] != node:
            record.traversal_path = (*tag.path, node)
        if self._snapshots:
            record.input_snapshot = tag.body
        return record

    def _record(self, tag: Tag, node: str, outcome: Outcome, inputs: int, outputs: int, retries: int) -> Record:
        options = self.options
        now = datetime.now(UTC) if options.capture_hop_timestamps else None
        record = Record(tag.id, tag.origin, node, self._pipeline_id, tag.path, outcome, False, now, tag.truncated)
        record.data = tag.body
        if retries and options.capture_decisions:
            record.retry_count = retries
        if options.capture_observed_cardinality:
            record.cardinality = _CARDINALITIES[outputs] if outputs < 2 else Cardinality.MANY
            record.input_contributor_count, record.output_emission_count = inputs, outputs
        return record
