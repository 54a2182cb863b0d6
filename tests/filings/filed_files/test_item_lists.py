import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from lineage_app.formats.filed_files.kinds import proposed_kind
from reviews.filings.models import Report
from tests.support.closing import Close

ITEMS = """schedule,schedule_title,line,column,code,caption,column_caption
RC,Balance sheet,1,A,a,Cash,
RC,Balance sheet,2,A,b,Loans,
RC,Balance sheet,M1,A,asked,Does the bank have trust powers?,
RCC,Loans,1,A,loans,Farm loans,(Column A) Number of loans
RCC,Loans,1,B,c,Farm loans,(Column B) Amount
RCC,Loans,2,B,b,Total loans,(Column B) Amount
RCC,Loans,10,A,share,Leverage ratio (item 1 divided by 2),
"""
RULE = "title=Form&namespace=warehouse&dataset=balances&value_column=value&code_column=code"


def put(people, content=ITEMS, query=RULE, **expected):
    reply = people.preparer.api("PUT", f"/reports/form/lines-file?{query}", content.encode(), **expected).json()
    return {line["code"]: line for line in reply["lines"]} if "lines" in reply else reply


def preview(people, content=ITEMS, query=RULE):
    return people.preparer.api("POST", f"/reports/form/lines-file/preview?{query}", content.encode()).json()


def test_a_list_is_bound_by_one_rule_and_a_repeated_item_stands_in_both_schedules(people):
    lines = put(people)
    assert (lines["c"]["column"], lines["c"]["where"], lines["c"]["form_column"]) == ("value", {"code": "c"}, "B")
    assert (lines["asked"]["dataset"], lines["loans"]["kind"], lines["share"]["unit"]) == (None, "count", "%")
    assert lines["b"]["also_at"] == [
        {"schedule": "RCC", "number": "2", "form_column": "B", "column_title": "(Column B) Amount"}
    ]
    schedules = [(each.title, each.lines) for each in Report.objects.get().form.schedules]
    assert schedules == [("Balance sheet", ["a", "b", "asked"]), ("Loans", ["loans", "c", "b", "share"])]


def test_a_rule_can_name_each_column_by_its_code_and_a_row_s_own_cell_wins(people):
    items = (
        "Code,Caption,Kind,Namespace,Dataset,Value column\nA,Cash,,,,\nB,Staff,integer,hr,staff,heads\nC,Ok?,Yes/No,,,"
    )
    lines = put(people, items, "title=Form&namespace=warehouse&dataset=wide")
    cells = [(line["kind"], line["dataset"] and line["dataset"]["name"], line["column"]) for line in lines.values()]
    assert cells == [("amount", "wide", "A"), ("count", "staff", "heads"), ("text", None, "")]


@pytest.mark.slow
def test_the_preview_shows_the_proposed_kinds_and_the_rows_that_the_latest_run_lacks(bank, people):
    assert preview(people)["lines_with_a_row"] == 0
    Close(bank).run([("1", "a", "credit", 5), ("2", "b", "credit", 5)])
    found = preview(people, query=f"{RULE}&kinds=loans=amount")
    assert found["proposed_kinds"] == {"asked": "text", "share": "percentage"}
    assert (found["lines_with_a_cell"], found["lines_with_a_row"]) == (5, 2)
    assert set(found["lines_without_a_row"]) == {"loans", "c", "share"}


@pytest.mark.slow
def test_a_list_that_comes_again_keeps_what_it_does_not_state(people):
    lines = put(people, query=f"{RULE}&kinds=a=percentage;asked=count")
    assert (lines["a"]["unit"], lines["asked"]["where"]) == ("%", {"code": "asked"})
    assert put(people, query="") == put(people) == lines


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "query", "refusal"),
    [
        (ITEMS, "title=Form", "dataset: The file does not say where"),
        (ITEMS, RULE.replace("=code", "="), "code_column: Give the columns"),
        (ITEMS, f"{RULE}&kinds=z=text", "kinds: The file has no line “z”"),
        (ITEMS, f"{RULE}&kinds=a=big", "kinds: “big” is not a kind"),
        (ITEMS + "RC,Balance sheet,3,A,a,Again,", RULE, "Line 9: The code “a” is already on line 2"),
        (ITEMS + "RC,Balance sheet,3,A,d,,", RULE, "Line 9: Caption: This field may not be blank"),
        ("Code,Caption,Kind\nA,Cash,\nB,Loans,big", RULE, "Line 3: Kind: “big” is not a kind"),
    ],
    ids=range(7),
)
def test_a_mistake_is_named_and_nothing_is_saved(people, content, query, refusal):
    assert refusal in put(people, content, query, expect=400)["detail"]
    assert not Report.objects.exists()


@pytest.mark.slow
def test_a_long_preview_is_paged_and_a_kind_chosen_on_one_page_lasts(people):
    content = "Code,Caption\n" + "".join(f"L{n},Item {n}\n" for n in range(2001))
    found = preview(people, content, f"{RULE}&page=21")
    assert (found["pages"], found["change_counts"], len(found["changes"])) == (21, {"new": 2001}, 1)

    def send(**fields):
        given = {"title": "Form", "slug": "form", "namespace": "warehouse", "dataset": "wide"}
        file = SimpleUploadedFile("items.csv", content.encode())
        return people.preparer.browser.post("/new-report/upload", {"file": file, **given, **fields})

    page = send(page=2, **{"kind:L5": "count"})
    assert ('name="kind:L100"' in page.text, 'name="kind:L5"' in page.text) == (True, False)
    send(kinds=page.context["form"]["kinds"].value(), confirm=page.context["preview"].digest)
    assert Report.objects.get().lines[5].kind == "count"


@pytest.mark.parametrize(
    ("caption", "kind"),
    [
        ("Total assets for the leverage ratio (item 27 minus item 28)", "amount"),
        ("Interest income, year to date", "amount"),
        ("Deposits as of the report date", "amount"),
        ("Amounts that exceed 25 percent of this item", "amount"),
        ("Capital ratios > Tier 1 capital", "amount"),
        ("Liquidity coverage ratio (%)", "percentage"),
        ("Memoranda > Number of branches", "count"),
        ("Charter number", "text"),
        ("Date of the last audit", "text"),
        ("Method used (for daily, enter 1)", "text"),
    ],
)
def test_a_kind_is_proposed_from_the_caption(caption, kind):
    assert proposed_kind("X1", caption) == kind
