"""A filing whose evidence has expired is still found, and is named as not measured."""

from lineage_app.graph.keys import name_key
from reviews.changes.validation.impact import as_filed, measure_filing
from reviews.filings.queries import standing_filings_on
from tieout_engine.names import Name


def test_a_signed_filing_is_found_before_and_after_it_expires(archive):
    with archive.years_ago(8):
        line = archive.proven_line()
        archive.desk.baseline()
        archive.desk.sign(line)
    keys = [name_key(Name("warehouse", "entries"))]
    assert [filing.pk for filing in standing_filings_on(keys)] == [line.filing]

    archive.expire()

    [filing] = standing_filings_on(keys)
    [found] = measure_filing(filing, keys, as_filed, as_filed).lines
    assert (found.code, found.after, "evidence expired on" in found.remark) == ("L1", None, True)
    assert not standing_filings_on([name_key(Name("warehouse", "other"))])
