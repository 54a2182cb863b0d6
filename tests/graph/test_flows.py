from datetime import UTC, datetime
from importlib import import_module

from django.db import connection

from lineage_app.graph.flows import flows_of, jobs_around
from lineage_app.graph.models import Dataset, Job, Reader
from tests.support.events import dataset, declaration, event


def ran(job, day, reads, writes, kind="COMPLETE"):
    ports = {"inputs": list(map(dataset, reads.split())), "outputs": list(map(dataset, writes.split()))}
    return event(kind, job, f"{job}-{day}", f"2026-10-{day:02}T12:00:00Z", **ports)


def declared(job, day, read, written):
    output = dataset(written, lineage={"x": f"{read}.x"})
    return declaration(job, f"2026-10-{day:02}T12:00:00Z", output) | {"inputs": [dataset(read)]}


def flow(job, day=None):
    """Its inputs and outputs. Those that are not current are in brackets."""
    pk, names = Job.objects.get(name=job).pk, dict(Dataset.objects.values_list("pk", "name"))
    found = flows_of([pk], day and datetime(2026, 10, day, 23, tzinfo=UTC))[pk]
    return tuple(
        " ".join(sorted(names[each] if is_current else f"[{names[each]}]" for each, is_current in side.items()))
        for side in (found.inputs, found.outputs)
    )


def test_a_job_reads_what_its_latest_successful_run_read(bank):
    bank.send(ran("load", 2, "a b", "c"), ran("load", 3, "a", "c"), ran("load", 4, "z", "c", "FAIL"))
    assert [flow("load", day) for day in (1, 2, 3, None)] == [("", ""), ("a b", "c"), ("a", "c"), ("a", "c")]


def test_a_dataset_keeps_its_last_writer_when_that_moves_on_to_another(bank):
    bank.send(ran("copy", 1, "a", "a2"), ran("copy", 2, "b", "b2"))
    assert flow("copy") == ("[a] b", "[a2] b2")


def test_a_job_that_has_not_succeeded_has_what_it_tried(bank):
    bank.send(ran("load", 1, "a", "b", "FAIL"))
    assert flow("load") == ("[a]", "[b]")


def test_the_latest_job_event_stands_in_until_a_run_succeeds(bank):
    bank.send(declared("load", 2, "b", "c"))
    bank.send(declared("load", 1, "a", "c"))
    assert flow("load") == ("b", "c")
    bank.send(ran("load", 3, "d", "c"))
    assert (flow("load"), flow("load", 2)) == (("d", "c"), ("b", "c"))


def test_the_migration_finds_the_readers_that_were_stored_before_it(bank):
    bank.send(declared("one", 1, "a", "b"), ran("one", 2, "a", "b"), ran("two", 1, "a b", "c"), ran("two", 2, "a", "c"))
    readers = Reader.objects.order_by("job", "dataset").values_list("job", "dataset", "declared_at")
    built, migration = list(readers.all()), import_module("lineage_app.graph.migrations.0002_readers_and_corrections")
    Reader.objects.all().delete()
    with connection.cursor() as cursor:
        for statement in migration.Migration.operations[-1].sql:
            cursor.execute(statement)
    assert list(readers.all()) == built
    assert jobs_around([Dataset.objects.get(name="a").pk]) == set(Job.objects.values_list("pk", flat=True))
