"""Defines the node whose function takes many items and gives many, so that only a mapper can link the two."""

import inspect
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from itertools import count
from typing import Any

from tieout_client.items.recorder import Tag
from tieout_client.items.steps import END, FAILED, Flow, Function, Parent, Step
from tieout_engine.item_outcomes import Outcome

Held = list[tuple[Any, Tag | None]]


@dataclass(eq=False, kw_only=True)
class Batch(Step):
    kind = "batch"
    size: int | None
    mapper: Function | None

    async def flow(self) -> Flow:
        self._positions, self._numbers = count(), count()
        # An async function cannot read from a plain iterator without blocking its loop, so it is given a list.
        is_async = inspect.iscoroutinefunction(self.function) or inspect.isasyncgenfunction(self.function)
        self._streams = self.size is None and not is_async and not self.policy.recovers
        async with self.read() as inputs:
            more = True
            while more:
                held, more, degraded = await self._fill(inputs)
                if self._streams and more:
                    outputs, more = self._stream(held, inputs), False
                elif held or self.size is None:
                    outputs = self._whole(held, degraded)
                else:
                    return
                async with aclosing(outputs):
                    async for output in outputs:
                        yield output

    async def _fill(self, inputs: Flow) -> tuple[Held, bool, bool]:
        """Reads a batch. Returns it, whether there may be more, and whether the mapper is given up."""
        held: Held = []
        mapping, degraded = self.mapper is not None and self.recorder.on, False
        while len(held) != self.size and not (self._streams and (degraded or not mapping)):
            if (pair := await anext(inputs, END)) is END:
                return held, False, degraded
            held.append(pair)
            degraded = self.must_degrade(len(held))
        return held, True, degraded

    async def _whole(self, held: Held, degraded: bool) -> Flow:
        items, tags = [item for item, _ in held], [tag for _, tag in held]
        parents = [(next(self._positions), tag) for tag in tags]
        # A copy for each try, so that a function which sorts its list in place cannot shift the indexes.
        outputs, retries = await self.attempt(
            lambda: self.listed(iter(items) if self._streams else list(items)), (), items, tags
        )
        if outputs is FAILED:
            return
        if self.mapper and not degraded and (any(tags) or self.recorder.tracks_all):
            mapping, guessed = self._checked(await self.call(self.mapper, items, outputs), items, outputs), False
        else:
            # Equal counts show nothing: the function may have sorted its items.
            mapping, guessed = _by_position(len(items), len(outputs)), (len(items), len(outputs)) != (1, 1)
        for output, indexes in zip(outputs, mapping, strict=True):
            yield output, self._new_output(output, [parents[index] for index in indexes], guessed, retries)
        uses = Counter(index for indexes in mapping for index in indexes)
        for index, tag in enumerate(tags):
            self.release(tag, Outcome.EMITTED, uses[index], retries, guessed)

    async def _stream(self, held: Held, inputs: AsyncIterator[tuple[Any, Tag | None]]) -> Flow:
        """Pairs each output with the oldest input that has none yet."""
        waiting: deque[Parent] = deque()
        last: list[Parent] = []

        async def pull() -> Any:
            if (pair := held.pop() if held else await anext(inputs, END)) is END:
                return END
            if self.recorder.on:
                waiting.append((next(self._positions), pair[1]))
                if self.must_degrade(len(waiting)):
                    self.release(waiting.popleft()[1], Outcome.EMITTED, 0, guessed=True)
            return pair[0]

        def feed() -> Iterator[Any]:
            while (item := self.runtime.complete(pull())) is not END:
                yield item

        held.reverse()
        outputs = await self.runtime.call(lambda: iter(self.function(feed())))
        while (output := await self.runtime.call(lambda: next(outputs, END))) is not END:
            fresh = [waiting.popleft()] if waiting else []
            last = fresh or last
            born = self._new_output(output, last, guessed=True)
            for _, tag in fresh:
                self.release(tag, Outcome.EMITTED, 1, guessed=True)
            yield output, born
        for _, tag in (*waiting, *held):
            self.release(tag, Outcome.EMITTED, 0, guessed=True)
        # A function may stop early. The rest is read all the same, as it is when a mapper needs it.
        async for _, tag in inputs:
            self.release(tag, Outcome.EMITTED, 0)

    def _new_output(self, output: Any, parents: list[Parent], guessed: bool, retries: int = 0) -> Tag | None:
        first = next((tag.id for _, tag in parents if tag), "")
        return self.new_item(output, parents, f"{first}#{next(self._numbers)}", guessed=guessed, retries=retries)

    def _checked(self, answer: Iterable[Iterable[int]], items: list[Any], outputs: list[Any]) -> list[list[int]]:
        mapping = [list(dict.fromkeys(indexes)) for indexes in answer]
        if len(mapping) != len(outputs) or any(index not in range(len(items)) for each in mapping for index in each):
            raise ValueError(
                f"The mapper of node {self.id} must give a list of input indexes for each of {len(outputs)} outputs, "
                f"with every index from 0 to {len(items) - 1}."
            )
        return mapping


def _by_position(inputs: int, outputs: int) -> list[list[int]]:
    """Guesses each output's inputs by position. Spare outputs share the last input; spare inputs, the last output."""
    mapping = [[min(index, inputs - 1)] if inputs else [] for index in range(outputs)]
    if mapping:
        mapping[-1].extend(range(outputs, inputs))
    return mapping
