"""Runs the web server, the Celery workers and the scheduler as one unit."""

import http.client
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from types import FrameType

from django.conf import settings
from django.core.management import CommandError, CommandParser

from lineage_app.web.commands import migrate

STARTUP_SECONDS = 90
SHUTDOWN_SECONDS = 10
_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Stopped(BaseException):
    """SIGTERM or Ctrl-C."""


def add_address_arguments(parser: CommandParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="the port to listen on (default: %(default)s)")


@dataclass
class Server:
    host: str
    port: int
    processes: dict[str, subprocess.Popen[bytes]]

    @property
    def url(self) -> str:
        return f"http://{_as_url_host(self.host)}:{self.port}"

    def check(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise CommandError(f"The {name} stopped with status {process.returncode}, so Tieout has stopped.")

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
    address = _free_address(host, port)
    server = Server(_EVERY_INTERFACE.get(host, host), port, {})
    allowed = ",".join([*settings.ALLOWED_HOSTS, _as_url_host(server.host)])
    environment = {**os.environ, "TIEOUT_ALLOWED_HOSTS": allowed}
    if os.geteuid() == 0:
        logging.getLogger(__name__).warning("Tieout is running as root. Give it a user of its own in production.")
        environment["PYTHONWARNINGS"] = "ignore:You're running the worker with superuser"  # said once is enough
    _on_stop_signal(_raise_stopped)
    try:
        migrate()
        for name, arguments in _commands(address, port).items():
            # -P: a folder in the working directory must not shadow an installed package.
            server.processes[name] = subprocess.Popen([sys.executable, "-P", "-m", *arguments], env=environment)
        server.wait_until_ready()
        yield server
    except Stopped:
        pass
    finally:
        _on_stop_signal(signal.SIG_IGN)
        _stop(list(server.processes.values()))


def _commands(address: str, port: int) -> dict[str, list[str]]:
    celery = ["celery", "--quiet", "--app=lineage_app.config.celery"]
    worker = [*celery, "worker", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    return {
        "web server": [
            *("granian", "--interface=wsgi", "--no-ws", "--log-level=error", f"--host={address}", f"--port={port}"),
            *("--blocking-threads=8", "--workers-kill-timeout=5", "lineage_app.config.wsgi:application"),
        ],
        # Two workers, so that a long replay never holds up the graph.
        "ingest worker": [*worker, "--queues=ingest", "--pool=solo", "--hostname=ingest@%h"],
        "replay worker": [*worker, "--queues=replay", "--pool=threads", "--concurrency=2", "--hostname=replay@%h"],
        "scheduler": [*celery, "beat", "--scheduler=celery.beat:Scheduler"],
    }


def _free_address(host: str, port: int) -> str:
    """Checked here because granian would share the port with another server that is already on it."""
    if not 0 < port < 65536:
        raise CommandError(f"--port must be between 1 and 65535, not {port}.")
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return str(probe.getsockname()[0])
    except OSError as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from error


def _as_url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _raise_stopped(number: int, frame: FrameType | None) -> None:
    raise Stopped


def _on_stop_signal(handler: "signal._HANDLER") -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handler)


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + SHUTDOWN_SECONDS
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()  # its work is still a row, and resumes at the next start
            process.wait()
