import pytest

from tests.support import tables
from tests.support.chains import Chain

ENTRIES = (
    "id INTEGER, kind VARCHAR, amount DECIMAL(18,2), rate DECIMAL(18,6), units INTEGER, big BIGINT, ratio FLOAT8, "
    "day DATE, booked TIMESTAMPTZ"
)
ROWS = [
    (1, "loan", "100.50", "1.085000", 7, 7, "2.5", "2026-01-31", "2026-09-30 23:30:00+00"),
    (2, "loan", "-30.25", "0.006700", -7, 2, "0.125", "2026-09-30", "2026-10-01 02:00:00+00"),
    (3, "de_posit", "10000000000.01", "151.333333", 2, 5_000_000_000, "-3.5", "2024-02-29", "2026-03-08 07:30:00+00"),
    (4, "deXposit", "0.05", "3.000000", 0, 0, "0", "2026-12-31", "2026-01-01 00:00:00+00"),
    (5, None, None, None, None, None, None, None, None),
]


@pytest.fixture(scope="session")
def entries(tmp_path_factory):
    tags = {"system_of_record": "", "row_key": "id", "amount": "amount"}
    return tables.from_rows(tmp_path_factory.mktemp("dialects"), "entries", ENTRIES, ROWS, tags=tags)


@pytest.fixture
def chain(tmp_path):
    return Chain(tmp_path)
