"""The results of tests in the binder, the pack, the pages and the API."""

from lineage_app.graph.models import Dataset, Run
from tests.evidence.packs import FILING
from tests.support.assertions import checking, result, with_results
from tests.support.desk import TOTAL


def test_results_are_shown_with_their_data_and_the_verifier_holds_them_to_their_events(bank, people, pack_of):
    source = bank.source()
    report = bank.upload(bank.compute("report", TOTAL, source))
    read = with_results(source.mention(), result("<b>signs</b>"))
    bank.send(*bank.events(report, read, sql=TOTAL, run_id="made"))
    bank.send(*checking(bank, report.mention(), result("in_range", True), result("fresh", severity="warn")))
    line = bank.file("1136.75")
    expected = [("entries", "failed"), ("report", "warned"), ("report", "passed")]
    for tests in (line["tests"], people.auditor.get("/runs/made")["tests"]):
        assert [(each["dataset"]["name"], each["outcome"]) for each in tests] == expected

    page, binder = (people.auditor.page(path) for path in (line.path, f"/filings/{line.filing}/binder"))
    assert "A test has not passed" in page
    assert "1 warned, 1 passed" in page
    assert "&lt;b&gt;signs" in binder
    assert "in_range" not in binder
    assert "in_range" in people.auditor.page(Run.objects.get(run_id="made").get_absolute_url())
    assert "in_range" in people.auditor.page(Dataset.objects.get(name="report").get_absolute_url())

    pack = pack_of(line)
    assert "in_range" in pack.workpaper
    assert "Tests of its data: 1 failed, 1 warned, 1 passed." in pack.verify()
    failed, *others = pack.filing["tests"]
    for change, refusal in (
        ({("tests", 0, "outcome"): "passed"}, "No event says that the test <b>signs</b> of entries passed."),
        ({("tests",): others}, "It leaves out that the test <b>signs</b> of entries failed."),
        ({("tests", 2, "table"): failed["table"]}, "The test in_range was of another snapshot of entries."),
    ):
        assert refusal in pack.verify(content=pack.forged(pack.editing(FILING, change)), expect=1)
