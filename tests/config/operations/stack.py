"""docker-compose.yml without Docker: its own commands and settings, with its hosts, ports and paths made local."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from functools import reduce
from pathlib import Path

import pytest

from tests.support.live import TIEOUT, Live
from tests.support.services import cluster, eventually, free_port, postgresql_programs

ROOT = Path(__file__).parents[3]
SECRETS = {"POSTGRES_PASSWORD": "for0the0database", "REDIS_PASSWORD": "for0the0broker"}
LASTING = ("web", "ingest", "sealer", "replay", "scheduler")


def compose_config(**variables):
    if not (program := shutil.which("docker-compose")):
        pytest.skip("docker-compose is not installed.")
    # From standard input, so that nobody's own .env or tieout.env is read.
    command = [program, "--file=-", "--project-directory=/nonexistent", "config", "--format=json"]
    text = (ROOT / "docker-compose.yml").read_text()
    return subprocess.run(command, input=text, env=variables, cwd="/", capture_output=True, text=True)


class Stack(Live):
    def __init__(self, folder, services, database):
        super().__init__(folder)
        self.services, self.database, self.running, redis_port = services, database, {}, free_port()
        self._local = {
            "postgres:5432": f"127.0.0.1:{database.port}",
            "--port=5432": f"--port={database.port}",
            "redis:6379": f"127.0.0.1:{redis_port}",
            "/data": str(folder / "home"),
            "/checkpoints": str(folder / "checkpoints"),
            "127.0.0.1:8000": f"127.0.0.1:{self.port}",
            "-p 6379": f"-p {redis_port}",
            "$$": "$",
        }
        self._local_words = {"0.0.0.0": "127.0.0.1", "8000": str(self.port), "6379": str(redis_port)}
        self.env |= {"PATH": f"{TIEOUT.parent}:{database.programs}:{os.environ['PATH']}", "TIEOUT_LEASE_SECONDS": "3"}
        self.env = self._environment("migrate")

    @property
    def output(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("*.log")))

    def logged(self, name):
        lines = (self.folder / f"{name}.log").read_text().splitlines()
        return [json.loads(line) for line in lines if line.startswith("{")]

    def launch(self, name, **settings):
        """`replay-2` is a second `replay`."""
        command = list(map(self._localised, self._service(name)["command"]))
        command += ["--bind", "127.0.0.1"] * (name == "redis")
        (self.folder / f"{name}.pulse").unlink(missing_ok=True)
        with (self.folder / f"{name}.log").open("a") as log:
            options = {"env": self._environment(name) | settings, "cwd": self.folder, "start_new_session": True}
            self.running[name] = subprocess.Popen(command, stdout=log, stderr=log, **options)

    def is_healthy(self, name):
        how, *words = map(self._localised, self._service(name)["healthcheck"]["test"])
        command = ["sh", "-c", *words] if how == "CMD-SHELL" else words
        return subprocess.run(command, env=self._environment(name), capture_output=True).returncode == 0

    def up(self, *names, **settings):
        for name in names:
            self.launch(name, **settings)
        for name in names:
            eventually(lambda name=name: self.running[name].poll() is not None or self.is_healthy(name), name)
            assert self.running[name].poll() is None, self.output

    def stop(self, name):
        """Returns its exit status."""
        self.running[name].terminate()
        return self.running[name].wait(30)

    def crash(self, name):
        with suppress(ProcessLookupError):
            os.killpg(self.running[name].pid, signal.SIGKILL)
        self.running[name].wait()

    def _service(self, name):
        return self.services[name.partition("-")[0]]

    def _environment(self, name):
        given = {key: self._localised(value) for key, value in self._service(name)["environment"].items()}
        return self.env | given | {"TIEOUT_PULSE_FILE": str(self.folder / f"{name}.pulse")}

    def _localised(self, text):
        if text in self._local_words:
            return self._local_words[text]
        return reduce(lambda so_far, pair: so_far.replace(*pair), self._local.items(), text)


@contextmanager
def stack(folder):
    services = json.loads(compose_config(**SECRETS).stdout)["services"]
    if not (programs := postgresql_programs()) or not shutil.which("redis-server"):
        pytest.skip("PostgreSQL and Redis are not both installed.")
    user, (_, *options) = services["postgres"]["environment"]["POSTGRES_USER"], services["postgres"]["command"]
    with cluster(programs, *options, user=user) as database, ExitStack() as stopping:
        database.run("createdb", f"--maintenance-db={database.url}", user)  # as the image does
        made = Stack(folder, services, database)
        stopping.callback(lambda: list(map(made.crash, made.running)))
        made.launch("migrate")
        made.up("redis")
        assert made.running["migrate"].wait() == 0, made.output
        made.up(*LASTING)
        yield made
