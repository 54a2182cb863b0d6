"""Defines the nodes that take one item at a time."""

from collections.abc import Awaitable
from contextlib import aclosing

from tieout_client.items.identity import NO_KEY, correlation_id
from tieout_client.items.steps import FAILED, Flow, Step
from tieout_engine.item_outcomes import Outcome


class Source(Step):
    kind = "source"

    async def flow(self) -> Flow:
        items, key, recorder = self.function, self.key, self.recorder
        sample = recorder.sample if recorder.on else None
        async with aclosing(self.each(items)) as source:
            async for item in source:
                if self.output_type is None:
                    self.output_type = type(item)
                name = sample(key(item) if key else NO_KEY) if sample else None
                yield item, None if name is None else recorder.begin(self.id, name, item)


class _PerItem(Step):
    """Calls a function for each item. The first try is inline, since a coroutine would cost more than the hop."""

    async def flow(self) -> Flow:
        function, recorder, mapping, filtering = self.function, self.recorder, self.kind == "map", self.kind == "filter"
        plain: type | None = None  # the last type that proved not to be awaitable, since asking is slow
        async with self.read() as inputs:
            async for item, tag in inputs:
                retries = 0
                try:
                    result = function(item)
                    if type(result) is not plain:
                        if isinstance(result, Awaitable):
                            result = await self.runtime.wait(result)
                        else:
                            plain = type(result)
                except Exception as error:
                    result, retries = await self.attempt(self.call, (function, item), [item], [tag], error)
                    if result is FAILED:
                        continue
                if mapping:
                    item = result
                elif not filtering:
                    if tag:
                        recorder.arrive(tag, self.id, correlation_id(self.key(item)) if self.key else None, retries)
                    continue
                elif not result:
                    if tag:
                        recorder.end(tag, self.id, Outcome.FILTERED_OUT, retries=retries)
                    continue
                if tag:
                    recorder.hop(tag, self.id, item, retries)
                if self.output_type is None:
                    self.output_type = type(item)
                yield item, tag


class Filter(_PerItem):
    kind = "filter"


class Map(_PerItem):
    kind = "map"


class Sink(_PerItem):
    kind = "sink"


class FlatMap(Step):
    kind = "flat_map"

    async def flow(self) -> Flow:
        position = -1
        async with self.read() as inputs:
            async for item, tag in inputs:
                position += 1
                # An output cannot be taken back, so a node that may try again waits until it has them all.
                work, arguments = (self.listed, (item,)) if self.policy.recovers else (self.call, (self.function, item))
                outputs, retries = await self.attempt(work, arguments, [item], [tag])
                if outputs is FAILED:
                    continue
                count = 0
                try:
                    async with aclosing(self.each(outputs)) as children:
                        async for child in children:
                            name = f"{tag.id}#{count}" if tag else ""
                            count += 1
                            yield child, self.new_item(child, [(position, tag)], name, retries=retries)
                except Exception as error:
                    if tag:
                        self.recorder.end(tag, self.id, Outcome.ERROR, outputs=count, error=error)
                    raise
                self.release(tag, Outcome.EMITTED, count, retries)
