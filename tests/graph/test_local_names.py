"""Flink's symlinks, which give a job's own name for a topic."""

from importlib import import_module

import pytest
from django.apps import apps

from lineage_app.graph.models import Dataset
from lineage_app.ingest.models import Intake
from lineage_app.ingest.tasks import upgrades
from tests.support.bank import NET, settle
from tests.support.events import dataset, event, upstream

SOURCE, SINK = (f"default_catalog.default_database.{name}" for name in ("src", "sink"))


def clean(bank, topic):
    output = dataset(f"{topic}_clean", also=[SINK], lineage={"x": f"{topic}.x"})
    bank.send(*bank.events(output, dataset(topic, also=[SOURCE, f"{topic}_table"])))


def test_jobs_that_use_one_table_name_do_not_join_their_topics(bank, people):
    for topic in ("payments", "clicks"):
        clean(bank, topic)
    assert upstream(people, "clicks_clean", "x") == {("clicks_clean", "x"), ("clicks", "x")}


def test_the_jobs_own_sql_can_still_use_the_name(bank):
    entries = bank.source()
    report, read = bank.upload(bank.compute("report", NET.format("entries"), entries)), entries.mention()
    read["facets"] |= dataset("entries", also=[SOURCE])["facets"]
    bank.send(*bank.events(report, read, sql=NET.format("src")))
    assert bank.file("77.25")["status"] == "proven"


@pytest.mark.slow
def test_an_upgrade_parts_the_topics_and_reads_every_event_again(bank, people, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("lineage_app.formats.openlineage.is_local_name", lambda *names: False)
        for topic in ("payments", "clicks"):
            clean(bank, topic)
    assert len(set(Dataset.objects.values_list("group"))) == 2
    people.engineer.api("POST", "/lineage", event("START", "job", "was quarantined", bank.clock))
    Intake.objects.filter(state="pending").update(state="quarantined")
    clean(bank, "fees")

    monkeypatch.setattr(upgrades, "EVENTS_AT_ONCE", 2)
    migration = import_module("lineage_app.ingest.migrations.0002_read_events_again").Migration
    for operation in migration.operations[-2:]:  # the others change the schema
        operation.code(apps, None)
    settle()
    assert upstream(people, "clicks_clean", "x") == {("clicks_clean", "x"), ("clicks", "x")}
    clicks = Dataset.objects.filter(group=Dataset.objects.get(name="clicks").group)
    assert {each.name for each in clicks} == {"clicks", "clicks_table"}
    assert people.auditor.get("/status")["quarantined"] == 0
