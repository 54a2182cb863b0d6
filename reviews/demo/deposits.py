"""The demo bank's job in pandas, which sums the deposits for the form. Its model states the rule that it follows."""

from collections.abc import Sequence

import pandas

from reviews.demo.books import Row

INSURED = 250_000
_SELECTED_ON = ["rc_code", "product", "category", "term", "kind", "insurance"]


def report_deposits(balances: Sequence[Row]) -> list[Row]:
    deposits = pandas.DataFrame(balances)
    deposits["kind"] = deposits["product"].eq("CHK").map({True: "transaction", False: "other"})
    deposits["insurance"] = deposits["balance"].gt(INSURED).map({True: "over", False: "within"})
    totals = deposits.groupby(_SELECTED_ON, as_index=False).agg(value=("balance", "sum"), accounts=("balance", "size"))
    return list(totals.to_dict("records"))
