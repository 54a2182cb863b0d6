"""One dataset under several names."""

import pytest

from lineage_app.graph.models import Dataset
from lineage_app.graph.tags import metadata_of
from reviews.proposals.models import Proposal
from tests.support.bank import NET, NET_ROWS, settle
from tests.support.desk import TOTAL
from tests.support.events import dataset, event, upstream

TIME = "2026-10-01T12:00Z"


def copy(namespace, source, target, column):
    origin = {"namespace": namespace, "name": source, "field": column}
    output = dataset(target, namespace=namespace)
    output["facets"]["columnLineage"] = {"fields": {column: {"inputFields": [origin]}}}
    return event("COMPLETE", target, target, TIME, inputs=[dataset(source, namespace=namespace)], outputs=[output])


@pytest.mark.parametrize(
    ("namespace", "reached"),
    [
        ("snowflake://bank", {("mart", "amount"), ("stg", "amount"), ("RAW", "AMOUNT")}),
        ("mysql://db:3306", {("mart", "amount"), ("stg", "amount")}),
    ],
)
def test_case_is_folded_by_platform(bank, people, namespace, reached):
    bank.send(copy(namespace, "RAW", "STG", "AMOUNT"), copy(namespace, "stg", "mart", "amount"))
    assert upstream(people, "mart", "amount", namespace) == reached
    assert people.auditor.get("/runs/STG")["column_edges"][0]["to"]["name"] == "STG"


def test_a_line_and_a_question_can_spell_a_snowflake_table_in_their_own_way(bank, desk, people):
    line = {"code": "L1", "title": "T", "dataset": {"namespace": "snowflake://bank", "name": "Stg"}, "column": "amount"}
    people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": [line]})
    bank.send(copy("snowflake://bank", "RAW", "STG", "AMOUNT"))
    assert upstream(people, "Stg", "Amount", "snowflake://bank") == {("STG", "AMOUNT"), ("RAW", "AMOUNT")}
    assert [finding["run_id"] for finding in desk.open_findings("unapproved_version")] == ["STG"]


@pytest.mark.slow
@pytest.mark.parametrize("names", [("staged", "/lake/part"), ("/lake/part", "staged")])
def test_a_late_symlink_makes_one_dataset_and_a_signed_filing_keeps_its_view(bank, desk, people, names):
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source())
    report = bank.upload(bank.compute("report", NET.format("staged"), staged))
    bank.send(*bank.events(report, staged.mention() | {"name": "/lake/part"}, sql=NET.format("staged")))
    signed, draft = bank.file("77.25"), bank.file("77.25", entity="bank", period="2026-06-30", runs=[bank.last_run])
    desk.waive_all()
    desk.sign(signed)
    bank.send({"dataset": dataset(names[0], also=[names[1]])})
    assert (len(signed.runs), len(draft.runs), draft.rows) == (1, 2, NET_ROWS)
    assert people.auditor.get("/scope?namespace=warehouse&name=entries")["in_scope"]
    assert "Also named" in people.auditor.page(Dataset.objects.get(name="staged").get_absolute_url())


@pytest.mark.slow
def test_a_system_of_record_that_a_job_writes_under_another_name_ends_no_trace(bank):
    bank.sql("report", TOTAL, bank.source())
    line = bank.file("1136.75")
    bank.send(event("COMPLETE", "loader", "r", "2099-01-01T00:00Z", outputs=[dataset("/lake/e", also=["entries"])]))
    assert (line["status"], "no_producer" in bank.findings()) == ("broken", True)


def test_personal_data_is_masked_under_every_name(bank, people):
    bank.sql("report", TOTAL, bank.source())
    line = bank.file("1136.75")
    assert ("entries", "e1") in line.rows
    bank.send({"dataset": dataset("/lake/e", also=["entries"], tags={"pii": "id"})})
    assert b"e1" not in people.auditor.api("GET", f"{line.path}/rows.csv").getvalue()


@pytest.mark.slow
def test_another_name_is_no_way_around_the_gate_or_a_change(bank, desk):
    desk.in_scope()
    desk.baseline()
    bank.send(*bank.events(dataset("/lake/r", also=["report"]), dataset("entries"), sql=TOTAL))
    settle()
    assert not desk.gate("/lake/r", TOTAL)["allowed"]
    bank.people.engineer.api("POST", "/baselines", {"reason": "Adoption."}, expect=409)


def messages(desk, kind):
    return " ".join(finding["message"] for finding in desk.open_findings(kind))


def test_a_symlink_that_points_a_line_at_another_jobs_output_needs_approval(bank, desk):
    desk.in_scope()
    desk.run("rosy")
    bank.send({"dataset": dataset("rosy", tags={"regulatory_scope": True})})
    desk.baseline()
    bank.send({"dataset": dataset("rosy", also=["/lake/rosy"])})
    assert not messages(desk, "unexpected_source")
    bank.send({"dataset": dataset("rosy", also=["report"])})
    assert "rosy (warehouse) is now also named report (warehouse)" in messages(desk, "unexpected_source")
    change = desk.propose("rosy", TOTAL)
    assert "is now also named report" in str(desk.change(change))
    desk.decide(change)
    assert [each["subject"] for each in desk.open_findings("unexpected_source")] == ["make_report"]


@pytest.mark.slow
def test_a_symlink_does_not_borrow_the_approval_of_another_system_of_record(bank, desk, people):
    desk.in_scope()
    bank.send({"dataset": dataset("ledger", tags={"regulatory_scope": True})})
    desk.baseline()
    body = {"dataset": {"namespace": "warehouse", "name": "ledger"}, "reason": "It is the ledger."}
    desk.decide(people.engineer.api("POST", "/mends/system-of-record", body).json()["id"])
    bank.send({"dataset": dataset("entries", also=["ledger"])})
    desk.run()
    assert "entries (warehouse) is now also named ledger" in messages(desk, "unexpected_source")


def test_new_content_in_a_mapping_table_is_a_finding_under_any_name(bank, desk):
    bank.define()
    for name, digit in (("rates", "1"), ("/lake/rates", "2")):
        rates = dataset(name, snapshot="sha256:" + digit * 64, tags={"reference": True}, also=["rates"])
        bank.send(*bank.events(dataset("report"), rates))
    assert len(desk.open_findings("reference_changed")) == 1


def test_a_baseline_shows_and_approves_the_names_that_events_have_joined(bank, desk, people):
    desk.run("/lake/r")
    bank.define()
    bank.send({"dataset": dataset("/lake/r", also=["report"])})
    page = Proposal.objects.get(pk=desk.baseline()).get_absolute_url()
    assert "/lake/r (warehouse) is also named report (warehouse)." in people.auditor.page(page)
    assert not messages(desk, "unexpected_source")


@pytest.mark.slow
def test_naming_another_original_does_not_unmask_an_export(bank):
    bank.sql("report", TOTAL, bank.source(system_of_record=None))
    line = bank.file("1136.75")
    bank.send({"dataset": dataset("core", tags={"pii": "id"})})
    for original in ("core", "elsewhere"):
        bank.send({"dataset": dataset("entries", tags={"export_of": original})})
        assert ("entries", "e1") not in line.rows
    tags = metadata_of(Dataset.objects.get(name="entries").pk).tags
    assert [tag.value for tag in tags if tag.key == "export_of"] == ["elsewhere"]
