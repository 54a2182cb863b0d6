"""Approvals that were given by the rules of 1.0.0 go on covering what they were given for, and nothing else."""

from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace
from unittest import mock

import pytest
from django.apps import apps
from django.db import connection

from lineage_app.graph.models import Run
from lineage_app.ingest.actions import queue_everything_again
from lineage_app.journal.triggers import install_triggers
from reviews.changes.logic import Logic
from reviews.filings.models import FiledLine
from tests.evidence.integrity.superuser import ALL_IS_WELL, seal, verdict
from tests.support.bank import settle
from tieout_engine.sql import fingerprint

FEES = "SELECT sum(amount) AS value FROM (SELECT amount, doc::JSON AS j FROM entries) WHERE j.{}::INT > 0"
UPPER, LOWER = FEES.format("Fee"), FEES.format("fee")


@contextmanager
def before_upgrading():
    fingerprint._digests.cache_clear()
    with (
        mock.patch.object(fingerprint, "exact_parts", return_value=()),
        mock.patch.object(Logic, "is_known", True),
        mock.patch("reviews.changes.actions.baselines.has_known_logic", return_value=True),
        mock.patch("reviews.changes.queries.has_known_logic", return_value=True),
    ):
        yield
    fingerprint._digests.cache_clear()
    migration = import_module("reviews.changes.migrations.0002_exact_spelling").Migration
    for operation in migration.operations[1:]:  # the first adds a column
        operation.code(apps, SimpleNamespace(connection=connection))
    install_triggers()


def assert_verifies():
    seal()
    assert verdict() == ALL_IS_WELL


@pytest.mark.parametrize(
    ("approved", "edited"),
    [(UPPER, LOWER), (LOWER, UPPER), (f"SET VARIABLE a = Abc; {LOWER}", f"SET VARIABLE a = abc; {LOWER}")],
    ids=["upper", "lower", "setting"],
)
def test_an_approval_covers_its_own_sql_and_not_the_edit_that_shared_its_fingerprint(desk, approved, edited):
    with before_upgrading():
        desk.bank.define()
        honest, other = desk.run(sql=approved), desk.run(sql=edited)
        desk.approved("report", approved)
        assert desk.open_findings("unapproved_version") == []
    assert_verifies()
    versions = set(Run.objects.values_list("run_id", "version"))
    for step in (lambda: None, queue_everything_again):
        step()
        settle()
        assert [desk.gate("report", sql)["allowed"] for sql in (approved, edited)] == [True, False]
        assert [each["run_id"] for each in desk.open_findings("unapproved_version")] == [other]
        assert set(Run.objects.values_list("run_id", "version")) == versions
        assert Run.objects.get(run_id=honest).outputs.get().column_map.version.runs.get().run_id == honest
        assert_verifies()


@pytest.mark.slow
def test_a_signed_filing_keeps_its_digest_and_approvals_and_an_edit_is_measured_on_it(bank, desk):
    rows = [("e1", '{"Fee": 1}', "100"), ("e2", '{"fee": 1}', "900")]
    with before_upgrading():
        bank.sql("report", UPPER, bank.source(columns="id VARCHAR, doc VARCHAR, amount DECIMAL(18,2)", rows=rows))
        line = bank.file("100")
        desk.baseline()
        desk.waive_all()
        desk.sign(line)
        signed = desk.sign_off(line)
    settle()
    assert desk.sign_off(line) == signed
    assert [bool(step.approval) for step in FiledLine.objects.get().proof.steps.with_approvals().hops] == [True]
    [impact] = desk.change(desk.propose("report", LOWER))["impact"]
    assert (float(impact["before"]), float(impact["after"])) == (100, 900)
    assert_verifies()


def test_code_without_a_version_keeps_its_approval_only_for_the_runs_that_had_arrived(desk):
    with before_upgrading():
        desk.bank.define()
        desk.run(sql=None, version="")
        desk.baseline()
    later = desk.run(sql=None, version="")
    queue_everything_again()
    settle()
    assert [each["run_id"] for each in desk.open_findings("unapproved_version")] == [later]
    assert_verifies()
