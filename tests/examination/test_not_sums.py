import pytest

from tests.examination.looking import amounts, key_of
from tests.support.bank import SOME_ENTRIES

pytestmark = pytest.mark.one_database

RATIO = "SELECT round(sum(amount) FILTER (kind = 'debit') / sum(amount) FILTER (id = 'e1'), 2) AS value FROM staged"


@pytest.mark.quick
def test_a_ratio_lists_its_rows_without_amounts_and_each_side_with_them(bank, people, ask):
    bank.sql("report", RATIO, bank.sql("staged", "FROM entries", bank.source()))
    line, auditor = bank.file("0.30"), people.auditor
    assert line.rows == {("entries", "e1"): None, ("entries", "e2"): None}
    page = auditor.page(line.path)
    assert ("not a sum of rows" in page, "Contribution" in page, "Rows of the numerator: 30.25" in page) == (
        True,
        False,
        True,
    )
    assert "not a sum of them" in auditor.page(f"{line.path}/rows/{key_of(line, 'entries')}/1")
    assert [amounts(ask(f"{line.path}/lists/side-{n}")) for n in (1, 2)] == [{"e2": "30.25"}, {"e1": "100.00"}]
    assert "add up to <strong>100.00" in auditor.page(f"{line.path}/lists/side-2")

    step = f"{line.path}/lists/hop-{key_of(line, 'staged')}"
    assert (ask(step)["count"], ask(step)["total"], "Total of" in auditor.page(step)) == (2, None, False)
    assert [each["contribution"] for each in ask("/transactions/e2")["reached"]] == [None]
    auditor.api("POST", f"{line.path}/samples", {"method": "monetary_unit", "size": 1}, expect=400)
    assert ">e" in auditor.browser.post(f"{line.path}/samples", {"method": "random", "size": 1}, follow=True).text


def test_an_averages_movement_is_split_without_rows(bank, ask):
    for period, rows, where, value in [
        ("2026-06-30", SOME_ENTRIES[:1], "TRUE", 100),
        ("2026-09-30", SOME_ENTRIES, "id < 'e4'", "45.92"),
    ]:
        bank.parameters["reporting_date"] = period
        bank.sql("report", f"SELECT round(avg(amount), 2) AS value FROM entries WHERE {where}", bank.source(rows=rows))
        line = bank.file(value, period=period)
    bars = ask(f"{line.path}/movement")["bars"]
    assert [(bar["cause"], bar["amount"], bar["list"]) for bar in bars] == [
        ("data", "184.19", None),
        ("logic", "-238.27", None),
    ]


def test_an_amount_written_into_an_earlier_hop_leaves_an_average_unproven(bank):
    staged = bank.sql("staged", "SELECT amount + 50 AS amount FROM entries WHERE id = 'e1'", bank.source())
    bank.sql("report", "SELECT avg(amount) AS value FROM staged", staged)
    line = bank.file("150")
    assert (line["status"], "declare it as a constant" in line["reason"]) == ("recorded", True)


@pytest.mark.parametrize(
    ("value", "filed"),
    [("sum(amount) FILTER (kind = 'debit') / sum(amount)", "0.03"), ("sum(CAST(amount AS DOUBLE) / 7)", "162.39")],
)
def test_the_last_hop_lists_its_row_when_the_cell_is_a_double_with_many_decimals(bank, ask, value, filed):
    bank.sql("report", f"SELECT {value} AS value FROM entries", bank.source())
    line = bank.file(filed)
    [row] = ask(f"{line.path}/lists/hop-{key_of(line, 'report')}")["results"]
    assert (line["status"], f"{float(row['contribution']):.2f}") == ("proven", filed)
