"""The owners and definitions that the demo bank's events state. Some are missing, as at any bank."""

from typing import Any

# By namespace. Nobody has taken on the retired system.
_OWNERS = {
    "core_banking": "team:core-banking",
    "kafka://broker.example.com:9092": "team:ledger",
    "finance": "team:controllers",
    "warehouse": "team:data-platform",
    "regulatory": "team:regulatory-reporting",
}
_DATASETS = {
    "postings": "Every debit and credit that core banking has taken, whether posted or not.",
    "accounts": "The accounts on the books at the quarter's end.",
    "products": "Maps each product to its book, its line of the form and its risk weight.",
    "marts.account_balances": "Each account's balance at the quarter's end.",
    "rc_deposits": "Deposits, summed by all that the form's lines select on.",
    "rc_balances": "Every book but deposits, summed by all that the form's lines select on.",
    "rc_totals": "The form's totals, each the sum of its parts.",
}
# A column means the same in every dataset that has it.
COLUMN_DEFINITIONS = {
    "account_id": "The account's number in core banking.",
    "amount": "The amount posted, in dollars, without a sign.",
    "balance": "The account's balance at the quarter's end, positive on its normal side.",
    "book": "The part of the ledger that the product is in, such as loans or deposits.",
    "booked_at": "When the entry was booked, in UTC.",
    "booking_date": "The day on which the entry was booked, in UTC.",
    "days_past_due": "Days since the oldest unpaid instalment fell due.",
    "net_debit": "The amount, positive for a debit and negative for a credit.",
    "posted_at": "When core banking took the posting, in UTC.",
    "product": "The product's code.",
    "product_code": "The product's code.",
    "rc_code": "The item of the form that the amount is reported in.",
    "risk_weight": "The product's weight under the standardised approach.",
    "side": "Debit or credit.",
    "status": "Only an entry that is posted counts towards a balance.",
    "value": "The amount to report, in dollars, before rounding.",
}


def facets_of(namespace: str, name: str) -> dict[str, Any]:
    owned = {"ownership": {"owners": [{"name": _OWNERS[namespace]}]}} if namespace in _OWNERS else {}
    return owned | ({"documentation": {"description": _DATASETS[name]}} if name in _DATASETS else {})
