from decimal import Decimal

import pytest

from lineage_app.proofs.rows import trusted_queries
from tests.support import tables
from tieout_engine.backends.values import parquet


@pytest.mark.parametrize("order", ["", "amount DESC, file_row_number"])
@pytest.mark.parametrize("step", [1, 3, 20, 999])
def test_a_streamed_query_gives_every_row_once_and_in_order(tmp_path, monkeypatch, settings, order, step):
    monkeypatch.setattr(trusted_queries, "ROWS_AT_ONCE", 5)
    sql = "SELECT i, CAST(i % 7 AS DECIMAL(38, 12)) AS amount, [i::TEXT, NULL] AS fields FROM range(100) t(i)"
    file = parquet(tables.from_query(tmp_path, "rows", sql).path)
    query = f"SELECT file_row_number, amount, fields, NULL FROM {file} WHERE i % ? = 0"
    expected = [(i, Decimal(i % 7), [str(i), None], None) for i in range(0, 100, step)]
    if order:
        expected.sort(key=lambda row: -row[1])
    assert list(trusted_queries.stream_query(query, [step], order=order)) == expected
    assert not list(settings.TIEOUT_HOME.glob("scratch/*"))
