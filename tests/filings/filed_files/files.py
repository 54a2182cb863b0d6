"""Small files, written as filers and finance teams write them."""

import io

from openpyxl import Workbook

from tieout_engine.report_lines import Line

CODES = ["RCON2170", "RCON2200", "RCON3123"]
LINES = [Line(code, code) for code in CODES]
TABLE = """Schedule RC as of 2026-09-30
Dollar amounts in thousands

Code,Caption,Value
RCON2170,Total assets,"1,204,218"
RCON2200,Dépôts,"4,218"
RCON3123,Allowance,(35)
"""
SDF = """Call Date;Bank RSSD Identifier;MDRM #;Value;Last Update;Short Definition;Call Schedule;Line Number
20260930;77001;RCON2170;1204218;20261020;"Total assets; all offices;RC;12
20260930;77001;RCON2200;4218;20261020;Dépôts; domestic;RC;13a
20260930;77001;RCOA7204;10.18%;20261020;Leverage ratio;RCRI;31
20260930;77001;RCON3123;-35;20261020;Allowance;RC;4c
"""
BULK = """\
"IDRSSD"\tRCON2170\tRCON2200\tRCON3123\tRIAD4521\t
\tASSETS\tDEPOSITS\tALLOWANCE\tOTHER\t
9\t1\t2\t3\t4\t
77001\t1204218\t4218\t-35\t\t
"""


def context(name, day="2026-09-30", filer="77001", segment=""):
    entity = f'<entity><identifier scheme="urn:rssd">{filer}</identifier>{segment}</entity>'
    return f'<context id="{name}">{entity}<period><instant>{day}</instant></period></context>'


def fact(code, value, context="now", unit="USD"):
    return f'<c:{code} contextRef="{context}" unitRef="{unit}" decimals="0">{value}</c:{code}>'


def xbrl(*parts):
    """The first part is on line 3."""
    measures = {"USD": "iso4217:USD", "EUR": "iso4217:EUR", "PURE": "pure"}
    units = "".join(f'<unit id="{name}"><measure>{measure}</measure></unit>' for name, measure in measures.items())
    root = f'<xbrl xmlns="http://www.xbrl.org/2003/instance" xmlns:c="urn:concepts:2026">{context("now")}{units}'
    return "\n".join(['<?xml version="1.0" encoding="utf-8"?>', root, *parts, "</xbrl>"])


XBRL = xbrl(fact("RCON2170", 1204218000), fact("RCON2200", 4218000), fact("RCON3123", -35000))


def workbook(edit=None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book)
    book.save(content := io.BytesIO())
    return content.getvalue()
