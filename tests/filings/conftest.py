import pytest

from tieout_engine.hops.sql import SqlHop


@pytest.fixture
def replayed(monkeypatch):
    """The jobs whose SQL has been tested against its output, once for each time."""
    jobs, test = [], SqlHop.test

    def counting(hop, space):
        jobs.append(hop.replay.hop.job)
        test(hop, space)

    monkeypatch.setattr(SqlHop, "test", counting)
    return jobs


@pytest.fixture
def engine_is_off(monkeypatch):
    """A function that makes any later use of the engine's sandbox fail the test."""

    def refuse(*arguments):
        raise AssertionError("Something was worked out from the snapshots again.")

    return lambda: monkeypatch.setattr("tieout_engine.workspace.workspace", refuse)
