"""The limits on a file leave room for the longest report."""

import pytest

from lineage_app.formats.filed_files.definitions import read_definition
from reviews.filings.definitions import MAX_LINES

CAPTION = "Loans and lease financing receivables > " * 8


@pytest.mark.slow
def test_the_longest_report_can_be_uploaded_with_long_captions():
    rows = (f"C{n},{CAPTION},warehouse,call_report,value,code = C{n}\n" for n in range(MAX_LINES))
    table = read_definition("".join(["Code,Caption,Namespace,Dataset,Column,Row\n", *rows]).encode())
    assert (len(table.rows), table.bad_lines) == (MAX_LINES, [])
