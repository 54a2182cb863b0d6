"""Small good inputs for the fuzzer to start from."""

import io
import zipfile
from datetime import date

from openpyxl.workbook.defined_name import DefinedName

from tests.filings.filed_files.files import workbook
from tests.support.events import dataset, event

HASH, TIME = "sha256:" + "a" * 64, "2026-10-01T04:00:00Z"
_TABLE = dataset("a", snapshot=HASH, fields={"id": "INT"}, tags={"row_key": "id"}, lineage={"id": "b.id"})
_PARAMETERS = {"password": "x", "url": "postgres://ana:x@db/books?pwd=x"}
EVENT = event("COMPLETE", "j", "r", TIME, inputs=[_TABLE], outputs=[_TABLE], sql="FROM b", parameters=_PARAMETERS)
RUN_LOG = {
    "run_id": "r",
    "job": {"namespace": "n", "name": "j"},
    "transform_version": "v",
    "input_snapshot": HASH,
    "output_snapshot": [{"namespace": "n", "name": "a", "snapshot": HASH, "fields": [{"name": "id"}], "tags": []}],
    "parameters": _PARAMETERS,
    "ended_at": TIME,
}
_MODEL = {
    "unique_id": "model.p.a",
    "resource_type": "model",
    "alias": "a",
    "relation_name": "a",
    "compiled_code": "FROM a",
    "depends_on": {"nodes": ["source.p.b"]},
    "config": {"unique_key": ["id"], "tags": ["reference"], "meta": {"report": "R"}},
    "columns": {"id": {"meta": {"line": "1", "amount": True}}},
}
DBT = {
    "manifest": {"nodes": {"model.p.a": _MODEL}, "sources": {"source.p.b": {"resource_type": "source", "name": "b"}}},
    "results": {
        "metadata": {"invocation_id": "i", "generated_at": TIME},
        "args": {"which": "run", "vars": {"entity": "e"}},
        "results": [{"unique_id": "model.p.a", "status": "error", "timing": [{"name": "execute"}]}],
    },
    "catalog": {"nodes": {"model.p.a": {"columns": {"id": {"name": "id", "type": "INT", "index": 1}}}}},
}
SNAPSHOT = 'id,amount,day\né,"1,234.50",9/30/2026 2:05 PM\nb,(7),30-Sep-2026\n'
SHEET = f"""Run ID,Job,Version,Inputs,Output dataset,Output,Parameters,Reporting date,Started,Ended,Status
r,n/j,v,n/a={HASH};s3://b/c,d,{HASH},a=1; b_date=1 Oct 2026,30.09.2026,10/13/2026 2:05 PM,2026-10-14T04:00Z,OK
,,,x=y,,,"{{""c"": 1}}"
"""
DEFINITION = "code,title,namespace,dataset,column,where\nA1,Total,n,report,amount,kind=a\n"
SHEET_PART = "xl/worksheets/sheet1.xml"
_ROWS = [["Run", "Job", "Version", "Input", "Output", "Ended"], [1, "j", 1.5, "=A1", True, date(2026, 10, 1)]]
with zipfile.ZipFile(io.BytesIO(workbook(Runs=_ROWS))) as _archive:
    WORKBOOK = {
        name: _archive.read(name) for name in _archive.namelist() if name.startswith("xl/") and "theme" not in name
    }
_FORM = [
    ["corp", 0.5, "=ROUND(SUMIFS(loans!C:C,loans!B:B,A1)*VLOOKUP(A1,A1:B2,2,0),2)", "=IF(C1>0,MAX(C1:C2),-Total)"],
    ["mort", 2, "=SUMPRODUCT((loans!$B$2:$B$3=A2)*loans!$D$2:$D$3)", "=SUBTOTAL(9,C1:C2)/SUM({1,2})+INDEX(B1:B2,2)"],
]
_LOANS = [["id", "kind", "amount", "half"], [1, "corp", 10.5, "=C2/2"], [2, "mort", 7, "=C3/2"]]
_NAMES = {name: DefinedName(name, attr_text=f"form!${column}$2") for name, column in (("Total", "C"), ("Net", "D"))}
with zipfile.ZipFile(
    io.BytesIO(workbook(lambda book: book.defined_names.update(_NAMES), form=_FORM, loans=_LOANS))
) as _archive:
    REPORT = {name: _archive.read(name) for name in _archive.namelist() if "theme" not in name}
REPORT_PARTS = [SHEET_PART, "xl/worksheets/sheet2.xml", "xl/workbook.xml"]
