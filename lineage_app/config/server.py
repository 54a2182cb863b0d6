"""Runs the web server, the Celery workers and the scheduler as one unit."""

import http.client
import logging
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

from django.conf import settings
from django.core.management import CommandError

from lineage_app.config import processes
from lineage_app.core.database.outages import disk_fault
from lineage_app.core.database.schema_check import migrate
from lineage_app.core.work.tasks import sweep

STARTUP_SECONDS = 90
SHUTDOWN_SECONDS = processes.FINISHING_SECONDS + 2
MAX_RESTARTS_A_MINUTE = 3
REPLAY_WORKER = "replay worker"
_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}

logger = logging.getLogger(__name__)


class ChildProcess:
    """A process of the server, which is started again if it stops."""

    def __init__(self, name: str, command: list[str], environment: dict[str, str]) -> None:
        self.name, self._command, self._environment = name, command, environment
        self._restarts: list[float] = []
        self.process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        # Celery logs to standard error. On standard output it only announces its own shutdown, even when quiet.
        output = subprocess.DEVNULL if "celery" in self._command else None
        return subprocess.Popen(self._command, env=self._environment, stdout=output)

    def restart_if_stopped(self) -> None:
        if (status := self.process.poll()) is None:
            return
        self._restarts = [each for each in self._restarts if each > time.monotonic() - 60]
        if len(self._restarts) >= MAX_RESTARTS_A_MINUTE:
            if self.name == REPLAY_WORKER:
                return  # it rests for a while: its work may be what kills it, and such work soon stops
            raise CommandError(f"The {self.name} keeps stopping, with status {status}, so Tieout has stopped.")
        logger.error("The %s stopped with status %s, and is started again.", self.name, status)
        self._restarts.append(time.monotonic())
        self.process = self._start()


@dataclass
class Server:
    host: str
    port: int
    children: list[ChildProcess] = field(default_factory=list)

    @property
    def url(self) -> str:
        return f"http://{_as_url_host(self.host)}:{self.port}"

    def check(self) -> None:
        for child in self.children:
            child.restart_if_stopped()

    def wait_until_stopped(self) -> None:
        while True:
            time.sleep(0.5)
            self.check()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        while time.monotonic() < deadline:
            self.check()
            connection = http.client.HTTPConnection(self.host, self.port, timeout=5)
            with closing(connection), suppress(OSError, http.client.HTTPException):
                connection.request("GET", "/healthz")
                if connection.getresponse().status == 200:
                    return
            time.sleep(0.1)
        raise CommandError(f"The web server did not answer within {STARTUP_SECONDS} seconds.")


@contextmanager
def running(host: str, port: int) -> Iterator[Server]:
    """Migrates and starts everything. SIGTERM or Ctrl-C ends the block quietly."""
    processes.check_heartbeat_file()
    commands = {
        "web server": processes.web_command(host, port),
        # Two workers, so that a long replay never holds up the graph.
        "ingest worker": processes.worker_command(["ingest", "seal"]),
        REPLAY_WORKER: processes.worker_command(["replay"]),
        "scheduler": processes.SCHEDULER_COMMAND,
    }
    server = Server(_EVERY_INTERFACE.get(host, host), port)
    allowed = ",".join([*settings.ALLOWED_HOSTS, _as_url_host(server.host)])
    environment = {**os.environ, "TIEOUT_ALLOWED_HOSTS": allowed}
    if os.geteuid() == 0:
        logger.warning("Tieout is running as root. Give it a user of its own in production.")
        environment["PYTHONWARNINGS"] = "ignore:You're running the worker with superuser"  # said once is enough
    _on_stop_signal(signal.default_int_handler)
    try:
        if fault := disk_fault():
            raise CommandError(f"{fault} Make room in {settings.TIEOUT_HOME}.")
        migrate()
        sweep()  # so that the work which a new release brings is pending from the first request
        for name, command in commands.items():
            server.children.append(ChildProcess(name, command, environment))
        server.wait_until_ready()
        yield server
    except KeyboardInterrupt:
        pass
    finally:
        _on_stop_signal(signal.SIG_IGN)
        _stop([child.process for child in server.children])


def _as_url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _on_stop_signal(handler: "signal._HANDLER") -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handler)


def _stop(running: list[subprocess.Popen[bytes]]) -> None:
    for process in running:
        process.terminate()
    deadline = time.monotonic() + SHUTDOWN_SECONDS
    for process in running:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()  # its work is still a row, and resumes at the next start
            process.wait()
