import pytest
from bs4 import BeautifulSoup
from django.utils import timezone

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.models import User
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset
from lineage_app.snapshots.models import Snapshot
from reviews.examination.models import Study
from reviews.filings.models import LineProof
from reviews.workbooks import lines
from tests.support.bank import SOME_ENTRIES, settle
from tests.support.events import dataset
from tests.workbooks.books import NAME, NET_CELL, file_net, net_workbook, upload
from tieout_engine.tags import TagKey

pytestmark = pytest.mark.slow


def filed(bank, content=None, value="77.25", **tags):
    bank.send(*bank.events(dataset("copy"), source := bank.source(**tags)))
    upload(bank, source, content)
    return file_net(bank, value)


def grid(person, line, **query):
    """The section of cells, once a worker has read them, and the text of each cell by its address."""
    person.page(line.path, **query)
    settle()
    section = BeautifulSoup(person.page(line.path, **query), "html.parser").select_one("#cells")
    return section, {cell["data-address"]: " ".join(cell.text.split()) for cell in section.select(".sheet-cell")}


def test_the_grid_has_the_cells_behind_the_line_and_their_values_for_those_who_see_rows(bank, monkeypatch):
    line = filed(bank, net_workbook(cells={"B9": ("=B4*2", 154.5), "A3": "<b>Debits</b>"}))
    assert "Reading the workbook" in bank.people.auditor.page(line.path)
    section, cells = grid(bank.people.auditor, line)
    assert cells[NET_CELL] == f"77.25 =B2-B3 Output {NET_CELL}"
    assert cells["Form!B3"].startswith("30.25 =SUMIFS(")
    assert cells["Form!A3"] == "<b>Debits</b>"
    assert cells["Pasted!D3:D6"].startswith("D3:D6 amount Rows in this line")
    assert "Form!B9" not in cells
    assert "e1" in bank.people.auditor.browser.get(section.select_one(".sheet-cell a")["href"]).text

    section, cells = grid(bank.people.engineer, line)
    assert cells[NET_CELL] == f"=B2-B3 Output {NET_CELL}"
    assert "30.25" not in section.text
    assert not section.select("a")

    limit_access(bank.people.auditor.user.pk, entities=["bank"], actor=bank.people.admin.user)
    assert grid(bank.people.auditor, line)[1]["Form!B3"].startswith("=SUMIFS(")

    monkeypatch.setattr(lines, "MAX_PLACES", 2)
    section, cells = grid(bank.people.engineer, line)
    assert (len(cells), NET_CELL in cells) == (2, True)
    assert "3 more are left out" in section.text


def test_a_value_that_may_be_personal_is_masked_from_the_moment_of_the_tag(bank):
    rate = {"B5": ("=LEN(Pasted!B3)*8675309", 8675309), "B4": ("=IF(B5>0,B2-B3,0)", 77.25)}
    line = filed(bank, net_workbook(cells=rate))
    assert grid(bank.people.auditor, line)[1]["Form!B5"].startswith("8,675,309 ")
    earlier = Study.objects.get().asked_at
    tag_dataset(Dataset.objects.get(name="entries"), TagKey.PII, "account", actor=bank.people.engineer.user)
    settle()
    _, cells = grid(bank.people.auditor, line)
    assert cells["Form!B5"].startswith("Masked =LEN(")
    assert cells[NET_CELL].startswith("77.25 ")
    assert '"value":"8675309"' not in Study.objects.get(asked_at__gt=earlier).outcome_json


def test_typed_text_needs_a_clearance_where_an_input_has_personal_data(bank):
    of_holder = {"A3": "Holder 9", "C2": "debit", "B3": ("=SUMIFS(Pasted!D3:D6,Pasted!C3:C6,C2)", 30.25)}
    line = filed(bank, net_workbook(cells=of_holder), pii="account")
    section, cells = grid(bank.people.auditor, line)
    assert (cells["Form!C2"], cells["Form!B3"][:5]) == ("Masked", "30.25")
    assert "Holder 9" not in section.text
    User.objects.filter(username="auditor").update(is_cleared=True)
    _, cells = grid(bank.people.auditor, line)
    assert (cells["Form!C2"], cells["Form!A3"]) == ("debit", "Holder 9")


def test_a_fault_is_marked_in_its_cell_and_explained(bank):
    edited = [("e1", "a", "credit", "170.00"), *SOME_ENTRIES[1:]]
    line = filed(bank, net_workbook(edited, cells={"B4": ("=B2-B3+5", 152.25)}), "152.25")
    section, cells = grid(bank.people.auditor, line)
    assert "A pasted row that was edited" in cells["Pasted!D3"]
    assert "Pasted!D3" in section.select_one("#cell-faults").text
    assert "Form!B4" in section.select_one("#cell-faults").text
    assert "170" not in section.text


def test_in_mid_pipeline_it_has_the_outputs_that_are_read_and_links_to_the_rows_of_the_hop_before(bank):
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source(pii="account"))
    upload(bank, staged, net_workbook())
    workbook = NAME | {"facets": {"version": {"datasetVersion": Snapshot.objects.get(is_workbook=True).name}}}
    report = bank.upload(bank.compute("report", "SELECT 107.50 AS value"))
    bank.clock = timezone.now()
    bank.send(*bank.events(report, workbook, sql="SELECT credits AS value FROM Net"))
    line = bank.file("107.50")
    assert line["status"] == "proven", line["reason"]
    [key] = (key for key, table in LineProof.objects.get().trace.tables.items() if table.name == "Net")
    section, cells = grid(bank.people.auditor, line, step=key)
    assert cells["Form!B2"].startswith("107.50 =SUMIFS(")
    assert NET_CELL not in cells
    bank.people.auditor.page(rows := section.select_one(".sheet-cell a")["href"])
    settle()
    assert "Rows of staged in this line" in bank.people.auditor.page(rows)

    limit_access(bank.people.auditor.user.pk, entities=["bank"], actor=bank.people.admin.user)
    assert grid(bank.people.auditor, line, step=key)[1]["Form!B2"].startswith("=SUMIFS(")
