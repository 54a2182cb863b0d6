"""What an incident keeps from expiring, and what it says of a filing that has expired."""

import pytest

from tests.evidence.retention.conftest import archive  # noqa: F401
from tests.incidents.group import COLUMNS, LOANS, SQL, Group, loans
from tests.support.bank import settle

pytestmark = pytest.mark.one_database


@pytest.fixture
def old_group(archive):  # noqa: F811
    group = Group(archive.bank)
    with archive.years_ago(8):
        group.bank.define()
        group.run("east", archive.period)
        group.desk.baseline()
        group.east = group.draft("east", archive.period)
        group.sign(group.east)
        group.wrong, group.corrected = (
            group.bank.source("loans", COLUMNS, loans(first)).snapshot for first in ("900000.00", "90000.00")
        )
    return group


def test_nothing_that_an_open_incident_needs_expires(old_group, archive):  # noqa: F811
    proposal = archive.propose()
    old_group.open(rows={"dataset": LOANS, "wrong": old_group.wrong, "corrected": old_group.corrected})
    archive.desk.decide(proposal)
    assert (archive.has(old_group.wrong), archive.has(old_group.corrected), archive.found()) == (True, True, {})
    assert old_group.decide(old_group.east, False)["largest"] == "810000.00"
    archive.expire()
    assert (old_group.state, archive.has(old_group.wrong), archive.has(old_group.corrected)) == ("closed", False, False)


def test_a_filing_whose_evidence_has_expired_is_named_as_not_measured(old_group, archive):  # noqa: F811
    archive.expire()
    old_group.desk.policy(material_amount="1000000")
    old_group.open()
    found = old_group.filings[old_group.east]
    assert (found["stage"], found["largest"], found["materiality"]) == ("undecided", None, "not_judged")
    assert "expired" in found["why_unmeasured"]
    assert "snapshots that can still be read" in old_group.people.auditor.page(old_group.path)
    assert old_group.decide(old_group.east, True)["stage"] == "amending"


def test_a_recomputation_names_such_a_filing_too(old_group, archive):  # noqa: F811
    archive.expire()
    old_group.run("east")
    page = f"/changes/{old_group.desk.propose('report', f'{SQL} AND amount > 200', 'v2')}/restatement"
    old_group.people.auditor.page(page)
    settle()
    assert "Not measured on 1 line. The filing&#x27;s evidence expired" in old_group.people.auditor.page(page)
