import pytest
from rest_framework.exceptions import ValidationError
from rest_framework.serializers import Serializer

from reviews.filings.definition_serializers import LineSerializer
from reviews.filings.definitions import MAX_LINES
from reviews.filings.models import Filing, Freeze, Report
from reviews.proposals.models import Proposal
from tests.support.forms import Tab

CELL = {"dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
PLACE = {"schedule": "RC-R", "number": "11", "form_column": "A", "column_title": 'Totals, "all"'}
UNUSUAL = [
    {"code": "R", "title": "Two\nlines", **CELL, **PLACE, "kind": "ratio", "decimals": 0, "unit": "%", "total": True},
    {"code": "T", "title": "Name", "kind": "text", "schedule": "CI", "also_at": [PLACE, {"schedule": "RC"}]},
]


def lines(count, **changes):
    placed = ({"code": f"L{n}", "title": f"Item {n}", "schedule": f"S{n % 2}"} for n in range(count))
    return [line | CELL | {"where": {"code": line["code"]}} | changes for line in placed]


def define(people, lines, expect=None, **more):
    return people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": lines, **more}, expect=expect).json()


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_the_export_makes_the_same_report_with_every_field(people, kind):
    defined = define(people, UNUSUAL, schedules=[{"code": "RC-R", "title": "Capital"}], currency="EUR")
    export = people.preparer.browser.get(f"/reports/form?lines-export={kind}").getvalue()
    assert people.preparer.api("PUT", "/reports/form/lines-file", export).json() == defined
    copy = people.preparer.api("PUT", "/reports/copy/lines-file?title=Form&currency=EUR", export).json()
    assert copy == defined | {"slug": "copy"}


def test_the_editor_changes_one_page_of_a_schedule_and_loses_nothing_else(people):
    before = define(people, [*UNUSUAL, *lines(60)])["lines"]
    Tab(people.preparer.user).form("/reports/form/edit").send(currency="EUR", schedules="S1 = Odd")
    report = people.preparer.get("/reports/form")
    assert (report["lines"], report["currency"], report["schedules"][0]["title"]) == (before, "EUR", "Odd")
    changes = {"form-0-kind": "ratio", "form-0-decimals": "4", "form-1-DELETE": "on", "form-2-code": "M"}
    Tab(people.preparer.user).form("/reports/form/edit?schedule=S1&page=2").send(**changes)
    after = {line["code"]: line for line in people.preparer.get("/reports/form")["lines"]}
    assert {line["code"] for line in before if after.get(line["code"]) != line} == {"L51", "L53", "L55"}
    assert (after["L51"]["decimals"], after["M"]["where"]) == (4, {"code": "L55"})
    assert list(after)[-8:] == ["L51", "L52", "L54", "M", "L56", "L57", "L58", "L59"]


def test_a_proposal_groups_many_changes_and_the_report_s_page_lists_each(people):
    define(people, lines(300))
    filed = {"entity": "bank", "period": "2026-09-30", "rounding": "1", "values": {"L0": "1"}}
    people.preparer.api("POST", "/reports/form/filings", filed)
    Freeze.objects.create(filing=Filing.objects.get(), digest="0")
    define(people, lines(299, column="net"), reason="Netted", expect=202)
    moved, removed, _ = Proposal.objects.get().details
    assert moved.startswith("Each of 299 lines moves from value of report in warehouse where code is its code to net")
    assert (moved.endswith("L9 and 289 more."), removed) == (True, "The line L299 is removed.")
    assert "Column: “value” to “net”" in people.auditor.page("/reports/form", **{"proposed-filter": "L298"})


def test_a_definition_can_pass_the_usual_size_of_a_request_but_not_the_limit_of_lines(people):
    define(people, lines(2500, title="x" * 2000), expect=201)
    assert "50000" in define(people, [{}] * (MAX_LINES + 1), expect=400)["detail"]
    assert define(people, [*lines(3), *[{}] * 5000], expect=400)["errors"][0]["field"] == "lines[3].code"
    assert len(Report.objects.get().lines) == 2500


@pytest.mark.parametrize(
    "change",
    [
        *({name: value} for name in ("code", "title", "column", "unit") for value in ("", " a", "a\0", "a" * 2001, 1)),
        *({"dataset": value} for value in (None, {}, "", [], ["a", "b"], {"namespace": "", "name": "a"})),
        *({"where": value} for value in (None, [], {"a": 1}, {"a": None}, {"a": "\0"})),
        *({"decimals": value} for value in (-1, 13, "2", True)),
        {"kind": "big"},
        {"total": "yes"},
    ],
    ids=lambda change: repr(change)[:30],
)
def test_a_line_is_checked_as_its_fields_would_check_it(change):
    def outcome(check):
        try:
            return check(LineSerializer(), lines(1)[0] | change)
        except ValidationError as error:
            return error.detail

    assert outcome(LineSerializer.run_validation) == outcome(Serializer.run_validation)
