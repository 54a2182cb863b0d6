from decimal import Decimal

import pytest

from reviews.filings.models import TracedFile
from tests.examination.looking import amounts
from tests.support.bank import SOME_ENTRIES
from tests.support.closing import Close

pytestmark = pytest.mark.one_database

JUNE, SEPTEMBER = "2026-06-30", "2026-09-30"
# e1 is as it was, e2 is corrected, e3 is gone, and e5 and e6 are new.
LATER = [
    ("e5", "a", "credit", "40.00"),
    ("e6", "b", "void", "11.00"),
    ("e2", "a", "debit", "31.25"),
    *(row for row in SOME_ENTRIES if row[0] in ("e1", "e4")),
]
POSTED = "SELECT id, amount FROM entries WHERE kind <> 'void'"


@pytest.fixture
def quarter(bank):
    def file(period, rows, sql, value, *, tags=None, rounding="0.01", **options):
        bank.parameters["reporting_date"] = period
        staged = bank.sql("staged", sql, bank.source(rows=rows, **tags or {}), **options)
        bank.sql("report", "SELECT sum(amount) AS value FROM staged", staged)
        return bank.file(value, period=period, rounding=rounding)

    return file


def bars(movement):
    assert sum(Decimal(bar["amount"]) for bar in movement["bars"]) == Decimal(movement["amount"])
    return {(bar["list"] or bar["cause"]).removeprefix("moved-"): bar["amount"] for bar in movement["bars"]}


def test_under_the_same_logic_it_is_all_data_and_the_bridge(quarter, people, ask):
    first = quarter(JUNE, SOME_ENTRIES, POSTED, "138", rounding="1")
    assert ask(f"{first.path}/movement")["prior"] is None
    line = quarter(SEPTEMBER, LATER, POSTED, "173", rounding="1")
    movement = ask(f"{line.path}/movement")
    assert bars(movement) == {
        "data-new": "40.00",
        "data-gone": "-7.50",
        "data-changed": "1.00",
        "filing": "-0.50",
        "unexplained": "2.00",
    }
    assert (movement["not_split"], movement["logic_changes"]) == ("", [])
    [changed] = ask(f"{line.path}/lists/moved-data-changed")["results"]
    assert (changed["key"], changed["before"], changed["after"]) == ("e2", "30.25", "31.25")
    [gone] = ask(f"{line.path}/lists/moved-data-gone")["results"]
    assert "Transaction e3" in people.auditor.page(
        f"{line.path}/lists/moved-data-gone/{gone['table']}/{gone['number']}"
    )


@pytest.mark.quick
def test_changed_logic_is_measured_by_running_the_prior_logic_on_this_periods_data(quarter, people, ask):
    # Were June's date left in the SQL, it would drop e5 and blame the logic.
    quarter(JUNE, SOME_ENTRIES, f"{POSTED} AND (id < 'e5' OR DATE '{JUNE}' > DATE '2026-07-01')", "137.75")
    line = quarter(SEPTEMBER, LATER, "SELECT id, amount FROM entries WHERE kind <> 'debit'", "1150")
    movement = ask(f"{line.path}/movement")
    assert bars(movement) == {
        "data-new": "40.00",
        "data-gone": "-7.50",
        "data-changed": "1.00",
        "logic-new": "1010.00",
        "logic-gone": "-31.25",
    }
    assert [change["dataset"] for change in movement["logic_changes"]] == ["staged"]
    assert amounts(ask(f"{line.path}/lists/moved-logic-new")) == {"e6": "11.00", "e4": "999.00"}
    assert '<dd id="by-logic">$978.75' in people.auditor.page(f"{line.path}/movement")


def test_every_file_of_a_movement_belongs_to_both_filings(quarter, ask, settings):
    def derived():
        return {path.stem for path in settings.TIEOUT_HOME.glob("derived/*/*")}

    prior = quarter(JUNE, SOME_ENTRIES, POSTED, "138", rounding="1")
    line = quarter(SEPTEMBER, LATER, "SELECT id, amount FROM entries", "184", rounding="1")
    before = derived()
    ask(f"{line.path}/movement")
    assert (made := derived() - before)
    for filing in (prior.filing, line.filing):
        assert made <= set(TracedFile.objects.filter(filing=filing).values_list("name", flat=True))


def test_a_hop_that_did_not_do_what_it_says_is_never_put_down_to_data(quarter, people, ask):
    quarter(JUNE, SOME_ENTRIES, POSTED, "137.75")
    line = quarter(SEPTEMBER, LATER, POSTED, "1181.25", really="SELECT id, amount FROM entries")
    movement = ask(f"{line.path}/movement")
    assert (bars(movement), "“make_staged” is not proven" in movement["not_split"]) == ({"unsplit": "1043.50"}, True)
    assert "cannot be split" in people.auditor.page(f"{line.path}/movement")


def test_prior_logic_that_cannot_run_on_the_new_data_leaves_the_rows_unsplit(bank, quarter, ask):
    quarter(JUNE, SOME_ENTRIES, POSTED, "137.75")
    line = quarter(
        SEPTEMBER, [("e1", "100"), ("e9", "1")], "FROM entries", "101", tags={"columns": "id TEXT, amount INT"}
    )
    movement = ask(f"{line.path}/movement")
    assert bars(movement) == {"unsplit-new": "1.00", "unsplit-gone": "-37.75"}
    assert "does not run on this period's data" in movement["not_split"]


@pytest.mark.parametrize(
    ("rows", "tags"),
    [
        (SOME_ENTRIES[1:2], {"row_key": None}),
        ([("e1", "a", "credit", "0.25"), ("e1", "a", "credit", "30")], {}),
    ],
    ids=["no id", "a repeated id"],
)
def test_rows_that_cannot_be_told_apart_are_not_matched(quarter, ask, rows, tags):
    quarter(JUNE, SOME_ENTRIES[:1], POSTED, "100", tags=tags)
    assert bars(ask(f"{quarter(SEPTEMBER, rows, POSTED, '30.25', tags=tags).path}/movement")) == {
        "data-unmatched": "-69.75"
    }


@pytest.mark.parametrize("reconciled", [JUNE, SEPTEMBER])
@pytest.mark.parametrize("has_changed", [False, True])
def test_a_reconciliation_is_no_change_of_logic_and_its_rows_are_matched(bank, quarter, ask, reconciled, has_changed):
    tags = {"system_of_record": None, "export_of": "core", "row_key": ["id", "account"]}
    latest = (f"{POSTED} OR id = 'e6'", "182.25") if has_changed else (POSTED, "171.25")
    for period, rows, sql, value in [(JUNE, SOME_ENTRIES, POSTED, "137.75"), (SEPTEMBER, LATER, *latest)]:
        line = quarter(period, rows, sql, value, tags=tags)
        if period == reconciled:
            # The key has other names and another order, and so have the rows.
            columns = "holder VARCHAR, ref VARCHAR, kind VARCHAR, amount DECIMAL(18,2)"
            core = bank.source("core", columns, [(b, a, *rest) for a, b, *rest in reversed(rows)])
            bank.send({"eventTime": str(bank.clock), "dataset": core.mention()})
            export, renamed = bank.source(rows=rows, **tags), {"id": "ref", "account": "holder"}
            bank.reconcile(export.snapshot, core.snapshot, key=list(renamed), columns=renamed)
            assert line["status"] == "proven"
    movement, logic = ask(f"{line.path}/movement"), {"logic-new": "11.00"} if has_changed else {}
    assert bars(movement) == {"data-new": "40.00", "data-gone": "-7.50", "data-changed": "1.00", **logic}
    assert [change["dataset"] for change in movement["logic_changes"]] == ["staged"] * has_changed


@pytest.fixture
def mapped(bank):
    def file(period, rows, kinds, value, *, where="TRUE", is_written=False, **options):
        bank.parameters["reporting_date"] = period
        tags = {} if is_written else {"reference": True}
        mapping = bank.source(
            "seed" if is_written else "kinds", "kind VARCHAR", [(each,) for each in kinds], amount=None, **tags
        )
        if is_written:
            mapping = bank.sql("kinds", "FROM seed", mapping, tags={"reference": True})
        sql = f"SELECT id, amount FROM entries JOIN kinds USING (kind) WHERE {where}"
        staged = bank.sql("staged", sql, bank.source(rows=rows), mapping, **options)
        bank.sql("report", "SELECT sum(amount) AS value FROM staged", staged)
        return bank.file(value, period=period)

    return file


@pytest.mark.parametrize("is_written", [False, True])
def test_a_changed_mapping_table_is_its_own_bar_between_data_and_logic(mapped, people, ask, is_written):
    mapped(JUNE, SOME_ENTRIES, ["credit"], "107.50", is_written=is_written)
    line = mapped(SEPTEMBER, LATER, ["credit", "debit"], "71.25", where="id <> 'e1'", is_written=is_written)
    assert bars(ask(f"{line.path}/movement")) == {
        "data-new": "40.00",
        "data-gone": "-7.50",
        "reference-new": "31.25",
        "logic-gone": "-100.00",
    }
    assert amounts(ask(f"{line.path}/lists/moved-reference-new")) == {"e2": "31.25"}
    page = people.preparer.page(f"{line.path}/movement")
    assert '<dd id="by-reference">$31.25' in page
    assert "It fell by $36.25 (33.7%), from $107.50 to $71.25. It comes mainly from changed logic" in page


def test_a_line_that_only_the_new_mapping_fills_owes_its_rows_to_that(mapped, ask):
    mapped(JUNE, SOME_ENTRIES, ["credit"], "107.50")
    line = mapped(SEPTEMBER, [("e7", "a", "fee", "9.00")], ["credit", "fee"], "9")
    assert bars(ask(f"{line.path}/movement")) == {"data-gone": "-107.50", "reference-new": "9.00"}


def test_a_mapping_table_has_no_bar_in_a_movement_that_cannot_be_split(mapped, people, ask):
    mapped(JUNE, SOME_ENTRIES, ["credit"], "107.50")
    line = mapped(SEPTEMBER, SOME_ENTRIES, ["credit", "debit"], "1", really="SELECT id, amount FROM entries")
    assert bars(ask(f"{line.path}/movement")).keys() == {"unsplit", "unexplained"}
    assert "kinds has new content" in people.auditor.page(f"{line.path}/movement")


def test_each_kind_of_line_moves_in_its_own_terms(bank, people, ask):
    close = Close(bank)
    close.define(currency="EUR")
    for period, rows in [(JUNE, SOME_ENTRIES), (SEPTEMBER, [*SOME_ENTRIES[:2], ("e7", "c", "credit", "60.00")])]:
        bank.parameters["reporting_date"] = period
        close.run(rows)
        close.start()
    for code, expected, shown in [
        ("b", {"data-gone": "-1006.50", "filing": "-0.50"}, "(€1,007.00)"),
        ("c", {"data-new": "60.00"}, "€60.00"),
        ("count", {"data-new": "1.00", "data-gone": "-2.00"}, "(1)"),
        ("share", None, "57.004445%"),
    ]:
        path = f"/filings/{close.filing}/lines/{code}/movement"
        assert expected in (None, bars(ask(path)))
        page = people.auditor.page(path)
        assert (f'<dd id="movement">{shown}<' in page, "$" in page) == (True, False), code
