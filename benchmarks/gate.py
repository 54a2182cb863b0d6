"""The gate's answer in a large graph, beside a bare request: python -m benchmarks.gate [JOBS] [RUNS_A_JOB]"""

import json
import random
import statistics
import sys
from typing import Any

from django.core.management import call_command
from django.test import Client

from benchmarks.harness import timed
from lineage_app.accounts.actions.tokens import add_token
from lineage_app.accounts.actions.users import add_user
from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_pending
from lineage_app.graph.scope.actions import UPDATE_SCOPE
from lineage_app.ingest.actions import receive_batch
from lineage_app.ingest.queries import pending
from lineage_app.ingest.tasks.graph_builds import build_graph
from reviews.changes.actions.baselines import propose_baseline
from reviews.filings.actions.reports import define_report
from reviews.proposals.actions.decisions import decide
from reviews.proposals.models import Choice
from tieout_engine.names import Name
from tieout_engine.report_lines import Line

PASSWORD = "a benchmark's passphrase"
LAYERS, COLUMNS = 12, 50
FIELDS = [{"name": f"c{number}"} for number in range(COLUMNS)]


def sql_of(job: int, width: int) -> str:
    sums = ", ".join(f"a.c{number} + b.c{number} AS c{number}" for number in range(COLUMNS))
    first, second = inputs_of(job, width)
    return f"SELECT {sums} FROM {first} a CROSS JOIN {second} b"


def inputs_of(job: int, width: int) -> list[str]:
    layer, place = divmod(job, width)
    return [f"t{layer * width + (place + step) % width}" for step in (0, 1)]


def event_of(job: int, run: int, width: int) -> dict[str, Any]:
    def dataset(name: str) -> dict[str, Any]:
        return {"namespace": "bank", "name": name, "facets": {"schema": {"fields": FIELDS}}}

    return {
        "eventType": "COMPLETE",
        "eventTime": f"2026-01-{run + 1:02}T00:00:00Z",
        "run": {"runId": f"{job}-{run}"},
        "job": {"namespace": "bank", "name": f"j{job}", "facets": {"sql": {"query": sql_of(job, width)}}},
        "inputs": list(map(dataset, inputs_of(job, width))),
        "outputs": [dataset(f"t{job + width}")],
    }


def main(jobs: int, runs: int) -> None:
    call_command("migrate", verbosity=0)
    width = jobs // LAYERS
    jobs = width * LAYERS
    maker = add_user("maker", roles=["engineer", "preparer"], password=PASSWORD, actor=None)
    officer = add_user("officer", roles=["risk_officer"], password=PASSWORD, actor=None)
    for run in range(runs):
        receive_batch(json.dumps([event_of(job, run, width) for job in range(jobs)]).encode(), actor=maker)
    while pending().exists():
        build_graph()
    Work.objects.exclude(kind=UPDATE_SCOPE).delete()
    lines = [Line(f"L{n}", "A line", Name("bank", f"t{jobs + n}"), "c0") for n in range(0, width, LAYERS * 4)]
    define_report("form", title="Form", lines=lines, actor=maker)
    do_pending()
    baseline = propose_baseline(reason="Adoption.", actor=maker)
    decide(baseline, choice=Choice.APPROVE, comment="Read.", password=PASSWORD, actor=officer)
    approved = {each.logic.job.name for each in baseline.candidates.all()}

    client = Client(headers={"Authorization": f"Bearer {add_token(maker, actor=None)}", "Host": "localhost"})
    asked, bare = [], []
    for job in random.Random(0).sample(range(jobs), min(jobs, 200)):
        for change in ("", " WHERE a.c0 > 0"):
            body = {"job": {"namespace": "bank", "name": f"j{job}"}, "transform_version": "v"}
            body["sql"] = sql_of(job, width) + change
            reply, seconds = timed(lambda body=body: client.post("/api/v1/gate", body, "application/json").json())
            assert reply["allowed"] == (not change or f"j{job}" not in approved), reply
            asked.append(seconds)
            bare.append(timed(lambda: client.get("/api/v1/policy"))[1])
    gate, baseline_time = (statistics.quantiles(each, n=20)[-1] * 1000 for each in (asked, bare))
    print(f"{jobs:,} jobs ({len(approved):,} in scope), {jobs * COLUMNS * 2:,} edges, {jobs * runs:,} runs")
    print(f"the gate: p95 {gate:.0f} ms, {gate / baseline_time:.1f}× a bare request's {baseline_time:.1f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:] or (2004, 5)))
