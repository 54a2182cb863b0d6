"""The bank's holding company, which has filed the last quarter's deposits of the bank and of a trust company."""

from datetime import date
from decimal import Decimal

from reviews.demo.books import Row
from reviews.demo.decisions import Staff, approve_open, sign
from reviews.demo.report import ENTITY, HOLDING, RSSD, TRUST

SLUG = "consolidated-deposits"
TRUST_ACCOUNTS: list[Row] = [
    {"account_id": "TR-01", "rc_code": "RCON6631", "balance": Decimal("84210.55")},
    {"account_id": "TR-02", "rc_code": "RCON6636", "balance": Decimal("312400.00")},
    {"account_id": "TR-03", "rc_code": "RCON6636", "balance": Decimal("96875.20")},
]
# What the trust company keeps on deposit with the bank.
ELIMINATIONS: list[Row] = [{"id": "IC-01", "rc_code": "RCON6636", "balance": Decimal("40000.00")}]
_ENTITIES = {
    HOLDING: {"name": "Demo Holdings"},
    ENTITY: {"name": "Demo Bank", "regulator_id": RSSD},
    TRUST: {"name": "Demo Trust"},
}
_LINES = {"6631": "Noninterest-bearing deposits", "6636": "Interest-bearing deposits"}


def add_entities(staff: Staff, as_of: date) -> None:
    preparer = staff["preparer"]
    for code, details in _ENTITIES.items():
        preparer.send("PUT", f"/entities/{code}", details)
    for code in [ENTITY, TRUST][len(preparer.get_list("/proposals?kind=parent")) :]:
        owned = {"entity": code, "parent": HOLDING, "as_of": str(as_of), "reason": "It is wholly owned."}
        preparer.send("POST", "/parents", owned)
    approve_open(staff, "parent", "It agrees with the share register.")


def file_deposits(staff: Staff, period: date) -> None:
    preparer = staff["preparer"]
    filings = [each for each in preparer.get_list("/filings") if each["entity"] == HOLDING]
    if not filings:
        cells = {"dataset": {"namespace": "regulatory", "name": "rc_group_deposits"}, "column": "value"}
        lines = [
            {"code": f"BHDM{item}", "title": title, "where": {"rc_code": f"RCON{item}"}, **cells}
            for item, title in _LINES.items()
        ]
        preparer.send("PUT", f"/reports/{SLUG}", {"title": "Consolidated deposits", "lines": lines})
        draft = {"entity": HOLDING, "period": str(period), "rounding": "1000"}
        filings = [preparer.send("POST", f"/reports/{SLUG}/filings", draft)]
    sign(staff, f"/filings/{filings[0]['id']}")
