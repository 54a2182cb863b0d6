"""What recording a run, or a stream's record, costs the pipeline's own thread, however the server is.

Each is set beside a bare write of the same. Usage: python -m benchmarks.client [RUNS [RECORDS]]
"""

import csv
import hashlib
import json
import logging
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

from benchmarks.harness import timed
from tests.support.live import Live
from tests.support.services import free_port
from tieout_client import Client, Snapshot
from tieout_client.emit.outbox import close_outboxes

ROUNDS = 5
FIELDS = {"id": "BIGINT", "account": "VARCHAR", "side": "VARCHAR", "amount": "DECIMAL(18,2)", "at": "TIMESTAMPTZ"}
SQL = "SELECT product, sum(amount) AS total FROM entries WHERE status = 'posted' GROUP BY ALL"
ONE_RUN = "import time, tieout_client\nwith tieout_client.Client().run('benchmark', 'exit'): pass\nprint(time.time())"


def record(client: Client) -> None:
    with client.run("benchmark", "job", sql=SQL, parameters={"reporting_date": "2026-09-30", "entity": "bank"}):
        pass


def each_event(client: Client, runs: int) -> list[float]:
    record(client)  # asks git, once a process
    return [timed(lambda: record(client))[1] / 2 for _ in range(runs)]


def bare(folder: Path, event: object, runs: int) -> list[float]:
    return [timed(lambda n=n: (folder / f"{n}.json").write_text(json.dumps(event)))[1] for n in range(runs)]


def messages(first: int, count: int) -> list[dict[str, object]]:
    now = datetime.now(UTC)
    rows = ((n, f"CHK-{n % 9973:04}", "credit", Decimal(n) / 100, now) for n in range(first, first + count))
    return [dict(zip(FIELDS, row, strict=True)) for row in rows]


def write_and_hash(path: Path, rows: list[dict[str, object]]) -> None:
    """The least that keeps each record through a kill: a line of CSV, written at once, and hashed."""
    digest = hashlib.sha256()
    with path.open("wb", buffering=0) as file:
        writer = csv.writer(
            SimpleNamespace(write=lambda text: (digest.update(line := text.encode()), file.write(line)))
        )
        for row in rows:
            writer.writerow(row.values())


def consume(client: Client, rows: list[dict[str, object]]) -> None:
    """As the manual's consumer does, with a transaction for each record. Cutting and spooling are included."""
    topic, table = Snapshot("kafka", "topic", fields=FIELDS, row_key="id"), Snapshot("warehouse", "entries")
    with client.stream("benchmark", "consume", reads=topic, writes=table, is_stored=lambda *_: True) as stream:
        for row in rows:
            with stream.transaction():
                stream.add(row)


def each_record(client: Client, folder: Path, records: int) -> tuple[float, float]:
    """Returns the median seconds for a record in a stream, and for a bare one."""
    streamed, written, count = [], [], records // ROUNDS
    for number in range(ROUNDS):
        rows = messages(number * count, count)
        client.flush(1)  # or the sender's work would count towards the bare write
        written.append(timed(lambda rows=rows: write_and_hash(folder / "bare.csv", rows))[1] / count)
        streamed.append(timed(lambda rows=rows: consume(client, rows))[1] / count)
    return statistics.median(streamed), statistics.median(written)


def exit_delay(url: str, token: str, spool: Path) -> float:
    environment = os.environ | {"TIEOUT_URL": url, "TIEOUT_TOKEN": token, "TIEOUT_SPOOL": str(spool)}
    done = subprocess.run([sys.executable, "-c", ONE_RUN], env=environment, capture_output=True, check=True)
    return time.time() - float(done.stdout)


def main(runs: int = 2000, records: int = 1_000_000) -> None:
    logging.getLogger("tieout_client").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as silent:
        folder, server = Path(name), Live(Path(name))
        try:
            token = server.start().token("pipeline", "engineer")
            urls = {"down": f"http://127.0.0.1:{free_port()}", "silent": f"http://127.0.0.1:{silent.getsockname()[1]}"}
            urls["up"] = server.url
            exits = {state: exit_delay(url, token, folder / f"exit-{state}") for state, url in urls.items()}
            clients = {state: Client(url, token, spool=folder / state) for state, url in urls.items()}
            times = {state: each_event(client, runs) for state, client in clients.items()}
            assert clients["up"].flush()
            assert server.get("/status", token)["events"] == 2 * (runs + 2)
            event = json.loads(clients["down"]._destination.outbox.spool.entries()[0].read_bytes())
            baseline = statistics.median(bare(folder, event, runs))
            streams = {state: each_record(clients[state], folder, records) for state in ("down", "up")}
            assert clients["up"].flush()
            assert server.get("/status", token)["events"] >= 2 * (runs + 2 + ROUNDS)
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
    for state, (streamed, written) in streams.items():
        beyond = f"{(streamed - written) * 1e6:.1f} µs beyond writing and hashing it (target 5)"
        print(f"Server {state}: a stream's record takes {streamed * 1e6:.1f} µs, which is {beyond}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
