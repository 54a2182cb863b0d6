"""Defines the queue, the one node that lets what is upstream of it run ahead."""

from collections import deque
from dataclasses import dataclass
from threading import Lock
from typing import Any, Literal

from tieout_client.items.recorder import Tag
from tieout_client.items.runtimes import Runtime
from tieout_client.items.steps import Flow, Step
from tieout_engine.item_outcomes import Outcome

WhenFull = Literal["wait", "drop_newest", "drop_oldest"]


class _Buffer:
    def __init__(self, runtime: Runtime) -> None:
        self.items: deque[tuple[Any, Tag | None]] = deque()
        self.lock = Lock()  # so that the oldest item is either taken or dropped, never both
        self.filled, self.drained = runtime.signal(), runtime.signal()
        self.finished = self.abandoned = False
        self.error: BaseException | None = None


@dataclass(eq=False, kw_only=True)
class Queue(Step):
    kind = "queue"
    capacity: int | None
    when_full: WhenFull

    async def flow(self) -> Flow:
        buffer = _Buffer(self.runtime)
        stop = self.runtime.start(self._produce(buffer))
        try:
            while True:
                # Cleared and read before looking, so that nothing that comes in between is missed.
                buffer.filled.clear()
                finished = buffer.finished
                with buffer.lock:
                    pair = buffer.items.popleft() if buffer.items else None
                if pair:
                    buffer.drained.set()
                    item, tag = pair
                    self.output_type = self.output_type or type(item)
                    if tag:
                        self.recorder.hop(tag, self.id)
                    yield pair
                elif not finished:
                    await self.runtime.wait_for(buffer.filled)
                elif buffer.error is not None:
                    raise buffer.error
                else:
                    return
        finally:
            buffer.abandoned = True
            buffer.drained.set()
            await stop()

    async def _produce(self, buffer: _Buffer) -> None:
        capacity = self.capacity or self.recorder.options.adapter_buffer_size
        try:
            async with self.read() as inputs:
                async for pair in inputs:
                    self._put(buffer, pair, capacity)
                    await self.runtime.sleep(0)  # a source that never waits would keep the loop from the consumer
                    # Room is awaited before the next read, so that no item is read ahead outside the buffer.
                    while self.when_full == "wait":
                        buffer.drained.clear()
                        if buffer.abandoned or len(buffer.items) < capacity:
                            break
                        await self.runtime.wait_for(buffer.drained)
                    if buffer.abandoned:
                        return
        except BaseException as error:  # raised again by the consumer
            buffer.error = error
        finally:
            buffer.finished = True
            buffer.filled.set()

    def _put(self, buffer: _Buffer, pair: tuple[Any, Tag | None], capacity: int) -> None:
        dropped = None
        with buffer.lock:
            buffer.items.append(pair)
            if len(buffer.items) > capacity:
                _, dropped = buffer.items.popleft() if self.when_full == "drop_oldest" else buffer.items.pop()
        buffer.filled.set()
        if dropped:
            self.recorder.end(dropped, self.id, Outcome.DROPPED_BY_BACKPRESSURE)
