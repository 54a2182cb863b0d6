import pytest

from tests.support.chains import Chain
from tests.support.tables import from_rows

MONEY = {"row_key": "id", "amount": "amount"}


@pytest.fixture(scope="session")
def ledger(tmp_path_factory):
    """Small, with what trips a tracer: NULLs, repeats, a zero, an offsetting pair, fan-out and unmatched rows."""
    folder = tmp_path_factory.mktemp("ledger")
    entries = [
        (1, "a", "credit", "100.00", "2026-07-01"),
        (2, "a", "debit", "30.25", "2026-08-01"),
        (3, "a", "credit", "100.00", "2026-07-01"),
        (4, "b", "credit", "7.50", "2026-09-30"),
        (5, "b", "debit", None, "2026-09-01"),
        (6, "c", "credit", "-100.00", "2026-10-01"),
        (7, None, "credit", "11.11", "2026-06-01"),
        (8, "z", None, "45.67", None),
        (9, "c", "credit", "0.00", "2026-05-01"),
    ]
    return [
        from_rows(
            folder, "entries", "id INT, account TEXT, kind TEXT, amount DECIMAL(18,4), day DATE", entries, tags=MONEY
        ),
        from_rows(
            folder,
            "fees",
            "id INT, account TEXT, amount DECIMAL(18,4)",
            [(1, "a", "2.00"), (2, "q", "3.30")],
            tags=MONEY,
        ),
        from_rows(
            folder,
            "accounts",
            "account TEXT, product TEXT, rate DECIMAL(9,6)",
            [("a", "checking", "1.083417"), ("b", "savings", "0.5"), ("c", None, None), ("d", "savings", "2")],
        ),
        from_rows(folder, "owners", "account TEXT, share DECIMAL(3,2)", [("a", "0.25"), ("a", "0.70"), ("b", "1.00")]),
    ]


@pytest.fixture
def chain(tmp_path):
    return Chain(tmp_path)


@pytest.fixture
def entries(ledger):
    return ledger[0]


@pytest.fixture
def accounts(ledger):
    return ledger[2]
