"""Edits that span entities."""

import re

import pytest

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.formats.formulas.equations import equations_in
from lineage_app.formats.formulas.syntax import BadFormula, parse
from tests.evidence.packs import Downloaded
from tests.support.bank import PERIOD, Line, settle

CONSOLIDATES = "If(Context.IsParent, cc:assets = SumOfSubsidiaries(ExistingOf(cc:assets, 0)) - cc:due, TRUE)"
AGREES = 'If(Context.Entity = "north" Or Context.Entity = "south", cc:due@north = cc:due@south, TRUE)'
CELL = {"dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
LINES = [{"code": code, "title": code, **CELL} for code in ("assets", "due")]
LINES.append({"code": "accounts", "title": "Accounts", "kind": "count", **CELL})


class Report:
    def __init__(self, group):
        self.people = group.people

    def define(self, slug="form", expect=None, currency="USD", **formulas):
        edits = [{"id": name, "kind": "validity", "formula": formula} for name, formula in formulas.items()]
        body = {"title": "Form", "lines": LINES, "edits": edits, "currency": currency}
        return self.people.preparer.api("PUT", f"/reports/{slug}", body, expect=expect).json()

    def file(self, entity, rounding="1", slug="form", period=PERIOD, **values):
        body = {"entity": entity, "period": period, "rounding": rounding, "values": values}
        filing = self.people.preparer.api("POST", f"/reports/{slug}/filings", body, expect=201).json()["id"]
        settle()
        return filing

    def edit(self, filing, name):
        return next(
            each for each in self.people.auditor.get(f"/filings/{filing}/edits")["results"] if each["id"] == name
        )

    def state(self, filing, name):
        return self.edit(filing, name)["state"]


@pytest.fixture
def report(group):
    group.of(north="bank", south="bank", leaf="north")
    return Report(group)


def test_an_item_names_its_entity_after_its_period():
    items = parse('cc:A@north - y9c:"B-1"[-P1Q]@"a]@""b" - cc:C').items
    assert [(each.code, each.entity) for each in items] == [("A", "north"), ("B-1", 'a]@"b'), ("C", "")]
    for formula in ("cc:A@", 'cc:A@""', "SumOfSubsidiaries(1 + SumOfSubsidiaries(cc:A))", "SumOfSubsidiaries()"):
        with pytest.raises(BadFormula):
            parse(formula)


@pytest.mark.parametrize("formula", ["cc:T = cc:A + cc:B@north", "cc:T = SumOfSubsidiaries(cc:A) + cc:B"])
def test_an_equation_between_entities_makes_no_line_a_total_of_others(formula):
    assert list(equations_in(parse(formula).root)) == []


@pytest.mark.one_database
@pytest.mark.quick
def test_intercompany_balances_that_differ_fail_on_both_filings(desk, people, report):
    assert "there is no entity “west”" in report.define(expect=400, agrees="cc:due = cc:due@west")["detail"]
    report.define(agrees=AGREES)
    north, parent = report.file("north", due="500000"), report.file("bank", due="1")
    assert report.edit(north, "agrees")["reason"] == f"There is no filing by “south” for {PERIOD}."
    south = report.file("south", due="480000")
    assert [report.state(each, "agrees") for each in (north, south, parent)] == ["failed", "failed", "passed"]
    assert len(desk.open_findings("edit_failed")) == 2
    assert report.edit(south, "agrees")["filled_in"].endswith("500000 = 480000, TRUE)")
    assert "cc:due@north = cc:due@south" in report.edit(parent, "agrees")["filled_in"]
    page = people.auditor.page(f"/filings/{north}/edits", edit="agrees")
    assert f'<a href="/filings/{south}/lines/due" title="cc:due@south">480,000</a>' in page

    people.preparer.api("POST", f"/filings/{south}/values", {"values": {"due": "500000"}})
    settle()
    assert (report.state(north, "agrees"), desk.open_findings("edit_failed")) == ("passed", [])


@pytest.mark.one_database
def test_the_subsidiaries_of_the_period_less_the_eliminations_equal_the_parent(desk, group, people, report):
    report.define(sums=CONSOLIDATES, always="SumOfSubsidiaries(cc:assets) >= 0")
    parent, leaf = report.file("bank", assets="110", due="20"), report.file("leaf", assets="40")
    north = report.file("north", assets="100", due="-60")
    report.file("south", assets="30", period="2026-06-30")
    assert report.edit(parent, "sums")["reason"] == f"There is no filing by “south” for {PERIOD}."
    assert report.edit(leaf, "always")["reason"] == f"The entity has no subsidiaries on {PERIOD}."
    south = report.file("south", assets="30")
    assert [report.state(each, "sums") for each in (parent, north, leaf)] == ["passed"] * 3
    assert "110 = SumOfSubsidiaries(ExistingOf({100, 30}, 0)) - 20" in report.edit(parent, "sums")["filled_in"]
    assert f'href="/filings/{south}/lines/assets"' in people.auditor.page(f"/filings/{parent}/edits")

    left = group.set_parent("south", None, PERIOD)
    assert (report.state(parent, "sums"), len(desk.open_findings("edit_failed"))) == ("failed", 1)
    desk.decide(left, "revoke")
    assert (report.state(parent, "sums"), desk.open_findings("edit_failed")) == ("passed", [])
    people.preparer.api("POST", f"/filings/{south}/discard", {"reason": "Wrong."})
    settle()
    assert report.state(parent, "sums") == "not_run"


@pytest.mark.one_database
def test_a_signed_filing_keeps_the_subsidiaries_that_it_was_signed_with(bank, desk, group, report):
    report.define(sums=CONSOLIDATES)
    report.file("north", assets="100", due="0"), report.file("south", assets="30")
    report.file("leaf", assets="100")
    parent = report.file("bank", assets="130", due="0")
    desk.waive_all()
    desk.sign(Line(bank, parent))
    group.set_parent("south", "north", PERIOD)
    edit = report.edit(parent, "sums")
    assert (edit["state"], edit["as_signed"]["state"]) == ("failed", "passed")
    assert "{100}" in edit["filled_in"]
    assert "{100, 30}" in edit["as_signed"]["filled_in"]


@pytest.mark.one_database
def test_an_equation_allows_for_what_each_entitys_rounding_explains_and_no_more(report):
    counts, exactly = "cc:accounts = cc:accounts@north", "Abs(cc:due - cc:due@north) <= 0"
    report.define(agrees="-2 * cc:due = -cc:due@north * 2", sums=CONSOLIDATES, counts=counts, exactly=exactly)
    report.file("north", "1000", assets="2000", due="500000", accounts="7")
    for rounding, due, state in [("1", "500400", "passed"), ("1", "500501", "failed"), ("1000", "501000", "failed")]:
        south = report.file("south", rounding, assets="2000", due=due, accounts="8")
        assert [report.state(south, name) for name in ("agrees", "counts", "exactly")] == [state, "failed", "failed"]
    for assets, state in [("3000", "passed"), ("2000", "failed")]:
        assert report.state(report.file("bank", "1000", assets=assets, due="0"), "sums") == state


@pytest.mark.one_database
def test_a_value_that_was_not_rounded_as_its_filing_says_has_no_allowance(report):
    report.define(agrees=AGREES)
    north = report.file("north", due="500000")
    report.file("south", "1000000", due="480000")
    assert report.state(north, "agrees") == "failed"


@pytest.mark.one_database
def test_an_amount_in_another_currency_is_not_compared(report):
    report.define("euros", currency="EUR")
    report.define(amounts="cc:due = euros:due@south", counts="cc:accounts = euros:accounts@south")
    north = report.file("north", due="5", accounts="7")
    report.file("south", slug="euros", due="5", accounts="7")
    assert "is in EUR, and this filing in USD" in report.edit(north, "amounts")["reason"]
    assert (report.state(north, "amounts"), report.state(north, "counts")) == ("not_run", "passed")


@pytest.mark.one_database
def test_a_limited_auditor_sees_no_value_of_another_entity(desk, people, report, tmp_path):
    report.define(sums=CONSOLIDATES, agrees="cc:due = cc:due@north")
    report.file("north", assets="771771", due="772772"), report.file("south", assets="773773")
    parent = report.file("bank", assets="5", due="6")

    def all_that_is_shown():
        base, auditor = f"/filings/{parent}", people.auditor
        pages = [auditor.page(base + each) for each in ("", "/edits", "/lines/assets", "/sign-off", "/binder")]
        pages += [auditor.page(f"{base}/edits", **query) for query in ({"edit": "sums"}, {"edits-export": "csv"})]
        pages += [auditor.api("GET", each).text for each in (f"{base}/edits", "/findings")]
        return "".join([*pages, *map(bytes.decode, Downloaded(auditor, base, tmp_path).members.values())])

    hidden = re.compile(r"\b77[123],?77[123]\b|\bsouth\b")
    assert {"771,771", "772772", "773,773", "south"} <= set(hidden.findall(all_that_is_shown()))
    limit_access(people.auditor.user.pk, entities=["bank"], actor=people.admin.user)
    assert hidden.findall(all_that_is_shown()) == []
    assert report.state(parent, "sums") == "failed"
