"""An amendment's difference is split into its causes, and later periods say that they compare with an amendment."""

import csv
import io
from decimal import Decimal

import pytest

from reviews.examination import prior_logic
from tests.support.bank import settle
from tests.support.quarters import Q1, Q2, TOTALS, WITH_FEES, WITHOUT_FEES, file_quarter, file_report

pytestmark = pytest.mark.one_database


def compared(bank, amendment):
    path = f"/filings/{amendment.filing}/comparison"
    bank.listed(path)
    settle()
    return {row["code"]: row for row in bank.listed(path)}


def causes(bank, amendment):
    found = {}
    for code, row in compared(bank, amendment).items():
        found[code] = {name: Decimal(amount) for name, amount in row["causes"].items() if Decimal(amount)}
        assert sum(found[code].values()) == Decimal(row["difference"])
    return found


def signed(desk, line):
    desk.baseline()
    desk.sign(line)


@pytest.mark.quick
def test_an_error_is_not_hidden_behind_a_change_of_method(bank, desk, people, monkeypatch):
    signed(desk, file_quarter(bank, Q1, 900_000, 408_000))
    amendment = file_quarter(bank, Q1, 90_000, 408_000, sql=WITH_FEES)
    desk.decide(desk.adjust(amendment, "25.00"))
    page = f"/filings/{amendment.filing}/comparison"
    assert "It is being worked out." in people.auditor.page(page)
    ran, run_hop = [], prior_logic.run_hop
    monkeypatch.setattr(prior_logic, "run_hop", lambda *arguments: ran.append(arguments) or run_hop(*arguments))

    assert causes(bank, amendment) == {
        "all": {"source_data": -810_000, "logic": 408_000, "adjustments": 25},
        "credit": {"source_data": -810_000},
        "fee": {"logic": 408_000},
    }
    assert len(ran) == 2, "each hop runs once, for all the lines"
    export = people.auditor.browser.get(f"{page}?lines-export=csv").getvalue().decode("utf-8-sig")
    total = next(csv.DictReader(io.StringIO(export)))
    assert [total[name] for name in ("Data", "Logic", "Adjustments")] == ["-810000.00", "408000.00", "25.00"]


def test_a_mapping_table_and_what_is_unexplained_are_causes_of_their_own(bank, desk):
    sql = "SELECT kind, amount * rate AS amount FROM entries JOIN rates USING (kind)"

    def file(amount, rate, **more):
        rates = bank.source("rates", "kind VARCHAR, rate INT", [("credit", rate)], amount=None, reference=True)
        bank.sql("report", TOTALS, bank.sql("staged", sql, bank.source(rows=[("e1", "a", "credit", amount)]), rates))
        return file_report(bank, bank.parameters["reporting_date"], codes=["all"], **more)

    signed(desk, file(100, 2))
    amendment = file(110, 3, values={"all": "331"})
    assert causes(bank, amendment) == {"all": {"source_data": 20, "mapping_tables": 110, "unexplained": 1}}


def test_nothing_is_put_down_to_data_through_a_hop_that_is_not_proven(bank, desk):
    signed(desk, file_quarter(bank, Q1, 100, 5))
    amendment = file_quarter(bank, Q1, 90, 5, sql=WITHOUT_FEES, really=WITH_FEES)
    assert causes(bank, amendment)["all"] == {"unsplit": -5}
    assert "“make_staged” is not proven" in compared(bank, amendment)["all"]["not_split"]


def test_a_prior_period_says_when_it_is_amended(bank, desk, people):
    signed(desk, file_quarter(bank, Q1, 100, 5))
    later = file_quarter(bank, Q2, 200, 5)
    filing = f"/filings/{later.filing}"
    pages = [
        later.path,
        f"{filing}/lines",
        f"{filing}/lines?lines-export=csv",
        f"{filing}/trend",
        f"{filing}/movements",
    ]

    def saying():
        replies = {path: people.auditor.browser.get(path, follow=True) for path in pages}
        assert {reply.status_code for reply in replies.values()} == {200}
        return [path for path, reply in replies.items() if ", as amended" in reply.getvalue().decode()]

    assert saying() == []
    desk.sign(file_quarter(bank, Q1, 90, 5))
    assert saying() == pages
