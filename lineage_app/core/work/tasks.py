from typing import Any

from cachetools.func import ttl_cache
from celery import shared_task, signals

from lineage_app.core.work import actions

# Under load a worker is woken ten times a second, and the sweepers would be most of what it does.
_sweep_now_and_then = ttl_cache(ttl=2)(actions.sweep)


@shared_task(name=actions.DO_PENDING)
def do_pending() -> None:
    _sweep_now_and_then()
    actions.do_what_is_due()


@signals.worker_init.connect
def count_threads(sender: Any, **details: Any) -> None:
    actions.set_threads(sender.concurrency)
