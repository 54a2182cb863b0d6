import pytest
from bs4 import BeautifulSoup

from lineage_app.graph.models import Dataset, Run
from lineage_app.graph.tags import metadata_of
from lineage_app.journal.models import Entry
from lineage_app.snapshots.models import Snapshot
from reviews.workbooks.previews import is_scaled
from tests.support.bank import NET_ROWS, PERIOD, SOME_ENTRIES, settle
from tests.support.events import dataset, event
from tests.support.forms import Tab, form_in
from tests.workbooks.books import NAME, NET_CELL, file_net, net_workbook, pasted, upload
from tieout_engine.workbooks.shapes import SheetPreview

PAGE, NEXT_PERIOD = "/workbooks/upload", "2026-12-31"
MORE_ENTRIES = [*SOME_ENTRIES, ("e5", "c", "credit", "1000")]


@pytest.fixture
def entries(bank):
    return recorded(bank)


def recorded(bank, rows=SOME_ENTRIES, name="entries"):
    """A source, with a run that has named its snapshot."""
    source = bank.source(name, rows=rows)
    bank.send(*bank.events(dataset(f"{name}_copy"), source))
    return source


def preview(bank, content, *, file_name="Net 2026Q3.xlsx", period=PERIOD, form=None, **typed):
    form = form or Tab(bank.people.preparer.user).form(PAGE)
    sent = {"file": (file_name, content), "entity": "bank", "period": period, **typed}
    return form_in(form.post(sent), form.tab, PAGE), sent["file"]


def chosen(form):
    return {name: values[0].partition(" ")[2] for name, values in form.values.items() if name.startswith("sheet-")}


def test_an_upload_is_the_preparers_run_and_proves_a_line_to_its_rows(bank, entries):
    before = metadata_of(Dataset.objects.get(name="entries").pk)
    reply = upload(bank, entries)
    run = Run.objects.get(run_id=reply["run_id"])
    assert (reply["job"], reply["dataset"]) == (NAME, NAME)
    assert run.parameters == {"reporting_date": PERIOD, "entity": "bank", "sheet:Pasted": "entries"}
    assert {each.entry.actor.username for each in run.intakes.all()} == {"preparer"}
    assert metadata_of(Dataset.objects.get(name="entries").pk) == before
    line = file_net(bank)
    assert (line["status"], line.rows) == ("proven", NET_ROWS)
    page = BeautifulSoup(bank.people.engineer.page(f"/workbooks/uploads/{reply['id']}"), "html.parser")
    assert [cell.text for cell in page.select("#outputs td")] == ["credits", "None yet", NET_CELL, "Net: L1"]


@pytest.mark.slow
def test_a_named_cell_of_text_is_not_offered_as_a_line(bank, entries):
    upload(bank, entries, net_workbook(names={"title": "$A$1"}))
    page = bank.people.preparer.page("/new-report", dataset=Dataset.objects.get(name="Net").pk)
    columns = BeautifulSoup(page, "html.parser").select("input[name$=-column][value]")
    assert [each["value"] for each in columns] == ["credits", NET_CELL]
    assert file_net(bank)["status"] == "proven"


@pytest.mark.parametrize(
    ("title", "formula", "expected"),
    [
        ("Dollar amounts in thousands", "=ROUND(C5/Cover!B5,0)", True),
        ("Loans", "=ROUND(C5/1000,0)", True),
        ("Loans", "=C5*0.001", True),
        ("Thousand Oaks", "=C5/10000", False),
    ],
)
def test_a_sheet_in_thousands_is_noticed(title, formula, expected):
    assert is_scaled(SheetPreview("Form", 1, 2, 0, [], [[title, "1000"]], {"B1": formula})) is expected


@pytest.mark.slow
def test_the_page_suggests_a_source_and_next_quarter_offers_the_same_choices(bank, entries):
    form, _ = preview(bank, net_workbook(cells={"A1": "In thousands"}))
    assert form.tag.text.count("amounts in thousands") == 1
    form, file = preview(bank, net_workbook())
    assert not Snapshot.objects.filter(is_workbook=True).exists()
    assert (chosen(form), form.values["name"]) == ({"sheet-0": "", "sheet-1": entries.snapshot}, ["Net"])
    assert [box["value"] for box in form.tag.select("[name=picked]")] == ["Form!B3", NET_CELL]
    assert "Reading its formulas" in form.send(file=file, picked=NET_CELL, confirm="1").text
    settle()

    form, _ = preview(bank, net_workbook(), period=NEXT_PERIOD)
    assert chosen(form)["sheet-1"] == ""
    assert "entries, which has no snapshot for this period" in form.tag.text

    bank.parameters["reporting_date"] = NEXT_PERIOD
    later = recorded(bank, MORE_ENTRIES)
    recorded(bank, SOME_ENTRIES[:2], name="pasted")  # which its name alone would suggest
    content = net_workbook(MORE_ENTRIES)
    form, file = preview(bank, content, file_name="Copy.xlsx")
    assert (form.values["name"], form.values["picked"]) == (["Net"], [NET_CELL])
    assert chosen(form)["sheet-1"] == entries.snapshot
    form, file = preview(bank, content, file_name="Copy.xlsx", period=NEXT_PERIOD, form=form, confirm="1")
    assert "the period changed" in form.tag.text
    assert chosen(form)["sheet-1"] == later.snapshot
    assert form.post({"file": file, "confirm": "1"}).status_code == 302
    settle()
    first, second = Run.objects.filter(job__namespace="workbooks").order_by("first_event_at")
    assert first.version == second.version
    assert second.inputs.get().snapshot == later.snapshot
    assert NEXT_PERIOD in bank.people.auditor.page("/workbooks")


@pytest.mark.slow
def test_a_dataset_that_is_like_no_sheet_is_found_by_its_name(bank, entries):
    rates = bank.source("fx_rates", "currency VARCHAR, rate DOUBLE", [("EUR", 1.1)], amount=None)
    bank.send(*bank.events(dataset("converted"), rates))
    form, _ = preview(bank, content := net_workbook())
    assert rates.snapshot not in str(form.tag)
    form, _ = preview(bank, content, form=form, find="FX_")
    assert rates.snapshot in str(form.tag.select_one("[name=sheet-1]"))
    assert chosen(form)["sheet-1"] == entries.snapshot


@pytest.mark.slow
def test_bad_choices_and_bad_files_are_refused_and_nothing_is_kept(bank, entries, subtests):
    other, unrecorded = recorded(bank, MORE_ENTRIES, name="others"), bank.source(rows=SOME_ENTRIES[:1])
    cases = {
        "needs a stored snapshot": {"sheets": [pasted(entries) | {"snapshot": other.snapshot}]},
        "is not one": {"sheets": [pasted(unrecorded)]},
        "at least one sheet": {"sheets": []},
        "has no sheet “Loans”": {"sheets": [pasted(entries, "Loans")]},
        "Only one sheet can hold": {"sheets": [pasted(entries), pasted(entries, "Form")]},
        "as one cell with its sheet": {"cells": ["Form!B2:B4"]},
        "is empty": {"cells": ["Form!Z99"]},
        "damaged": {"content": net_workbook()[:900]},
    }
    for message, changes in cases.items():
        with subtests.test(message):
            assert message in upload(bank, entries, expect=400, **changes)["detail"]
    assert not Entry.objects.filter(actor=bank.people.preparer.user).exists()
    form, _ = preview(bank, b"id,amount\n")
    assert "not an XLSX file" in form.tag.select_one("#id_file ~ .errorlist").text


@pytest.mark.parametrize("taken", ["job", "written", "read", "joined"])
def test_an_upload_cannot_take_the_name_of_a_pipelines_job_or_dataset(bank, entries, taken):
    run = event("COMPLETE", "other", "run-1", bank.clock, inputs=[NAME] * (taken == "read"))
    if taken == "job":
        run["job"] |= NAME
    elif taken == "written":
        run["outputs"] = [NAME]
    elif taken == "joined":
        upload(bank, entries)
        other = {"namespace": "warehouse", "name": "entries_copy"}
        bank.people.preparer.api("POST", "/mends/join", {"dataset": NAME, "other": other, "reason": "The same."})
    bank.send(run)
    assert "another job or dataset" in upload(bank, entries, expect=409)["detail"]


@pytest.mark.slow
def test_a_manual_hop_leads_to_the_upload_and_vouches_for_no_snapshot(bank, entries):
    preparer, unrecorded = bank.people.preparer, bank.source(rows=SOME_ENTRIES[:1])
    read = {"namespace": "warehouse", "name": "entries", "snapshot": unrecorded.snapshot}
    hop = {"name": "Net", "inputs": [read], "done_at": "2026-10-01T09:00Z", "reason": "By hand."}
    assert "POST /workbooks" in preparer.api("POST", "/mends/manual-hop", hop | {"dataset": NAME}, expect=400).text
    assert f'href="{PAGE}"' in preparer.page(f"/datasets/{Dataset.objects.get(name='entries_copy').pk}/manual-hop")
    hop |= {"dataset": {"namespace": "warehouse", "name": "entries_copy"}}
    hop |= {"attachments": [{"name": "Net.XLSX", "content": "UEs="}]}
    proposal = preparer.api("POST", "/mends/manual-hop", hop).json()["id"]
    assert "a preparer uploads it" in preparer.get(f"/proposals/{proposal}")["details"][-1]
    settle()
    assert "needs a stored snapshot" in upload(bank, unrecorded, expect=400)["detail"]
