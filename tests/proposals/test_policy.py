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
