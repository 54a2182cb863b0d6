"""A filing whose evidence has expired is still found, and is named as not measured."""

import pytest

from lineage_app.graph.keys import name_key
from reviews.changes.validation.impact import as_filed, measure_filing
from reviews.filings.queries import standing_filings_on
from tests.support.bank import settle
from tests.support.desk import TOTAL
from tieout_engine.names import Name


@pytest.mark.slow
def test_a_signed_filing_is_found_before_and_after_it_expires(archive):
    with archive.years_ago(8):
        line = archive.proven_line()
        archive.desk.baseline()
        archive.desk.sign(line)
    keys = [name_key(Name("warehouse", "entries"))]
    assert [filing.pk for filing in standing_filings_on(keys)] == [line.filing]

    change = archive.desk.propose("report", f"{TOTAL} WHERE kind <> 'void'")

    def restated():
        archive.people.auditor.api("GET", f"/changes/{change}/restatement", expect=202)
        settle()
        [found] = archive.bank.listed(f"/changes/{change}/restatement")
        return found["before"], found["after"]

    assert restated() == ("1136.75", "137.75")

    archive.expire()

    assert restated() == ("1136.75", None)
    [filing] = standing_filings_on(keys)
    [found] = measure_filing(filing, keys, as_filed, as_filed).lines
    assert (found.code, found.after, "evidence expired on" in found.remark) == ("L1", None, True)
    assert not standing_filings_on([name_key(Name("warehouse", "other"))])
