"""Provides the two ways in which nodes wait: by blocking, and on an event loop.

Nodes are written once, as async generators. `run_async()` runs them on the caller's loop. `run()` steps them by hand
and blocks where they would wait, so plain functions run in the caller's thread with no loop running, as Django's ORM
and sqlite3 need.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")
Work = Coroutine[Any, Any, T]
Stop = Callable[[], Awaitable[None]]
PATIENCE_SECONDS = 1  # for a thread that is stuck in a source, which nothing can interrupt


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


class BlockingRuntime:
    signal = threading.Event

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._helper: tuple[threading.Thread, asyncio.AbstractEventLoop, asyncio.Event] | None = None

    def complete(self, work: Work[T]) -> T:
        try:
            work.send(None)
        except StopIteration as finished:
            result: T = finished.value
            return result
        raise RuntimeError("A node waited for an event loop in a pipeline that has none.")

    async def wait(self, awaitable: Awaitable[T]) -> T:
        return asyncio.run_coroutine_threadsafe(_awaited(awaitable), self._loop()).result()

    async def sleep(self, seconds: float) -> None:
        if seconds:
            time.sleep(seconds)

    async def call(self, function: Callable[[], T]) -> T:
        return function()

    async def wait_for(self, signal: Any) -> None:
        signal.wait()

    def start(self, work: Work[None]) -> Stop:
        thread = threading.Thread(target=copy_context().run, args=(self.complete, work), daemon=True)
        thread.start()

        async def stop() -> None:
            thread.join(PATIENCE_SECONDS)

        return stop

    def close(self) -> None:
        if self._helper:
            thread, loop, closing = self._helper
            loop.call_soon_threadsafe(closing.set)
            thread.join(PATIENCE_SECONDS)

    def _loop(self) -> asyncio.AbstractEventLoop:
        """Returns the one loop for all of a run's async functions, since their connections belong to their loop."""
        with self._lock:
            if not self._helper:
                ready: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

                async def serve() -> None:
                    closing = asyncio.Event()
                    ready.set_result((asyncio.get_running_loop(), closing))
                    await closing.wait()

                thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
                thread.start()
                self._helper = (thread, *ready.result())
            return self._helper[1]


class AsyncRuntime:
    signal = asyncio.Event
    wait = staticmethod(_awaited)
    sleep = staticmethod(asyncio.sleep)

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._pulls: set[asyncio.Task[Any]] = set()

    def complete(self, work: Work[T]) -> T:
        """Runs a coroutine on the loop, and waits for it. Call it only from a function that was given to `call`."""
        return asyncio.run_coroutine_threadsafe(self._pull(work), self._loop).result()

    async def call(self, function: Callable[[], T]) -> T:
        """Calls a function in a thread, because it blocks until the loop has produced its input."""
        calling = asyncio.ensure_future(asyncio.to_thread(function))
        try:
            return await asyncio.shield(calling)
        except asyncio.CancelledError:
            # The nodes upstream cannot be closed while the thread is reading from them.
            while not calling.done():
                for pull in self._pulls:
                    pull.cancel()
                await asyncio.wait([calling], timeout=0.01)
            if not calling.cancelled():
                calling.exception()
            raise

    async def wait_for(self, signal: Any) -> None:
        await signal.wait()

    def start(self, work: Work[None]) -> Stop:
        task = self._loop.create_task(work)

        async def stop() -> None:
            task.cancel()
            await asyncio.wait([task])

        return stop

    async def _pull(self, work: Work[T]) -> T:
        task = self._loop.create_task(work)
        self._pulls.add(task)
        try:
            return await task
        finally:
            self._pulls.discard(task)


Runtime = BlockingRuntime | AsyncRuntime
