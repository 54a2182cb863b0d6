"""What recording a run costs the pipeline's own thread, however the server is, beside a bare write of an event."""

import json
import logging
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import timed
from tests.support.live import Live
from tests.support.services import free_port
from tieout_client import Client
from tieout_client.emit.outbox import close_outboxes

RUNS = 2000
SQL = "SELECT product, sum(amount) AS total FROM entries WHERE status = 'posted' GROUP BY ALL"
ONE_RUN = "import time, tieout_client\nwith tieout_client.Client().run('benchmark', 'exit'): pass\nprint(time.time())"


def record(client: Client) -> None:
    with client.run("benchmark", "job", sql=SQL, parameters={"reporting_date": "2026-09-30", "entity": "bank"}):
        pass


def each_event(client: Client) -> list[float]:
    record(client)  # asks git, once a process
    return [timed(lambda: record(client))[1] / 2 for _ in range(RUNS)]


def bare(folder: Path, event: object) -> list[float]:
    return [timed(lambda n=n: (folder / f"{n}.json").write_text(json.dumps(event)))[1] for n in range(RUNS)]


def exit_delay(url: str, token: str, spool: Path) -> float:
    environment = os.environ | {"TIEOUT_URL": url, "TIEOUT_TOKEN": token, "TIEOUT_SPOOL": str(spool)}
    done = subprocess.run([sys.executable, "-c", ONE_RUN], env=environment, capture_output=True, check=True)
    return time.time() - float(done.stdout)


def main() -> None:
    logging.getLogger("tieout_client").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as silent:
        folder, server = Path(name), Live(Path(name))
        try:
            token = server.start().token("pipeline", "engineer")
            urls = {"down": f"http://127.0.0.1:{free_port()}", "silent": f"http://127.0.0.1:{silent.getsockname()[1]}"}
            urls["up"] = server.url
            exits = {state: exit_delay(url, token, folder / f"exit-{state}") for state, url in urls.items()}
            clients = {state: Client(url, token, spool=folder / state) for state, url in urls.items()}
            times = {state: each_event(client) for state, client in clients.items()}
            assert clients["up"].flush()
            assert server.get("/status", token)["events"] == 2 * (RUNS + 2)
            event = json.loads(clients["down"]._destination.outbox.spool.entries()[0].read_bytes())
            baseline = statistics.median(bare(folder, event))
            close_outboxes()
        finally:
            server.kill()
    print(f"A bare write of an event: {baseline * 1000:.3f} ms")
    for state, seconds in times.items():
        median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
        figures = (
            f"median {median * 1000:.3f} ms ({median / baseline:.1f}×), mean {statistics.fmean(seconds) * 1000:.3f} ms"
        )
        print(f"Server {state}: an event's {figures}, p95 {p95 * 1000:.3f} ms; exit after {exits[state]:.2f} s")


if __name__ == "__main__":
    main()
