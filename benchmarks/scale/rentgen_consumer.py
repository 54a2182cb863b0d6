"""Run by Data.Rentgen's own Python: hands its consumer a file of events, as Kafka would, and prints their rate."""

import asyncio
import logging
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from data_rentgen.consumer.subscribers import runs_events_subscriber
from data_rentgen.db.factory import create_session_factory
from data_rentgen.db.settings import DatabaseSettings

BATCH_BYTES = 1024 * 1024


async def consume(events: list[bytes]) -> float:
    sessions = create_session_factory(DatabaseSettings(url=os.environ["DATA_RENTGEN__DATABASE__URL"]))
    size, started = BATCH_BYTES // len(events[0]), 0.0
    for first in range(0, len(events), size):
        if first == size:  # the first batch warms it up
            started = time.perf_counter()
        messages = tuple(SimpleNamespace(value=each) for each in events[first : first + size])
        batch = SimpleNamespace(message_id="", correlation_id="", raw_message=messages)
        async with sessions() as session:  # with no publisher, a malformed event is an error
            await runs_events_subscriber(None, batch, logging.getLogger(), None, session)
    return (len(events) - size) / (time.perf_counter() - started)


if __name__ == "__main__":
    print(asyncio.run(consume(Path(sys.argv[1]).read_bytes().splitlines())))
