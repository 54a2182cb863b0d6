"""A long trace is decoded once for all the pages that show it."""

import msgspec

from reviews.filings.models import Document
from tieout_engine.digests import sha256
from tieout_engine.traces import Table, Trace


def read_afresh(trace):
    content = msgspec.json.encode(trace)
    return Document(sha256(content), content.decode()).trace


def test_long_traces_are_cached_by_their_content():
    one, other = (Trace({str(n): Table(n, "", "", name, "", True, [], []) for n in range(2000)}) for name in "ab")
    assert (read_afresh(one), read_afresh(other)) == (one, other)
    assert read_afresh(one) is read_afresh(one)
