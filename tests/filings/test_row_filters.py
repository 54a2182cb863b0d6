import csv
import io

import pytest

from tests.examination.looking import key_of

pytestmark = pytest.mark.one_database

SQL = "SELECT sum(amount) AS value FROM (FROM entries UNION ALL FROM fees) WHERE kind IN (SELECT kind FROM kinds)"


@pytest.fixture
def line(bank):
    fees = bank.source("fees", rows=[("f1", "a", "credit", "2.00")])
    bank.sql("report", SQL, bank.source(), fees, bank.source("kinds", "kind VARCHAR", [("credit",)], amount=None))
    return bank.file("109.50")


def listed(reader, line, **query):
    return {row["Id"] for row in csv.DictReader(io.StringIO(reader.page(line.path, **query, **{"rows-export": "csv"})))}


@pytest.mark.quick
def test_the_filter_looks_in_every_column_that_is_shown(line, people):
    for text, ids in {"FEES": {"f1"}, "warehouse": {"e1", "e3", "f1"}, "7.5": {"e3"}, "kinds": set()}.items():
        assert listed(people.auditor, line, **{"rows-filter": text}) == ids


def test_a_stale_address_says_so(line, people):
    assert listed(people.auditor, line, source=key_of(line, "fees")) == {"f1"}
    assert "No row of kinds flows into this line" in people.auditor.page(line.path, source=key_of(line, "kinds"))
    page = people.auditor.page(line.path, source="gone", step="gone")
    assert ('id="unknown-source"' in page, 'id="unknown-step"' in page, "Total of 3 rows" in page) == (True,) * 3
    assert 'id="unknown-' not in people.auditor.page(line.path, step=key_of(line, "fees"))
