"""The Celery app, with its workers' heartbeat and shutdown."""

import os
from typing import Any

from celery import Celery, bootsteps, signals

from lineage_app.config.garbage_collection import relax_gc
from lineage_app.core.work.lifetime import heartbeat, stopping

HEARTBEAT_SECONDS = 5

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lineage_app.config.settings")

app = Celery("tieout")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()  # so that every thread publishes through this app


class Heartbeat(bootsteps.StartStopStep):
    """Sends heartbeats while the worker is connected to the broker. During a long task, its lease's renewal does."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    timer: Any = None

    def start(self, consumer: Any) -> None:
        heartbeat()
        self.timer = consumer.timer.call_repeatedly(HEARTBEAT_SECONDS, heartbeat)

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()


app.steps["consumer"].add(Heartbeat)


@signals.beat_init.connect
def heartbeat_with_each_sweep(**details: Any) -> None:
    signals.after_task_publish.connect(lambda **sent: heartbeat(), weak=False)


@signals.setup_logging.connect
def keep_djangos_logging(**details: Any) -> None:
    """Stops Celery from configuring logging, which it leaves alone if this signal has a receiver."""


@signals.worker_ready.connect
def tune_gc(**details: Any) -> None:
    relax_gc()


@signals.worker_shutting_down.connect
def request_stop(**details: Any) -> None:
    stopping.set()
