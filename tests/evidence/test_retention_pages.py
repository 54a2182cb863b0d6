from tests.evidence.retention.conftest import archive, old  # noqa: F401


def test_a_dry_run_leads_on_to_its_proposal_and_owns_up_to_a_later_hold(old):  # noqa: F811
    officer, path = old.people.risk_officer, f"/retention/dry-runs/{old.dry_run()['id']}"
    assert "propose its expiry" in officer.page("/retention")
    assert "placed since" not in officer.page(path)
    hold = old.hold("everything")
    assert all("placed since" in officer.page(each) for each in (path, "/retention"))
    assert "A subpoena." in officer.page(f"/retention/holds/{hold}/release")
    old.policy(years=6)
    assert "The policy has changed since" in officer.page("/retention")
