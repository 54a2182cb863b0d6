import gc
import os
from collections import Counter, defaultdict
from itertools import count
from unittest import mock

import pytest
from django.db import connection
from django.db.migrations.state import ProjectState
from hypothesis import HealthCheck, settings

from lineage_app.core.database.schema_check import _IncrementalState
from lineage_app.journal.triggers import install_triggers
from tests.support.bank import Bank
from tests.support.desk import Desk
from tests.support.people import People
from tests.support.services import postgresql_programs
from tieout_client.emit.outbox import close_outboxes

pytest_plugins = ["tests.support.office", "tests.support.s3"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


# By default the collector takes a twentieth of the time, going over Django's and sqlglot's own objects.
gc.set_threshold(50_000)

# Started first, so that no worker is left alone with one of them at the end.
LONGEST = (
    "tests/journeys/test_demo.py",
    "tests/config/",
    "tests/journeys/",
    "tests/filings/",
    "tests/engine/rows/",
    "tests/examination/",
    "tests/signoff/",
    "tests/changes/",
)
SLOW_FIXTURES = {"browser", "office", "s3_server"}
QUICK_CASE_STEP = 4


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Adds the markers that follow from a test's fixtures and other markers. pyproject.toml explains each."""
    has_postgresql, case_numbers = postgresql_programs(), defaultdict(count)
    case_counts = Counter(item.function for item in items)
    for item in items:
        marks, fixtures = {mark.name for mark in item.iter_markers()}, set(item.fixturenames)
        uses_database = {"db", "live"} & fixtures or "needs_postgresql" in marks
        has_costly_cases = "many_cases" in marks or "bank" in fixtures
        is_further_case = has_costly_cases and next(case_numbers[item.function]) % QUICK_CASE_STEP
        needs_both = "live" in fixtures or "uses_database" in marks
        is_slow_on_db = "db" in fixtures and (is_further_case or "slow" in marks) and not needs_both
        runs_once = is_slow_on_db or (uses_database and "one_database" in marks and "quick" not in marks)
        # The further cases take the same test to PostgreSQL.
        is_first_of_cases = has_costly_cases and case_counts[item.function] > 1 and not (runs_once or needs_both)
        if uses_database and not (is_first_of_cases and "needs_postgresql" not in marks):
            item.add_marker("uses_database")
        if runs_once and has_postgresql:
            item.add_marker("needs_postgresql")
        if runs_once or is_further_case or "needs_postgresql" in marks or SLOW_FIXTURES & fixtures:
            item.add_marker("slow")
    yield
    items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in LONGEST])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("TESTS_MUST_NOT_SKIP"):
        report.outcome, report.longrepr = "failed", f"Skipped, which CI does not allow: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def django_db_setup(request):
    """Migrates as a first start does, which is quicker than Django's own way."""
    with mock.patch.object(ProjectState, "add_model", _IncrementalState.add_model):
        request.getfixturevalue("django_db_setup")


@pytest.fixture(autouse=True)
def own_store(settings, tmp_path):
    settings.TIEOUT_HOME = tmp_path / "home"
    settings.TIEOUT_HOME.mkdir()


@pytest.fixture(autouse=True)
def own_spool(monkeypatch, tmp_path):
    """Nothing is sent to the server of whoever runs the tests, and no sender outlives its test."""
    monkeypatch.setenv("TIEOUT_SPOOL", str(tmp_path / "spool"))
    monkeypatch.delenv("TIEOUT_URL", raising=False)
    yield
    close_outboxes()


@pytest.fixture
def people(db, monkeypatch):
    # Or a slow test would count the session's note of activity among a page's queries.
    monkeypatch.setattr("lineage_app.accounts.sessions.SECONDS_BETWEEN_NOTES", 600)
    return People()


@pytest.fixture
def bank(people, tmp_path):
    return Bank(people, tmp_path)


@pytest.fixture
def desk(bank):
    return Desk(bank)


@pytest.fixture
def committing(transactional_db):
    """For races, on PostgreSQL."""
    install_triggers()
    yield
    # For Django to empty the tables.
    connection.cursor().execute("DROP FUNCTION refuse_to_change_evidence, refuse_unless_expired CASCADE")
