import pytest
from django.utils import timezone

from lineage_app.graph.models import RunOutput
from lineage_app.graph.traces import Tracer
from lineage_app.proofs.reconciliations.traces import with_reconciliations
from tests.support.bank import NET, NET_ROWS, SOME_ENTRIES
from tests.support.events import dataset

pytestmark = pytest.mark.one_database

ORIGINAL = "ref VARCHAR, account VARCHAR, kind VARCHAR, principal DECIMAL(18,4)"
RENAMED = {"id": "ref", "amount": "principal"}


@pytest.fixture
def export(bank):
    export = bank.source(suffix="csv", system_of_record=None, export_of="core", pii="account")
    bank.sql("report", NET.format("entries"), export)
    return export.snapshot


def original(bank, rows=SOME_ENTRIES, *, name="core", namespace="retired", **tags):
    return bank.source(name, ORIGINAL, rows, amount=None, **tags).mention(namespace=namespace)


def announce(bank, mention):
    bank.send({"eventTime": str(bank.clock), "dataset": mention})
    return snapshot_of(mention)


def snapshot_of(mention):
    return mention["facets"]["version"]["datasetVersion"]


def export_in_trace():
    tracer = Tracer(timezone.now())
    tracer.follow(RunOutput.objects.get(dataset__name="report"))
    return next(table for table in with_reconciliations(tracer.trace).tables.values() if table.name == "entries")


@pytest.mark.quick
def test_a_trace_continues_to_the_original_once_an_event_names_its_snapshot(bank, people, export):
    core = original(bank)
    found = bank.reconcile(export, snapshot_of(core), columns=RENAMED)
    line = bank.file("77.25")
    assert (found["state"], line["status"]) == ("matched", "recorded")
    assert "Nobody can prove" in line["reason"]

    announce(bank, core)
    assert (line["status"], line.runs) == ("proven", [bank.last_run])
    assert line.rows == {("core", key): amount for (_, key), amount in NET_ROWS.items()}
    assert [(each["id"], each["status"]) for each in line["reconciliations"]] == [(found["id"], "proven")]
    assert [source["completeness"] for source in line["sources"]] == ["Matches its export “entries”"]
    assert "Reconciliation of entries" in people.auditor.page(line.path)

    table = export_in_trace()
    assert (table.run, table.reconciliation.pk) == (None, found["id"])
    # Signatures bind to this stored form.
    assert (table.hop.run_pk, table.hop.job_pk, table.hop.run_id) == (0, 0, f"reconciliation-{found['id']}")


def test_an_export_that_lost_a_row_breaks_the_line_even_if_the_row_is_not_in_it(bank, export):
    core = announce(bank, original(bank, [*SOME_ENTRIES, ("e5", "b", "void", "1.00")]))
    bank.reconcile(core, export, key=["ref"], columns={"ref": "id", "principal": "amount"})
    assert bank.file("77.25")["status"] == "broken"
    breaks = bank.listed("/findings?state=open&kind=reconciliation_break")
    assert sorted(each["blocking"] for each in breaks) == [False, True]


def test_ignoring_a_column_leaves_unproven_only_a_line_that_depends_on_it(bank, export):
    core = announce(bank, original(bank))
    bank.reconcile(export, core, columns=RENAMED, ignore=["kind"])
    line = bank.file("77.25")
    assert (line["status"], "leaves out “kind”" in line["reason"]) == ("recorded", True)
    bank.reconcile(export, core, columns=RENAMED, ignore=["account"])
    assert line["status"] == "proven"


def test_the_export_itself_and_an_unrelated_snapshot_are_not_the_original(bank, export):
    announce(bank, dataset("core", namespace="retired", snapshot=export, tags={"system_of_record": True}))
    assert bank.reconcile(export, export)["state"] == "matched"
    assert bank.reconcile(export, announce(bank, original(bank, name="other")), columns=RENAMED)["state"] == "matched"
    table = export_in_trace()
    assert (table.hop, "without a snapshot of “core”" in table.completeness) == (None, True)


def test_the_original_has_to_be_one_declared_system_of_record(bank, export):
    bank.reconcile(export, announce(bank, original(bank, system_of_record=None)), columns=RENAMED)
    assert "declared system of record" in export_in_trace().completeness
    announce(bank, original(bank))
    assert export_in_trace().hop.reads
    announce(bank, original(bank, namespace="lending"))
    assert "Several datasets" in export_in_trace().completeness
