import html
import re

from lineage_app.graph.models import Column
from tests.pages.test_pages import exported
from tests.support.events import dataset, event

NOON = "2026-10-01T12:00:00Z"


def link(page, text):
    return html.unescape(re.search(rf'href="([^"]*)">{text}</a>', page)[1])


def test_a_long_history_is_counted_as_far_as_it_is_read_and_exported_whole(bank, people):
    bank.send(*(event("COMPLETE", "job", f"run-{number:03}", NOON) for number in range(420)))
    first, late = (people.auditor.page("/runs", **{"runs-page": number}) for number in (1, 5))
    assert ("1–50 of 250 or more" in first, ">Last<" in first) == (True, False)
    assert ("201–250 of 420<" in late, ">Last<" in late) == (True, True)
    for odd in ("99", "9" * 30, "-1", "x"):
        assert ("401–420 of 420" in people.auditor.page("/runs", **{"runs-page": odd})) == (odd == "99")
    assert len(exported(people.auditor, "/runs", "runs")) == 420


def test_search_finds_an_old_run_by_its_whole_id_and_says_how_far_it_read(bank, people, monkeypatch):
    monkeypatch.setattr("reviews.pages.search.RUNS_SEARCHED", 2)
    for number in range(3):
        assert "Look in all runs" not in people.auditor.page("/search", q="run")
        bank.send(event("COMPLETE", "job", f"run-{number}", NOON))
    page = people.auditor.page("/search", q="run-")
    assert re.findall(r">(run-\d)<", page) == ["run-2", "run-1"]
    assert ">run-0<" in people.auditor.browser.get(link(page, "Look in all runs")).text
    assert ">run-0<" in people.auditor.page("/search", q="run-0")


def test_a_wide_trace_is_folded_into_its_datasets(bank, people):
    origins = [{"namespace": "warehouse", "name": f"t{n % 3}", "field": f"c{n}"} for n in range(301)]
    total = dataset("report") | {"facets": {"columnLineage": {"fields": {"total": {"inputFields": origins}}}}}
    bank.send(event("COMPLETE", "job", "run", NOON, outputs=[total]))
    path = Column.objects.get(name="total").get_absolute_url()
    page = people.auditor.page(path)
    assert "301 columns in 3 datasets" in page
    assert [row[2:4] for row in exported(people.auditor, path, "folds")] == [
        ["t0", "101"],
        ["t1", "100"],
        ["t2", "100"],
    ]
    one, every = (people.auditor.browser.get(path + link(page, text)).text for text in ("t1", "list them all"))
    assert ("of 100<" in one, ">t0<" in one, "of 301<" in every) == (True, False, True)
