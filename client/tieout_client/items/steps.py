"""Defines what every node has: inputs, a function that may fail, and a policy for when it does."""

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypedDict

from tieout_client.items.identity import correlation_id
from tieout_client.items.options import Overflow, require_count
from tieout_client.items.recorder import Recorder, Tag
from tieout_client.items.reports import Node, name_of
from tieout_client.items.runtimes import AsyncRuntime, Runtime
from tieout_client.items.sinks import logger
from tieout_engine.item_outcomes import Outcome

Function = Callable[..., Any]
Flow = AsyncGenerator[tuple[Any, Tag | None], None]
Parent = tuple[int, Tag | None]  # with its position in the node's input
FAILED: Any = object()
END: Any = object()


class Handling(TypedDict, total=False):
    retries: int
    retry_delay: float
    skip: bool
    dead_letter: Callable[[Any, Exception], object]


@dataclass(frozen=True)
class Policy:
    retries: int = 0
    retry_delay: float = 0
    skip: bool = False
    dead_letter: Callable[[Any, Exception], object] | None = None

    def __post_init__(self) -> None:
        require_count("retries", self.retries, least=0)
        if self.retry_delay < 0:
            raise ValueError(f"retry_delay is {self.retry_delay}. Give zero or more seconds.")
        if self.skip and self.dead_letter is not None:
            raise ValueError("A failed item is either skipped or dead-lettered. Give skip or dead_letter, not both.")

    @property
    def recovers(self) -> bool:
        return bool(self.retries or self.skip or self.dead_letter is not None)


@dataclass(eq=False)
class Step:
    kind: ClassVar[str]

    id: str
    inputs: tuple["Step", ...]
    function: Any
    policy: Policy = field(default_factory=Policy)
    key: Function | None = None
    dataset: str | None = None

    def prepare(self, recorder: Recorder, runtime: Runtime) -> None:
        self.recorder, self.runtime = recorder, runtime
        self.output_type: type | None = None
        self._warned = False

    def flow(self) -> Flow:
        raise NotImplementedError

    def read(self, side: int = 0) -> aclosing[Flow]:
        return aclosing(self.inputs[side].flow())

    def route(self) -> tuple[str, ...]:
        return (*self.inputs[0].route(), self.id) if self.inputs else (self.id,)

    def describe(self) -> Node:
        types = (self.inputs[0].output_type if self.inputs else None, self.output_type)
        given, made = (name_of(each) if each else None for each in types)
        what = self.kind if self.function is None else name_of(self.function)
        return Node(self.id, self.kind, what, given, made, self.dataset)

    async def call(self, function: Function, *arguments: Any) -> Any:
        result = function(*arguments)
        return await self.runtime.wait(result) if isinstance(result, Awaitable) else result

    def is_async(self, items: object) -> bool:
        """Returns whether to read the items asynchronously. What allows both, as a queryset does, follows the run."""
        return isinstance(items, AsyncIterable) and (
            isinstance(self.runtime, AsyncRuntime) or not isinstance(items, Iterable)
        )

    async def each(self, items: Any) -> AsyncGenerator[Any, None]:
        if self.is_async(items):
            iterator = aiter(items)
            while (item := await self.runtime.wait(anext(iterator, END))) is not END:
                yield item
        else:
            for item in items:
                yield item

    async def listed(self, argument: Any) -> list[Any]:
        outputs = await self.call(self.function, argument)
        return [item async for item in self.each(outputs)] if self.is_async(outputs) else list(outputs)

    async def attempt(
        self,
        work: Function,
        arguments: tuple[Any, ...],
        items: Sequence[Any],
        tags: Iterable[Tag | None],
        error: Exception | None = None,
    ) -> tuple[Any, int]:
        """Awaits `work` under the node's policy. Returns its result, or FAILED, and the number of retries.

        `error` is from a first try that the caller has already made.
        """
        policy = self.policy
        for retries in range(0 if error is None else 1, policy.retries + 1):
            if retries:
                await self.runtime.sleep(policy.retry_delay)
            try:
                return await work(*arguments), retries
            except Exception as caught:
                error = caught
        assert error is not None
        outcome = Outcome.ERROR
        try:
            if policy.dead_letter is not None:
                for item in items:
                    await self.call(policy.dead_letter, item, error)
                outcome = Outcome.DEAD_LETTERED
            elif policy.skip:
                outcome = Outcome.FILTERED_OUT
            else:
                raise error
        finally:
            for tag in filter(None, tags):
                self.recorder.end(tag, self.id, outcome, retries=policy.retries, error=error)
        return FAILED, policy.retries

    def new_item(
        self,
        item: Any,
        parents: Sequence[Parent],
        name: str,
        outcome: Outcome = Outcome.EMITTED,
        *,
        inputs: int | None = None,
        guessed: bool = False,
        retries: int = 0,
    ) -> Tag | None:
        """Starts a new item, and returns its tag. It is tracked if any of its parents is."""
        self.output_type = self.output_type or type(item)
        tags = [tag for _, tag in parents if tag]
        if not tags and not self.recorder.tracks_all:
            return None
        return self.recorder.begin(
            self.id,
            correlation_id(self.key(item)) if self.key else name,
            item,
            tags[0].path if tags else self.inputs[0].route(),
            tags,
            indices=[index for index, tag in parents if tag],
            inputs=len(parents) if inputs is None else inputs,
            outcome=outcome,
            guessed=guessed,
            retries=retries,
        )

    def release(self, tag: Tag | None, outcome: Outcome, outputs: int, retries: int = 0, guessed: bool = False) -> None:
        """Ends an item that has gone into `outputs` new ones."""
        if tag:
            outcome = outcome if outputs else Outcome.CONSUMED_WITHOUT_EMISSION
            self.recorder.end(tag, self.id, outcome, outputs=outputs, retries=retries, guessed=guessed)

    def must_degrade(self, held: int) -> bool:
        """Applies the overflow policy to a node that holds this many inputs in order to map them to outputs."""
        options = self.recorder.options
        cap, policy = options.materialization_cap, options.overflow_policy
        if cap is None or held <= cap:
            return False
        problem = f"Node {self.id} holds more than the materialization_cap of {cap} items."
        if policy == "strict":
            raise Overflow(f"{problem} Raise the cap, or choose another overflow_policy.")
        if not self._warned:
            self._warned = True
            logger.warning("%s %s", problem, "Its lineage is now guessed." if policy == "degrade" else "It buffers on.")
        return policy == "degrade"
