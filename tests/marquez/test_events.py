import json

import pytest

from tests.marquez.conftest import at
from tests.support.bank import settle
from tests.support.events import dataset, event


@pytest.fixture
def read(people):
    return lambda query="": people.auditor.api("GET", f"/events/lineage?{query}").getvalue()


def test_run_events_are_listed_by_time(pipeline, bank, read):
    bank.send({"eventType": "quarantined"}, {"eventTime": at(1), "dataset": dataset("no run")})
    assert json.loads(read()) == {"events": pipeline[::-1], "totalCount": 5}
    assert json.loads(read("sortDirection=ASC&offset=1&limit=2")) == {"events": pipeline[1:3], "totalCount": 5}
    period = "after=2026-10-01T04:00:00.000+02:00&before=2026-10-01T04:00:00Z"
    assert json.loads(read(period)) == {"events": [pipeline[2], pipeline[1]], "totalCount": 2}


@pytest.mark.parametrize(
    ("number", "encoding", "expected"),
    [
        ("0.10000000000000000001", "utf-16", b"0.10000000000000000001"),
        ("NaN", "utf-8", b"null"),
        ("1e999", "utf-8", b"null"),
    ],
)
def test_an_event_keeps_its_bytes_where_they_are_valid_json(people, read, number, encoding, expected):
    text = json.dumps(event("START", "j", "r", at(1)) | {"extra": "?"}).replace('"?"', number)
    people.engineer.api("POST", "/lineage", text.encode(encoding))
    settle()
    assert read().endswith(b'"extra": %b}],"totalCount":1}' % expected)
