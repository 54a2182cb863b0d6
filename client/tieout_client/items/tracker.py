"""Makes item records and a report for a loop of one's own, without a Pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Self

from tieout_client.items.execution import Execution, Setup
from tieout_client.items.identity import NO_KEY, correlation_id
from tieout_client.items.recorder import UNCHANGED, Recorder, Tag
from tieout_client.items.reports import Node, name_of
from tieout_engine.item_outcomes import Outcome


@dataclass(slots=True, eq=False)
class Tracked:
    """Stands for one item, sampled or not, and is kept beside it."""

    _node: str
    _tag: Tag | None
    _outputs: int = 0
    _ended: bool = False


class Tracker(Setup):
    """Tracks items through your own code. Each `with` block is one execution, and an unended item stays unresolved."""

    _recorder: Recorder | None = None

    def __enter__(self) -> Self:
        if self._recorder:
            raise RuntimeError(f"{self.name} is already running. Make a second Tracker to run two at once.")
        self._execution = Execution(self)
        self._recorder = Recorder(self._execution)
        self._nodes: dict[str, Node] = {}
        self._edges: dict[tuple[str, str], None] = {}
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is not None:
            self._open().abandon(error)
        self._recorder = None
        nodes = {name: replace(node, type=node.kind) for name, node in self._nodes.items()}
        for start, end in self._edges:
            nodes[end] = replace(nodes[end], input_type=nodes[end].input_type or nodes[start].output_type)
        self._execution.finish(nodes.values(), self._edges, failed=error is not None)

    def source(self, node: str, value: object = None, *, key: object = NO_KEY, dataset: str | None = None) -> Tracked:
        recorder = self._open()
        self._note(node, "source", value, dataset)
        name = recorder.sample(key) if recorder.on else None
        return Tracked(node, None if name is None else recorder.begin(node, name, value))

    def step(self, node: str, item: Tracked, value: object = UNCHANGED, *, retries: int = 0) -> None:
        """Records that an item passed through a node, and is now `value`."""
        recorder = self._reach(node, item, "other", value)
        if item._tag and item._tag.origin == node:
            raise ValueError(f"An item cannot pass again through {node}, which made it. Give this step its own name.")
        item._node = node
        if item._tag:
            recorder.hop(item._tag, node, value, retries)

    def derive(
        self,
        node: str,
        parents: Iterable[Tracked],
        value: object = None,
        *,
        key: object,
        outcome: Outcome = Outcome.EMITTED,
        guessed: bool = False,
    ) -> Tracked:
        """Starts an item that is made from others. They may have more children, so `end` each of them yourself."""
        distinct = list(dict.fromkeys(parents))
        if not distinct:
            raise ValueError(f"An item of {node} has no parents. Use source() for an item that comes of no other.")
        for parent in distinct:
            recorder = self._reach(node, parent, "other", value)
            parent._outputs += 1
        tags = [parent._tag for parent in distinct if parent._tag]
        if not tags:
            return Tracked(node, None)
        indices = [index for index, parent in enumerate(distinct) if parent._tag]
        name, route = correlation_id(key), tags[0].path
        tag = recorder.begin(
            node, name, value, route, tags, indices=indices, inputs=len(distinct), outcome=outcome, guessed=guessed
        )
        return Tracked(node, tag)

    def merge(
        self,
        node: str,
        parents: Iterable[Tracked],
        value: object = None,
        *,
        key: object,
        outcome: Outcome = Outcome.AGGREGATED,
        guessed: bool = False,
    ) -> Tracked:
        """Starts an item that is made from others, and ends them."""
        distinct = list(dict.fromkeys(parents))
        child = self.derive(node, distinct, value, key=key, outcome=outcome, guessed=guessed)
        for parent in distinct:
            self.end(node, parent, outcome)
        return child

    def end(
        self, node: str, item: Tracked, outcome: Outcome, *, error: BaseException | None = None, retries: int = 0
    ) -> None:
        """Records that an item goes no further, and was not written."""
        outcome = Outcome(outcome)
        # At a sink, this one outcome would say that the item was written.
        recorder = self._reach(node, item, "other" if outcome is Outcome.CONSUMED_WITHOUT_EMISSION else None)
        item._ended = True
        if item._tag:
            recorder.end(item._tag, node, outcome, outputs=item._outputs, retries=retries, error=error)

    def sink(
        self, node: str, item: Tracked, *, key: object = NO_KEY, dataset: str | None = None, retries: int = 0
    ) -> None:
        """Records that an item reached a sink. Call it once the item is written."""
        recorder = self._reach(node, item, "sink", dataset=dataset)
        item._ended = True
        if item._tag:
            recorder.arrive(item._tag, node, None if key is NO_KEY else correlation_id(key), retries)

    def _open(self) -> Recorder:
        if not self._recorder:
            raise RuntimeError(f"{self.name} is not running. Track items inside `with tracker:`.")
        return self._recorder

    def _reach(
        self, node: str, item: Tracked, kind: str | None, value: object = None, dataset: str | None = None
    ) -> Recorder:
        recorder = self._open()
        if item._ended or (item._tag and not recorder.is_live(item._tag)):
            raise ValueError(f"The item given to {node} has ended, or is from another run. End each item once, last.")
        self._note(node, kind, value, dataset)
        if item._node != node:
            self._edges[item._node, node] = None
        return recorder

    def _note(self, node: str, kind: str | None, value: object, dataset: str | None) -> None:
        """Adds a node to the report. `type` stays empty until its kind is known, as items can fail anywhere."""
        known = self._nodes.get(node)
        if known is None or (kind and not known.type):
            made = None if value is None or value is UNCHANGED else name_of(type(value))
            self._nodes[node] = Node(node, kind or "other", kind or "", None, made, dataset)
        elif kind and (kind != known.kind or dataset not in (None, known.dataset)):
            raise ValueError(f"Node {node} is already used with another kind or dataset. Give each node its own name.")
