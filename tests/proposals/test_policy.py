import pytest

from reviews.evidence.integrity.checks.editable_rows import check_editable_rows
from reviews.evidence.integrity.checks.proposals import check_proposals
from tests.support.desk import POLICY

STRICT = POLICY | {"threshold": "100.00", "requires_line_review": True}


@pytest.mark.parametrize(
    "looser",
    [
        {"threshold": None},
        {"threshold": "101.00"},
        {"requires_line_review": False},
        {"days_to_ratify": 4},
        {"currency": "EUR"},
        {"material_amount": "0.00"},
    ],
)
def test_an_admin_tightens_the_policy_at_once_and_loosens_it_with_a_risk_officer(desk, people, looser):
    admin, tighter = people.admin, STRICT | {"days_to_file": 20}
    admin.api("PUT", "/policy", STRICT, expect=200)
    replies = [admin.api("PUT", "/policy", tighter | looser, expect=202).json() for _ in range(2)]
    proposal = replies[0]["proposal"]
    assert replies == [tighter | {"proposal": proposal}] * 2
    desk.decide(proposal, by=admin, expect=403)
    desk.decide(proposal)
    assert admin.get("/policy") == tighter | looser
    assert (check_editable_rows(), check_proposals()) == (1, 1)


def test_an_approval_does_not_undo_a_later_tightening_and_the_admin_can_withdraw(desk, people):
    people.admin.api("PUT", "/policy", STRICT)
    proposal = people.admin.api("PUT", "/policy", STRICT | {"threshold": "500"}, expect=202).json()["proposal"]
    assert "goes from $100.00 to $500.00" in people.auditor.page("/policy")
    people.admin.api("PUT", "/policy", STRICT | {"threshold": "50"}, expect=200)
    assert "has changed since" in desk.decide(proposal, expect=409)["detail"]
    assert 'value="withdraw"' in people.admin.page(f"/proposals/{proposal}")
    desk.decide(proposal, "withdraw", by=people.admin)
    assert people.admin.get("/policy")["threshold"] == "50.00"


def test_a_materiality_rule_that_could_call_more_immaterial_waits_for_a_risk_officer(desk, people):
    amount, share = {"material_amount": "100.00"}, {"material_percent": "1.00", "material_line": "L1"}
    desk.policy(**amount, **share)
    looser = [amount, share, amount | share | {"material_line": "L2"}, amount | share | {"material_percent": "2"}]
    for rule in [*looser, amount | share | {"currency": "EUR"}]:
        proposal = people.admin.api("PUT", "/policy", POLICY | rule, expect=202).json()["proposal"]
        desk.decide(proposal, "withdraw", by=people.admin)
    # A program that knows nothing of the rule leaves it alone.
    older = {name: value for name, value in POLICY.items() if not name.startswith("material")}
    assert people.admin.api("PUT", "/policy", older, expect=200).json() == POLICY | amount | share
    for rule in (amount | share | {"material_amount": "99"}, {}):
        people.admin.api("PUT", "/policy", POLICY | rule, expect=200)
    for rule in (
        {"material_percent": "1"},
        {"material_line": "L1"},
        share | {"material_line": ","},
        share | {"material_percent": "101"},
    ):
        people.admin.api("PUT", "/policy", POLICY | rule, expect=400)
    assert check_editable_rows() == 1
