"""The error that this quarter's close has found in the last quarter's filings."""

from reviews.demo.decisions import Staff, approve_open

_MATERIALITY = {"material_amount": "250000", "material_percent": "1", "material_line": "RCON2170"}
_REASON = "The product table had money market accounts as bearing no interest, so they were reported on line 13.a.(1)."


def open_incident(staff: Staff) -> None:
    """Sets a materiality rule and opens the incident. Whether to amend is left to the risk officer."""
    admin, preparer = staff["admin"], staff["preparer"]
    if not (policy := admin.send("GET", "/policy"))["material_line"]:
        admin.send("PUT", "/policy", policy | _MATERIALITY)
        approve_open(staff, "policy", "The audit committee has set it at $250,000, or 1% of total assets.")
    if not preparer.get_list("/incidents"):
        products = {"namespace": "finance", "name": "products"}
        rows = {"dataset": products, "keys": [["MMA"]], "values": {"rc_code": "RCON6636"}}
        preparer.send("POST", "/incidents", {"reason": _REASON, "rows": rows})
