"""`tieout serve` on SQLite, under faults."""

import os
import signal

import pytest

from tests.config.operations.pipeline import Pipeline, drill_the_store
from tests.support.live import Live
from tests.support.services import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    server = Live(tmp_path_factory.mktemp("embedded"), TIEOUT_LEASE_SECONDS="3")
    try:
        yield Pipeline(server.start())
    finally:
        server.kill()


def kill(server, mark):
    """The oldest of its processes with that in its command line. Returns once `serve` has noticed."""
    noticed = server.output.count("is started again")
    os.kill(min(pid for pid, command in server.processes().items() if mark in command), signal.SIGKILL)
    eventually(lambda: server.output.count("is started again") > noticed or server.process.poll(), "a restart")


def test_each_part_is_started_again_after_a_kill_and_nothing_is_lost(pipeline):
    with pipeline.sending():
        line = pipeline.file()
        pipeline.runs(1000)
        for mark in ("--queues=ingest,seal", "--queues=replay", "granian"):
            kill(pipeline.server, mark)
    assert pipeline.has_lost_nothing()
    assert pipeline.status_of(line) == "proven"


def test_an_unwritable_store_refuses_uploads_and_nothing_else(pipeline):
    drill_the_store(pipeline)
    assert pipeline.has_lost_nothing()


def test_a_part_that_keeps_dying_stops_the_server(pipeline):
    for _ in range(4):
        eventually(lambda: any("celery.beat" in each for each in pipeline.server.processes().values()), "the scheduler")
        kill(pipeline.server, "celery.beat")
    assert pipeline.server.process.wait(30) == 1
    assert "The scheduler keeps stopping" in pipeline.server.output
