"""A trial balance expires with the last of its period's filings."""

import pytest

from lineage_app.snapshots import store
from reviews.filings.ledger.models import TrialBalance
from tests.evidence.integrity.superuser import ALL_IS_WELL, verdict
from tests.support.bank import settle


def give(archive, period, balance):
    path = f"/reports/form/trial-balances?entity=bank&period={period}"
    content = f"Account,Balance\n1000,{balance}\n".encode()
    return TrialBalance.objects.get(pk=archive.people.preparer.api("POST", path, content, expect=201).json()["id"])


def is_stored(read):
    return {store.path_of(name).exists() for name in (read.stored_as, read.accounts_file)}


@pytest.mark.slow
def test_its_files_go_unless_a_filing_that_stays_has_the_same(archive):
    reads = []
    for years, balance in [(9, "5.00"), (8, "7.00"), (1, "7.00")]:
        with archive.years_ago(years):
            archive.run("report")
            archive.file()
            reads.append(give(archive, archive.period, balance))
    archive.expire()
    assert list(map(is_stored, reads)) == [{False}, {True}, {True}]

    # A later filing for the period does not bring it back, and takes a new one.
    archive.file(period=str(reads[0].period))
    archive.people.auditor.api("GET", f"/trial-balances/{reads[0].pk}/content", expect=410)
    again = give(archive, reads[0].period, "6.00")
    settle()
    assert verdict() == ALL_IS_WELL
    store.path_of(again.accounts_file).unlink()
    assert "is missing from the store" in verdict()
