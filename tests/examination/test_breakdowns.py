"""A line by a column of its sources."""

from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.models import User
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset
from lineage_app.snapshots import store
from reviews.examination.models import Study
from reviews.filings.models import LineProof, Progress
from tests.evidence.integrity.superuser import replaced
from tests.examination.looking import amounts, exported, journalled
from tests.support.bank import ENTRIES, NET, SOME_ENTRIES, Line, settle
from tests.support.closing import Close
from tests.support.parts import in_parts
from tests.support.sharing import shared
from tieout_engine.tags import TagKey

pytestmark = pytest.mark.one_database

JUNE, SEPTEMBER = "2026-06-30", "2026-09-30"


def by(line, column, name="entries", more=""):
    return f"{line.path}/breakdown?namespace=warehouse&name={name}&column={column}{more}"


def parts(reply, *fields):
    return {part["value"]: tuple(part[name] for name in fields or ("rows", "amount")) for part in reply["results"]}


def ties(reply):
    *steps, last = reply["ties"]
    assert sum(Decimal(step["amount"]) for step in steps) == Decimal(last["amount"])
    return {step["title"]: step["amount"] for step in reply["ties"]}


def page(person, address):
    response = person.browser.get(address)
    assert response.status_code == 200
    return response.getvalue().decode()


@pytest.mark.quick
def test_the_parts_stand_beside_the_prior_periods_and_tie_to_the_filed_value(bank, people, ask):
    later = [("e1", "a", "credit", "100.00"), ("e5", None, "debit", "240.25"), ("e6", "", "credit", "5.00")]
    for period, rows, value in [(JUNE, SOME_ENTRIES, "78"), (SEPTEMBER, later, "-134")]:
        bank.parameters["reporting_date"] = period
        fees = bank.source("fees", rows=[("f1", "a", "credit", "1.00")])
        both = NET.format("(FROM entries UNION ALL FROM fees)")
        bank.sql("report", both, bank.source(rows=rows), fees)
        line = bank.file(value, period=period, rounding="1")
    reply = ask(by(line, "ACCOUNT"))
    assert list(parts(reply, "rows", "amount", "prior_amount").items()) == [
        (None, (1, "-240.25", "0.00")),
        ("a", (1, "100.00", "69.75")),
        ("", (1, "5.00", "0.00")),
    ]
    assert ties(reply) == {
        "The parts": "-135.25",
        "From fees in warehouse": "1.00",
        "Rounding to the unit filed": "0.25",
        "Filed": "-134.00",
    }
    *_, gone = ask(by(line, "account", more="&gone=true"))["results"]
    assert (gone["value"], gone["amount"], gone["prior_amount"], gone["list"]) == ("b", "0.00", "7.50", None)
    assert amounts(ask(f"{line.path}/lists/{gone['prior_list']}")) == {"e3": "7.50"}
    null, a, _ = reply["results"]
    assert amounts(ask(f"{line.path}/lists/{a['prior_list']}")) == {"e1": "100.00", "e2": "-30.25"}
    assert [row["key"] for row in exported(people.auditor, f"{line.path}/lists/{null['list']}")] == ["e5"]
    assert "whose account has no value" in people.auditor.page(f"{line.path}/lists/{null['list']}")
    second = people.auditor.get(ask(by(line, "account", more="&limit=2"))["next"].partition("/api/v1")[2])
    assert list(parts(second)) == [""]

    shown = page(people.auditor, by(line, "account", more="&parts-sort=-7"))
    assert all(each in shown for each in ("No value", "Empty text", "(240.25)", "From fees", 'class="part"'))
    assert "Empty text" not in page(people.auditor, by(line, "account", more="&parts-filter=7.5"))
    assert "0,0.00,1,7.50,-7.50" in page(people.auditor, by(line, "account", more="&parts-export=csv"))
    assert journalled("rows_exported")[-1][1]["list"] == "breakdown"
    assert "no column “branch”" in ask(by(line, "branch"), expect=400)["detail"]
    assert "Its sources are" in ask(by(line, "account", "other"), expect=404)["detail"]

    Progress.objects.exclude(filing=line.filing).update(expired_at=timezone.now())
    assert "has expired" in ask(by(line, "account"))["no_prior"]
    Progress.objects.update(expired_at=timezone.now())
    ask(by(line, "account"), expect=410)
    Progress.objects.update(expired_at=None)

    limit_access(people.auditor.user.pk, first_period=date(2026, 9, 1), actor=people.admin.user)
    limited = ask(by(line, "account", more="&gone=true"))
    assert (limited["prior"], set(parts(limited, "prior_rows", "prior_amount").values())) == (None, {(None, None)})
    ask(f"{line.path}/lists/{gone['prior_list']}", expect=404)


def test_a_failure_is_logged_and_soon_tried_again(bank, ask, caplog):
    snapshots = {}
    for period, rows, value in [(JUNE, SOME_ENTRIES, "77.25"), (SEPTEMBER, SOME_ENTRIES[:1], "100")]:
        bank.parameters["reporting_date"] = period
        bank.sql("report", NET.format("entries"), entries := bank.source(rows=rows))
        line, snapshots[period] = bank.file(value, period=period), store.path_of(entries.snapshot)

    def a_minute_later(**expected):
        Study.objects.update(asked_at=timezone.now() - timedelta(seconds=61))
        return ask(by(line, "account"), **expected)

    with replaced(snapshots[JUNE], None):
        with replaced(store.derived_path(*LineProof.objects.latest("pk").cell.files), None):
            assert "could not be worked out" in a_minute_later(expect=409)["detail"]
        assert "is missing" in a_minute_later()["no_prior"]
    assert parts(a_minute_later(), "amount", "prior_amount") == {"a": ("100.00", "69.75")}
    assert all(f"A study failed. {each}" in caplog.text for each in ("This could not", "The stored snapshot"))


def test_dates_and_numbers_are_keys_even_if_their_type_changes(bank, ask):
    for period, kind in [(JUNE, "DECIMAL(9,2)"), (SEPTEMBER, "INTEGER")]:
        bank.parameters["reporting_date"] = period
        columns = f"id VARCHAR, term {kind}, day DATE, amount DECIMAL(18,2)"
        source = bank.source(columns=columns, rows=[("e1", "7", period, "2"), ("e2", "10", JUNE, "1")])
        bank.sql("report", "SELECT sum(amount) AS value FROM entries", source)
        line = bank.file("3", period=period)
    assert parts(ask(by(line, "term")), "amount", "prior_amount") == {"7": ("2.00", "2.00"), "10": ("1.00", "1.00")}
    assert parts(ask(by(line, "day")), "amount", "prior_amount") == {
        SEPTEMBER: ("2.00", "0.00"),
        JUNE: ("1.00", "3.00"),
    }


def test_a_source_that_is_read_in_two_states_has_the_rows_of_both(bank, ask):
    opening = bank.sql("opening", "SELECT sum(amount) AS total FROM entries", bank.source(rows=SOME_ENTRIES[:1]))
    bank.sql("report", "SELECT (SELECT sum(amount) FROM entries) - total AS value FROM opening", bank.source(), opening)
    reply = ask(by(bank.file("1036.75"), "account"))
    assert (parts(reply), reply["total"]) == ({"b": (2, "1006.50"), "a": (3, "30.25")}, "1036.75")


PRODUCTS = [("a", "loans", "x"), ("a", "loans", "y"), ("z", "cards", "x")]


@pytest.mark.parametrize(
    ("rows", "column", "expected"),
    [
        ("staged e JOIN products p ON p.account = e.account WHERE tier = 'x'", "product", {"loans": (2, "130.25")}),
        ("staged LEFT JOIN products USING (account)", "product", {None: (2, "1006.50"), "loans": (2, "260.50")}),
        ("staged JOIN products USING (account)", "tier", "just one value"),
        ("staged WHERE account IN (SELECT account FROM products)", "product", "no plain join"),
        (
            "(SELECT amount FROM staged JOIN products USING (account) UNION ALL SELECT amount FROM staged)",
            "product",
            "no plain join",
        ),
    ],
)
def test_a_table_that_only_joins_describes_the_rows_where_that_is_certain(bank, ask, rows, column, expected):
    columns = "account VARCHAR, product VARCHAR, tier VARCHAR"
    products = bank.source("products", columns, PRODUCTS, amount=None, row_key=["account", "tier"])
    staged = bank.sql("staged", "FROM entries", bank.source())
    bank.sql("report", f"SELECT sum(amount) AS value FROM {rows}", staged, products)
    address = by(bank.file("1"), column, "products")
    if isinstance(expected, str):
        assert expected in ask(address, expect=409)["detail"]
    else:
        assert (parts(reply := ask(address)), reply["joined_to"]) == (expected, ["staged"])
        assert ties(reply)["Filed"] == "1.00"


@pytest.mark.parametrize(
    ("join", "families", "expected"),
    [
        ("JOIN", [("loans", "assets"), ("cards", "other")], {"assets": (2, "130.25")}),
        ("LEFT JOIN", [("loans", "assets")], {"assets": (2, "130.25"), None: (2, "1006.50")}),
        ("JOIN", [("loans", "assets"), ("loans", "other")], "just one value"),
        ("LEFT JOIN", [("LOANS", "assets")], "just one value"),
    ],
)
def test_a_table_that_is_two_joins_away_describes_the_rows(bank, ask, join, families, expected):
    products = bank.source("products", "account VARCHAR, product VARCHAR, tier VARCHAR", PRODUCTS[1:], amount=None)
    named = bank.source("families", "product VARCHAR, family VARCHAR", families, amount=None, row_key=None)
    rows = f"entries e {join} products p ON p.account = e.account {join} families f ON f.product = p.product"
    bank.sql("report", f"SELECT sum(amount) AS value FROM {rows}", bank.source(), products, named)
    address = by(bank.file("1"), "family", "families")
    if isinstance(expected, str):
        assert expected in ask(address, expect=409)["detail"]
    else:
        assert (parts(reply := ask(address)), reply["joined_to"]) == (expected, ["entries"])


def test_counts_ratios_blanks_and_text(bank, people, ask):
    close = Close(bank)
    close.run()
    close.define(currency="EUR")
    close.start()
    count, share, blank, text = (Line(bank, close.filing, code) for code in ("count", "share", "c", "signer"))
    assert parts(ask(by(count, "kind"))) == {"credit": (2, "2.00"), "debit": (1, "1.00"), "void": (1, "1.00")}
    assert "$" not in page(people.auditor, by(count, "kind"))
    assert parts(ask(by(share, "account"))) == {"a": (2, None), "b": (2, None)}
    assert "not a sum of its rows" in page(people.auditor, by(share, "account"))
    denominator = ask(by(share, "account", more="&side=2"))
    assert parts(denominator) == {"b": (2, "1006.50"), "a": (2, "130.25")}
    assert ties(denominator) == {"The parts": "1136.75", "All rows of the denominator": "1136.75"}
    assert ask(by(blank, "account"))["results"] == []
    assert "typed in" in ask(by(text, "account"), expect=409)["detail"]
    ask(address := by(Line(bank, close.filing, "a"), "kind"))
    shown = page(people.auditor, address)
    assert ("(€)" in shown, "$" in shown) == (True, False)


def test_a_line_whose_rows_cannot_be_reached_has_no_breakdown(bank, ask):
    bank.sql("report", "SELECT sum(amount) AS value FROM entries", bank.source(), really="SELECT 5 AS value")
    assert "can be reached" in ask(by(bank.file("5"), "account"), expect=409)["detail"]


@pytest.mark.quick
@pytest.mark.slow
def test_a_column_that_is_tagged_since_is_masked_until_a_cleared_reader_unmasks_it(bank, people, ask):
    line, auditor = shared(bank.simple_line), people.auditor
    lists = [f"{line.path}/lists/{ask(by(line, 'kind', name))['results'][0]['list']}" for name in ("entries", "staged")]
    tag_dataset(Dataset.objects.get(name="entries"), TagKey.PII, "kind", actor=people.engineer.user)
    ask(lists[0], expect=403)
    settle()
    for address in (by(line, "kind"), by(line, "kind", "staged"), *lists):
        assert "personal data" in ask(address, expect=403)["detail"]
    assert "debit" not in page(auditor, by(line, "kind"))
    auditor.api("POST", by(line, "kind"), expect=403)
    assert journalled("breakdown_unmasked") == []

    User.objects.filter(pk__in=[auditor.user.pk, people.preparer.user.pk]).update(is_cleared=True)
    address = auditor.browser.post(by(line, "kind")).url
    page(auditor, address)
    settle()
    assert "debit" in page(auditor, address)
    assert "debit" not in page(people.preparer, address) + page(auditor, by(line, "kind"))
    reply = auditor.api("POST", by(line, "kind")).json()
    assert parts(reply) == {"credit": (2, "107.50"), "debit": (1, "-30.25")}
    rows = f"{line.path}/lists/{reply['results'][1]['list']}"
    assert amounts(ask(rows)) == {"e2": "-30.25"}
    people.preparer.api("GET", rows, expect=403)
    assert [(who, facts["columns"]) for who, facts in journalled("breakdown_unmasked")] == [("auditor", ["kind"])] * 2
    assert "debit" not in str(journalled("breakdown_unmasked") + journalled("rows_exported"))


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 1], ids=["read where they lie", "joined into one file"])
def test_a_source_in_parts_is_broken_down_beside_the_prior_periods(bank, ask, size):
    for period, amount, value in [(JUNE, "1.00", "78.25"), (SEPTEMBER, "2.00", "79.25")]:
        bank.parameters["reporting_date"] = period
        rows = [*SOME_ENTRIES, ("e5", "b", "credit", amount)]
        entries = in_parts(bank, "entries", ENTRIES, *(rows[at : at + size] for at in range(0, len(rows), size)))
        bank.sql("report", NET.format("entries"), entries.upload(bank))
        line = bank.file(value, period=period)
    assert parts(ask(by(line, "account")), "amount", "prior_amount") == {"a": ("69.75", "69.75"), "b": ("9.50", "8.50")}
