"""Wakes a worker without making the caller wait on the broker. A lost message only costs the wait for the sweep."""

import logging
import queue
import threading
import time
from functools import cache

from celery import current_app
from django.db import transaction

PAUSE_SECONDS = 0.1
logger = logging.getLogger(__name__)


def wake_after_commit(task_name: str) -> None:
    transaction.on_commit(lambda: _outbox().put(task_name))


@cache
def _outbox() -> queue.SimpleQueue[str]:
    outbox: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_send_forever, args=(outbox,), daemon=True, name="waker").start()
    return outbox


def _send_forever(outbox: queue.SimpleQueue[str]) -> None:
    while True:
        # A burst of requests becomes one message.
        for task_name in {outbox.get(), *(outbox.get() for _ in range(outbox.qsize()))}:
            try:
                current_app.send_task(task_name, retry=False, ignore_result=True)
            except Exception as error:
                logger.warning("Could not wake a worker for %s: %s", task_name, error)
                time.sleep(5)
        time.sleep(PAUSE_SECONDS)
