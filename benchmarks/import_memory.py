"""The memory that `tieout import` takes for a large event file: python -m benchmarks.import_memory [MEGABYTES]"""

import json
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.harness import FOLDER, timed
from lineage_app.ingest.models import EVENT
from lineage_app.journal.models import Entry

MB, TARGET_MB, JOBS, COLUMNS = 1024 * 1024, 300, 50, 120


def event_of(number: int) -> dict[str, Any]:
    """About 24 kB, as a wide table's is with its schema and column lineage."""
    job, names = number % JOBS, [f"column_{each}" for each in range(COLUMNS)]
    source = {"namespace": "warehouse", "name": f"source_{job}"}
    schema = {"fields": [{"name": name, "type": "DECIMAL(18,2)"} for name in names]}
    lineage = {"fields": {name: {"inputFields": [source | {"field": name}]} for name in names}}
    facets = {"schema": schema, "columnLineage": lineage}
    return {
        "eventType": "COMPLETE",
        "eventTime": "2026-10-01T04:00:00Z",
        "run": {"runId": f"run-{number}"},
        "job": {"namespace": "bank", "name": f"job_{job}"},
        "inputs": [source | {"facets": {"schema": schema}}],
        "outputs": [{"namespace": "warehouse", "name": f"table_{job}", "facets": facets}],
    }


def write_events(path: Path, size: int) -> int:
    count = 0
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(json.dumps(event_of(count)).encode() + b"\n")
            count += 1
    return count


def main(megabytes: int) -> None:
    path = FOLDER / "events.jsonl"
    written = write_events(path, megabytes * MB)
    command = [Path(sys.executable).with_name("tieout"), "import", path]
    _, seconds = timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    stored = Entry.objects.filter(kind=EVENT).count()
    print(f"{megabytes:,} MB in {seconds:.0f} s: {stored:,} of {written:,} events stored")
    print(f"peak memory: {peak:.0f} MB, {'within' if peak < TARGET_MB else 'over'} the target of {TARGET_MB} MB")
    assert stored == written


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1024)
