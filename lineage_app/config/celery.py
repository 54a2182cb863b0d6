import gc
import os
from typing import Any

from celery import Celery, bootsteps, signals

from lineage_app.core.work.lifetime import heartbeat, stopping

PULSE_SECONDS = 5

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lineage_app.config.settings")

app = Celery("tieout")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()  # so that every thread publishes through this app


class Pulse(bootsteps.StartStopStep):
    """Beats while the worker is connected to the broker. During a long task, the renewal of its lease does."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    timer: Any = None

    def start(self, consumer: Any) -> None:
        heartbeat()
        self.timer = consumer.timer.call_repeatedly(PULSE_SECONDS, heartbeat)

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()


app.steps["consumer"].add(Pulse)


@signals.beat_init.connect
def pulse_with_each_sweep(**details: Any) -> None:
    signals.after_task_publish.connect(lambda **sent: heartbeat(), weak=False)


@signals.setup_logging.connect
def keep_djangos_logging(**details: Any) -> None:
    """That anyone listens is what tells Celery to leave it alone."""


@signals.worker_ready.connect
def spare_the_collector(**details: Any) -> None:
    # A batch makes millions of objects and no cycles. By default, looking for those would take a third of its time.
    gc.freeze()
    gc.set_threshold(50_000)


@signals.worker_shutting_down.connect
def give_notice(**details: Any) -> None:
    stopping.set()
