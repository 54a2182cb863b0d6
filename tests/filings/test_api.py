import pytest

from reviews.filings.models import Filing, Report

LINE = {"code": "L1", "title": "Deposits", "dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
REPORT = {"title": "Form", "lines": [LINE, LINE | {"code": "L2"}]}
FILING = {"entity": "bank", "period": "2026-09-30", "rounding": "1000", "values": {"L1": "4218000"}}


def test_a_report_is_created_then_replaced_and_its_history_kept(people):
    people.preparer.api("PUT", "/reports/form", REPORT, expect=201)
    people.preparer.api("PUT", "/reports/form", REPORT, expect=200)
    people.preparer.api("PUT", "/reports/form", REPORT | {"title": "Renamed"}, expect=200)
    assert people.auditor.get("/reports/form")["lines"][0].items() >= (LINE | {"number": "", "where": {}}).items()
    assert [(past.title, past.history_user.username) for past in Report.history.all()] == [
        ("Renamed", "preparer"),
        ("Form", "preparer"),
    ]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"title": ""}, "title"),
        ({"title": "a\x00"}, "title"),
        ({"lines": []}, "lines"),
        ({"lines": "L1"}, "lines"),
        ({"lines": [LINE, LINE]}, "lines"),
        ({"lines": [LINE | {"code": "a/b"}]}, "lines"),
        ({"lines": [LINE, {"code": "L2"}]}, "lines[1].title"),
        ({"lines": [LINE | {"dataset": {"name": "report"}}]}, "lines[0].dataset.namespace"),
        ({"lines": [LINE | {"where": {"code": ["a", "b"]}}]}, "lines[0].where"),
    ],
)
def test_a_bad_report_is_refused_by_field(people, changes, field):
    refusal = people.preparer.api("PUT", "/reports/form", REPORT | changes, expect=400).json()
    assert (refusal["errors"][0]["field"], Report.objects.count()) == (field, 0)


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"entity": None}, "entity"),
        ({"period": "Q3"}, "period"),
        ({"rounding": "0"}, "rounding"),
        ({"values": {}}, "values"),
        ({"values": {"L9": "1"}}, "values"),
        *(({"values": {"L1": bad}}, "values.L1") for bad in ("NaN", "1e999999", "4,218", "", True, "9" * 27)),
        ({"runs": ["mistyped"]}, "runs"),
    ],
)
def test_a_bad_filing_is_refused_by_field(people, changes, field):
    people.preparer.api("PUT", "/reports/form", REPORT)
    refusal = people.preparer.api("POST", "/reports/form/filings", FILING | changes, expect=400).json()
    assert (refusal["errors"][0]["field"], Filing.objects.count()) == (field, 0)


def test_a_json_number_keeps_its_cents_and_a_missing_value_stays_blank(people):
    people.preparer.api("PUT", "/reports/form", REPORT)
    body = b'{"entity": "bank", "period": "2026-09-30", "rounding": 0.01, "values": {"L1": 12417893123456789.41}}'
    filing = people.preparer.api("POST", "/reports/form/filings", body).json()["id"]
    assert [line["filed"] for line in people.auditor.get(f"/filings/{filing}")["lines"]] == ["12417893123456789.41"]
    assert "Left blank, which is not zero: L2." in people.auditor.page(f"/filings/{filing}/sign-off")
    assert [each["id"] for each in people.auditor.get("/filings")["results"]] == [filing]


@pytest.mark.parametrize("path", ["/filings/99", f"/filings/{10**30}/lines/L1", "/reports/nothing", "/runs/nothing"])
def test_what_does_not_exist_is_404(people, path):
    assert people.auditor.api("GET", path, expect=404).json()["detail"]
