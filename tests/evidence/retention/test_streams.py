"""A stream outlives its first batches."""

import pytest
from django.utils import timezone

from tests.evidence.packs import ALL_PROVEN, Downloaded
from tests.support.bank import PERIOD
from tests.support.streams import ROWS, TOTAL, Stream, total

pytestmark = pytest.mark.one_database


def test_a_line_on_later_batches_is_proven_once_the_first_have_expired(archive):
    bank, stream = archive.bank, Stream(archive.bank)
    with archive.years_ago(8):
        stream.send(ROWS[:2], ROWS[2:4])
        stream.consume(ROWS[:4])
        stream.flush()
    archive.expire()
    bank.clock, bank.parameters["reporting_date"] = timezone.now(), PERIOD
    stream.send(ROWS[4:8], ROWS[8:])
    stream.consume(ROWS[4:])
    stream.flush()
    bank.sql("report", f"{TOTAL} WHERE id > 4", stream.table("entries", ROWS))
    line = bank.file(total(ROWS[4:]))

    assert (line["status"], line["reason"], sum(line.rows.values())) == ("proven", "", total(ROWS[4:]))
    told = Downloaded(bank.people.auditor, f"/filings/{line.filing}", bank.folder).verify("--prove")
    assert (told.endswith(ALL_PROVEN), "Assumed: The batches of “entries” up to" in told) == (True, True)
