import csv

import pytest

from lineage_app.proofs.rows.engine import workspace
from lineage_app.snapshots import store
from tieout_engine.backends.values import parquet
from tieout_engine.names import Field
from tieout_engine.tables.conversion import TypeMismatch, as_parquet
from tieout_engine.traces import Table

pytestmark = pytest.mark.many_cases

MONEY, RATE = "DECIMAL(18,2)", "DECIMAL(9,3)"


def converted(folder, kind, written, separator=",", beside="1"):
    with (path := folder / "export.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["other", "value"], *([beside, each] for each in written)])
    snapshot, _ = store.add([path.read_bytes()])
    table = Table(0, "t", "n", "t", snapshot, True, [Field("other", MONEY), Field("value", kind)], [], None, None)
    with workspace() as space:
        space.open(files=[result := as_parquet(table, space)])
        return [value for (value,) in space.rows(f"SELECT CAST(value AS VARCHAR) FROM {parquet(result)}")]


@pytest.mark.parametrize(
    ("kind", "written", "meant"),
    [
        (MONEY, ["1.234", "-5,5", "", "1.000.000,25"], ["1234.00", "-5.50", None, "1000000.25"]),
        (MONEY, ["1,234", "($5.50)", "7-", "−2"], ["1234.00", "-5.50", "-7.00", "-2.00"]),
        (MONEY, ["1\u00a0234,50", "12"], ["1234.50", "12.00"]),
        (MONEY, ["1.250", "0.500"], ["1.25", "0.50"]),
        (RATE, ["1.250", "2.125"], ["1.250", "2.125"]),
        (RATE, ["1,250", "0,5", "2,25"], ["1.250", "0.500", "2.250"]),
        ("BIGINT", ["1,000", "12"], ["1000", "12"]),
        ("DOUBLE", ["0,123456789012345"], ["0.123456789012345"]),
        ("BOOLEAN", ["TRUE", "False", "Yes", "n"], ["true", "false", "true", "false"]),
        ("DATE", ["01/02/2026", "13/2/2026", "2026-03-04"], ["2026-02-01", "2026-02-13", "2026-03-04"]),
        ("DATE", ["1/2/2026 12:00:00 AM", "9/30/2026"], ["2026-01-02", "2026-09-30"]),
        ("DATE", ["30-SEP-2026", "Wednesday, September 30, 2026", "20260930"], ["2026-09-30"] * 3),
        ("TIMESTAMP", ["9/30/2026 12:05 AM", "9/1/2026 2:05:07 pm"], ["2026-09-30 00:05:00", "2026-09-01 14:05:07"]),
        ("TIME", ["12:30 PM"], ["12:30:00"]),
        ("VARCHAR", ["1,234", "01/02/2026"], ["1,234", "01/02/2026"]),
    ],
    ids=str,
)
def test_a_column_is_read_by_the_convention_that_all_of_it_shows(tmp_path, kind, written, meant):
    assert converted(tmp_path, kind, written) == meant


@pytest.mark.parametrize(
    ("kind", "written", "line", "reason"),
    [
        (MONEY, ["12", "1,234"], 3, "could be thousands or a fraction"),
        (MONEY, ["12", "1.500"], 3, "could be thousands or a fraction"),
        (MONEY, ["1,500", "12,34"], 2, "could be thousands or a fraction"),
        (RATE, ["1,125", "2,250", "1.5"], 2, "could be thousands or a fraction"),
        (MONEY, ["1.50", "1,50"], 3, "another way than the values above"),
        (MONEY, ["1,50", "1,2345"], 3, "does not fit"),
        (MONEY, ["1,50", "-"], 3, "does not fit"),
        (MONEY, ["1,23,456.00"], 2, "does not fit"),
        ("DATE", ["03/03/2026", "01/02/2026"], 3, "could have the day or the month first"),
        ("DATE", ["13/01/2026", "01/13/2026"], 3, "another way"),
        ("DATE", ["30.09.2026", "01/02/2026"], 3, "another way"),
        ("DATE", ["9/30/26"], 2, "does not fit"),
        ("DATE", ["9/30/2026 1:00 PM"], 2, "does not fit"),
        ("TIMESTAMP", ["9/30/2026 1:00 PM EST"], 2, "does not fit"),
    ],
    ids=str,
)
def test_a_column_in_doubt_is_refused_with_the_way_to_settle_it(tmp_path, kind, written, line, reason):
    with pytest.raises(TypeMismatch, match=f"On line {line}, “value” .*{reason}.* Write the column like"):
        converted(tmp_path, kind, written)


@pytest.mark.parametrize("saved", [{"separator": ";"}, {"beside": "1,50"}])
def test_a_point_is_doubted_in_a_file_that_may_have_decimal_commas(tmp_path, saved):
    with pytest.raises(TypeMismatch, match="could be thousands or a fraction"):
        converted(tmp_path, RATE, ["1.250", "7"], **saved)
