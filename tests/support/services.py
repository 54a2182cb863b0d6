"""Runs a command with throwaway PostgreSQL and Redis servers on loopback: python -m tests.support.services COMMAND…

It finds them in TEST_DATABASE_URL and TEST_REDIS_URL.
"""

import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(probe, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"Waited {seconds} seconds for {what}."
        time.sleep(0.1)
    return result


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def postgresql_programs():
    """Debian keeps them off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return next((Path(initdb).resolve().parent for initdb in found if initdb), None)


@contextmanager
def background(command, *, stop_with=signal.SIGTERM, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop_with)


class Cluster:
    """A PostgreSQL server in a folder of its own, which can be stopped and started again."""

    def __init__(self, programs, folder, options, user):
        self.programs, self.folder, self.options, self.port = programs, folder, options, free_port()
        self.user, self.url, self.process = user, f"postgresql://{user}@127.0.0.1:{self.port}/postgres", None
        self._as_owner = {"cwd": folder}
        if os.geteuid() == 0:  # it refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid}

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def run(self, program, *arguments):
        subprocess.run([self.programs / program, *arguments], check=True, stdout=subprocess.DEVNULL, **self._as_owner)

    def start(self):
        server = [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([*server, *self.options], stdout=log, stderr=log, **self._as_owner)
        ready = [self.programs / "pg_isready", "--quiet", f"--dbname={self.url}"]
        eventually(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL")

    def crash(self):
        """It writes nothing more, and has to recover at its next start."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()


@contextmanager
def cluster(programs, *options, user="postgres", standby_of=None):
    with tempfile.TemporaryDirectory(prefix="tieout-postgresql-") as folder:
        made = Cluster(programs, Path(folder), options, user)
        if standby_of:
            copying = ("--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--pgdata=data")
            made.run("pg_basebackup", f"--dbname={standby_of.url}", *copying)
        else:
            made.run(
                "initdb", f"--username={user}", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync", "data"
            )
        try:
            made.start()
            yield made
        finally:
            made.crash()


@contextmanager
def postgresql(programs, *, is_durable=False):
    with cluster(programs, *([] if is_durable else ["-F"])) as made:
        yield made.url


@contextmanager
def redis():
    port = free_port()
    with background(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]):
        eventually(lambda: is_listening(port), "Redis")
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def seaweedfs(access_key, secret_key):
    """An S3 server that takes these keys alone. Gives its address."""
    with ExitStack() as probes:  # held together, so that no two are the same
        sockets = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(8)]
        ports = [each.getsockname()[1] for each in sockets]
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    keys = {"accessKey": access_key, "secretKey": secret_key}
    identity = {"name": "tieout", "credentials": [keys], "actions": ["Admin", "Read", "List", "Write"]}
    with tempfile.TemporaryDirectory(prefix="tieout-s3-") as folder:
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            *("weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.peers=none"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=0"),
            *(f"-{part}.localSocket={folder}/{part}.sock" for part in ("s3", "filer")),
            *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
        ]
        with background(command, stop_with=signal.SIGKILL, cwd=folder):
            eventually(lambda: is_listening(ports[0]), "SeaweedFS")
            yield f"http://127.0.0.1:{ports[0]}"


def skip(what):
    print(f"SKIPPED: {what}", flush=True)
    if os.environ.get("TESTS_MUST_NOT_SKIP"):
        sys.exit("CI does not allow a skip.")


def main(command):
    if not (programs := postgresql_programs()):
        skip("PostgreSQL is not installed, so nothing was tested on PostgreSQL or Redis.")
        return 0
    with ExitStack() as servers:
        urls = {"TEST_DATABASE_URL": servers.enter_context(postgresql(programs))}
        if shutil.which("redis-server"):
            urls["TEST_REDIS_URL"] = servers.enter_context(redis())
        else:
            skip("Redis is not installed, so the embedded broker stands in for it.")
        return subprocess.run(command, env=os.environ | urls).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
