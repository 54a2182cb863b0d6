import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from lineage_app.formats.filed_files.definitions import read_definition
from reviews.filings.models import Filing, Freeze, Report
from tests.filings.filed_files.files import workbook
from tieout_engine.errors import BadInput

HEADER = ["Line", "Caption", "Code", "Namespace", "Dataset", "Column", "Row"]
TABLE = f"{','.join(HEADER)}\n1,Cash,A,warehouse,report,value,code = A\n2,Loans,B,warehouse,report,value,\n"


def put(people, content, query="title=RC", **expected):
    return people.preparer.api("PUT", f"/reports/rc/lines-file?{query}", content.encode(), **expected).json()


def test_a_workbook_and_a_table_with_a_title_read_like_a_clean_one():
    rows = [line.split(",") for line in TABLE.splitlines()]
    saved = [
        TABLE.encode(),
        workbook(RC=[["Lines"], [], *rows]),
        f"Lines\n\n{TABLE}".replace(",", ";").encode("utf-16"),
    ]
    first, *others = ([row.cells for row in read_definition(content).rows] for content in saved)
    assert (first[0]["where"], others) == ("code = A", [first, first])


@pytest.mark.parametrize("heading", ["Row", "Dataset"])
def test_a_missing_column_is_named(heading):
    with pytest.raises(BadInput, match=f"lacks {heading}"):
        read_definition(TABLE.replace(heading, heading[::-1]).encode())


def test_row_and_column_are_the_form_s_in_a_list_without_datasets():
    [row] = read_definition(b"Code,Caption,Row,Column\nA,Cash,0010,0020").rows
    assert (row.cells["number"], row.cells["form_column"]) == ("0010", "0020")


def test_the_export_comes_back_unchanged(people):
    where = {"a;b": " x=1 ", "gone": None, "word": "(blank)", "none": ""}
    lines = [
        {"code": "-A", "title": '=SUM(1), "é"\nmore', "dataset": {"namespace": " w ", "name": "@r"}, "column": " v"},
        {"code": "007", "number": "1.10", "title": "B", "dataset": {"namespace": "w", "name": "r"}, "column": "v"},
    ]
    lines[1]["where"] = where
    defined = people.preparer.api("PUT", "/reports/rc", {"title": "RC", "lines": lines}).json()
    export = people.preparer.page("/reports/rc", **{"lines-export": "csv"})
    assert put(people, export, "", expect=200) == defined
    copy = people.preparer.api("PUT", "/reports/copy/lines-file?title=Copy", export.encode()).json()
    assert (copy["lines"][0]["title"], copy["lines"][1]) == (lines[0]["title"], defined["lines"][1])


def test_bad_lines_are_reported_and_their_lines_stay_as_they_are(people):
    put(people, TABLE, expect=201)
    content = TABLE.replace("code = A", "nonsense").replace("Loans", "Net loans") + "3,Again,B,w,r,v,\n4,Odd,a/b,w,r,v,"
    preview = people.preparer.api("POST", "/reports/rc/lines-file/preview", content.encode()).json()
    assert [bad["line"] for bad in preview["bad_lines"]] == [2, 4, 5]
    assert [(each["line"]["code"], each["kind"]) for each in preview["changes"]] == [("A", "same"), ("B", "changed")]
    assert put(people, content, expect=400)["errors"][0]["field"] == "skip_bad_lines"


def test_removing_a_line_of_a_signed_report_is_proposed(people):
    put(people, TABLE)
    filed = {"entity": "bank", "period": "2026-09-30", "rounding": "1", "values": {"A": "1"}}
    people.preparer.api("POST", "/reports/rc/filings", filed)
    Freeze.objects.create(filing=Filing.objects.get(), digest="0")
    shorter = TABLE.partition("2,Loans")[0]
    put(people, shorter, expect=409)
    assert "id" in put(people, shorter, "reason=Retired", expect=202)
    assert len(Report.objects.get().lines) == 2


def test_the_page_saves_a_new_report_once_it_is_confirmed(people):
    def send(**fields):
        given = {"file": SimpleUploadedFile("rc.csv", TABLE.encode()), "title": "RC", "slug": "rc"}
        return people.preparer.browser.post("/new-report/upload", given | fields)

    digest = send().context["preview"].digest
    assert not Report.objects.exists()
    assert send(confirm=digest).url == "/reports/rc"
    assert "already a report" in send(confirm=digest).text


@pytest.mark.parametrize("rows", [TABLE, ",".join(HEADER) + "\n2,Loans,B,warehouse,report,value,"])
def test_an_unquoted_comma_in_a_caption_is_named_and_removes_nothing(people, rows):
    defined = put(people, rows)
    content = rows.replace("Loans", "Loans, net")
    assert "It has 8 fields, and the header has 7" in put(people, content, expect=400)["detail"]
    assert put(people, content, "skip_bad_lines=true") == defined


def test_a_schedule_on_each_sheet_is_one_report(people):
    _, cash, loans = (line.split(",") for line in TABLE.splitlines())
    content = workbook(Cover=[["Lines"]], RC=[HEADER, cash], RCC=[HEADER, loans, ["9", *cash[1:]]])
    report = people.preparer.api("PUT", "/reports/rc/lines-file?title=RC", content).json()
    assert [(line["code"], line["number"]) for line in report["lines"]] == [("A", "1"), ("B", "2")]
