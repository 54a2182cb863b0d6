from decimal import Decimal

import pytest

from reviews.demo import books, report
from reviews.demo.pipeline import Quarter
from tieout_engine.money import to_nearest

FOOTINGS = {
    "2200": "6631 6636",
    "B528": "B529 3123",
    "2170": "0081 0071 JJ34 1773 B529 2145 2160",
    "2948": "2200 3190 2930",
    "3210": "3230 3839 3632",
    "3300": "2948 G105",
}


@pytest.mark.parametrize(("period", "deposits"), list(zip(books.QUARTERS, ["4066367.03", "4217893.41"], strict=True)))
def test_the_report_balances_and_foots_in_dollars_and_in_thousands(tmp_path, period, deposits):
    values = Quarter(books.generate(), period, tmp_path).values
    assert values.keys() == {code for _, code, *_ in report.LINES}
    assert (values["RCON2200"], values["RCON2170"]) == (Decimal(deposits), values["RCON3300"])
    for unit in map(Decimal, ("0.01", "1000")):
        filed = {code.removeprefix("RCON"): to_nearest(value, unit) for code, value in values.items()}
        assert {total: sum(map(filed.get, parts.split())) for total, parts in FOOTINGS.items()} == {
            t: filed[t] for t in FOOTINGS
        }
