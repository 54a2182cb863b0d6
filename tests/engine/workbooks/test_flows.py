"""A workbook's column lineage, and its rows in a trace of what would have been."""

from msgspec import structs

from lineage_app.proofs.rows.engine import workspace
from tests.engine.workbooks.books import PERIOD, RATES, proved, rows_of, some_loans, source, trace_of, write
from tests.support import proofs, tables
from tieout_engine.backends.base import Limits
from tieout_engine.hops.single_hop import run_hop
from tieout_engine.traces import Workbook
from tieout_engine.workbooks.questions import logic_of

WEIGHTED = {"weighted": "=C#*VLOOKUP(B#,rates!$A$1:$B$3,2,FALSE)"}
# Each with the columns whose values can reach it, and those that only choose among them.
FLOWS = {
    '=SUMIFS(loans!C:C,loans!B:B,"corp")': ("amount", "kind"),
    '=SUMIF(loans!B2:B61,"corp",loans!C2)': ("amount", "kind"),
    "=SUMPRODUCT((loans!D2:D61>46300)*loans!C2:C61*loans!E2:E61)": ("amount share", "due"),
    "=SUM(loans!F2:F61)": ("amount", "kind"),
    "=VLOOKUP(7,loans!A2:C61,2,FALSE)": ("kind", "amount id"),
    "=INDEX(loans!B2:B61,MATCH(7,loans!A2:A61,0))": ("kind", "id"),
    "=IF(COUNTA(loans!A2:A61)>9,B1,0)": ("amount", "id kind"),
    '=INDIRECT("loans!B2")': ("amount due id kind share", ""),
    "=rates!B1": ("", ""),
}


def test_each_output_has_the_pasted_columns_behind_it(tmp_path):
    path = write(tmp_path, {f"out_{n}": (formula, 0) for n, formula in enumerate(FLOWS)}, helpers=WEIGHTED)
    flows = logic_of(path, ["bank.loans"], PERIOD, Limits(), fields=["form!B1"]).flows

    def behind(output):
        own = [each for each in flows if each.output == output]
        return tuple(" ".join(sorted(each.header for each in own if each.is_direct == way)) for way in (True, False))

    assert {formula: behind(f"out_{n}") for n, formula in enumerate(FLOWS)} == FLOWS
    assert (behind("form!B1"), {each.input for each in flows}) == (("amount", "kind"), {"bank.loans"})


def test_run_on_other_rows_it_is_followed_to_those(tmp_path):
    path = write(tmp_path, {"total": ("=SUM(loans!F2:F61)", 0)}, helpers=WEIGHTED)
    saved = Workbook(proofs.stored(tables.Table("result", path, {})).snapshot)
    trace = trace_of(path, source(tmp_path, loans := some_loans(70)[3:]), workbook=saved)
    with workspace() as space:
        trace.tables["result"] = structs.replace(trace.tables["result"], snapshot=run_hop(trace, "result", space))
    found = proved(trace, ["total"])["total"]
    assert (found.status, found.rows) == ("proven", rows_of(lambda loan: RATES[loan.kind], loans))
