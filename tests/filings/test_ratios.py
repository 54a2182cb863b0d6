"""A ratio is proven to the decimals that it is filed with, however it arrives."""

import pytest

from tests.support.closing import LINES, Close

# The pipeline has 11.458104…
SHARE = LINES[5]


@pytest.mark.parametrize(
    ("filed", "decimals", "status"),
    [
        ("11.46", None, "proven"),
        ("11.4581", None, "proven"),
        ("11.5", 1, "proven"),
        ("11", 0, "proven"),
        ("11.45", None, "broken"),
        ("11.4600", None, "broken"),
        ("11.5", None, "broken"),
        ("11.46", 4, "broken"),
    ],
)
def test_a_ratio_has_to_be_its_cell_rounded_to_its_decimals(bank, filed, decimals, status):
    close = Close(bank).ready(lines=[SHARE | {"decimals": decimals}])
    close.start(values={"share": filed})
    assert close.statuses == {"share": status}


def test_a_ratio_with_one_decimal_is_told_how_it_can_be_proven(bank, desk):
    Close(bank).ready(lines=[SHARE]).start(values={"share": "11.5"})
    assert "set the line’s decimals to 1" in desk.open_findings("unexplained_amount")[0]["message"]
