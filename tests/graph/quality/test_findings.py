"""A failed test blocks signing, and shows wherever its data does."""

from importlib import import_module
from unittest import mock

import pytest
from django.apps import apps

from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_pending
from lineage_app.ingest.tasks.graph_builds import build_graph
from lineage_app.ingest.tasks.upgrades import REREAD
from tests.support.assertions import checking, result
from tests.support.bank import SOME_ENTRIES, settle
from tests.support.desk import TOTAL


def test_a_failure_blocks_signing_from_its_arrival_until_a_second_person_waives_it(desk, bank):
    line = desk.ready_line()
    bank.send(*checking(bank, desk.source.mention(), result("fresh", severity="warn"), result("unique", True)))
    desk.sign(line)

    failure = checking(bank, desk.source.mention(), result(actual="Ines Okafor"))
    bank.people.engineer.api("POST", "/lineage/batch", failure, expect=204)
    build_graph()
    assert desk.blockers(line) == ["Still being tested"]
    settle()
    bank.send(*checking(bank, desk.source.mention(), result(success=True)))
    [finding] = desk.open_findings("quality_failed")
    assert finding["message"].startswith("The test “not_negative” of the column “amount” failed on the data in")
    assert "Okafor" not in str(finding)
    desk.sign(line, "reviewed", expect=409)

    desk.decide(desk.propose_waiver(finding))
    bank.send(*checking(bank, desk.source.mention(), result()))
    desk.sign(line, "reviewed")
    bank.send(*checking(bank, desk.source.mention(), result("complete", status="error")))
    [other] = desk.open_findings("quality_failed")
    assert "“complete” of the column “amount” could not be run" in other["message"]


@pytest.mark.slow
def test_a_draft_that_takes_up_corrected_data_loses_the_finding(desk, bank):
    line = desk.ready_line()
    bank.send(*checking(bank, desk.source.mention(), result()))
    corrected = bank.source(rows=[*SOME_ENTRIES, ("e5", "a", "credit", "0")])
    bank.sql("report", TOTAL, corrected)
    assert bank.findings() == ["quality_failed"]
    bank.people.preparer.api("POST", f"/filings/{line.filing}/refresh", {})
    settle()
    assert bank.findings() == []
    desk.sign(line)


@pytest.mark.slow
def test_a_failure_that_an_earlier_release_stored_blocks_from_the_migration_on(desk, bank):
    line = desk.ready_line()
    with mock.patch("lineage_app.formats.openlineage.read_assertions", return_value=[]):
        bank.send(*checking(bank, desk.source.mention(), result()))
    assert desk.blockers(line) == []
    import_module("lineage_app.graph.quality.migrations.0002_read_events_again").request_rereading(apps, None)
    assert desk.blockers(line) == ["Still being tested"]
    do_pending()  # queues the last events. Were that its end, a signature could fall between it and them.
    assert Work.objects.filter(kind=REREAD).exists()
    settle()
    assert bank.findings() == ["quality_failed"]
