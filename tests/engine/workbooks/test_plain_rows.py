import zipfile
from dataclasses import astuple

import pytest

from tests.engine.workbooks.books import some_loans, write
from tieout_engine.errors import BadInput
from tieout_engine.workbooks import plain_rows, reading

SHEET = "xl/worksheets/sheet1.xml"
ROWS = 150
FORGED = "".join(f'<row r="{n}"><c r="A{n}"><v>7</v></c></row>' for n in range(ROWS + 2, ROWS + 300))
END = "</sheetData>"
ID, FORMULA = '<c r="A90"><v>89</v></c>', "<f>C90*2</f>"
# What to replace in a sheet, and with what.
CHANGES = {
    "none": ("", ""),
    "blank": (ID, ""),
    "styled_blank": (ID, '<c r="A90" s="1"/>'),
    "true": (ID, '<c r="A90" t="b"><v>1</v></c>'),
    "error": (ID, '<c r="A90" t="e"><v>#N/A</v></c>'),
    "text": (ID, '<c r="A90" t="str"><v>a_x000D_b</v></c>'),
    "entity": (ID, '<c r="A90" t="str"><v>a&amp;b</v></c>'),
    "accent": (ID, '<c r="A90" t="str"><v>é</v></c>'),
    "infinite": (ID, '<c r="A90"><v>1e999</v></c>'),
    "no_such_string": (ID, '<c r="A90" t="s"><v>999</v></c>'),
    "other_row": (ID, '<c r="A91"><v>89</v></c>'),
    "twice": (ID, ID + ID),
    "wider": ('</row><row r="91"', '<c r="Z90"><v>1</v></c></row><row r="91"'),
    "hidden": ('<row r="90"', '<row r="90" hidden="1"'),
    "repeated_row": ('<row r="90"', '<row r="89"></row><row r="90"'),
    "odd_formula": (FORMULA, "<f>IF(C90&gt;0,1,2)</f>"),
    "typed_over": (FORMULA, ""),
    "shared": (FORMULA, '<f t="shared" ref="F90:F91" si="0">C90*2</f>'),
    "copy": (FORMULA, '<f t="shared" si="0"/>'),
    "array": (FORMULA, '<f t="array" ref="F90:F95">C90:C95*2</f>'),
    "short_columns": (END, FORGED + END),
    "comment": (END, f"<!--{FORGED}-->{END}"),
    "cdata": (END, f"<![CDATA[{FORGED}]]>{END}"),
    "nested": (END, f"<other>{FORGED}</other>{END}"),
    "after": (END, END + FORGED),
}


def cells_in(path):
    try:
        cells = reading.read_book(path)[0]
    except BadInput as refusal:
        return str(refusal)
    values = {column: [(type(each), each) for each in held] for column, held in cells.values.items()}
    return values, {n: list(map(astuple, each)) for n, each in cells.blocks.items()}, cells.hidden, cells.filled


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write(tmp_path_factory.mktemp("plain"), {}, loans=some_loans(ROWS), helpers={"double": "=C#*2"})


@pytest.mark.parametrize("change", CHANGES)
def test_rows_read_in_bulk_are_as_the_parser_has_them(change, original, tmp_path, monkeypatch):
    old, new = (each.encode() for each in CHANGES[change])
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(path := tmp_path / "changed.xlsx", "w") as target:
        assert old in source.read(SHEET)
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new) if name == SHEET else source.read(name))
    parsed, parse = [], reading._Reader._row
    monkeypatch.setattr(reading._Reader, "_row", lambda *given: parsed.append(1) or parse(*given))
    monkeypatch.setattr(reading, "_CHUNK", 4096)
    in_bulk, singly = cells_in(path), len(parsed)
    monkeypatch.setattr(plain_rows, "MAX_COLUMNS", 0)
    assert in_bulk == cells_in(path)
    assert singly < 0.7 * (len(parsed) - singly)
