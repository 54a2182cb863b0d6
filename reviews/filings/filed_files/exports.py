"""Gives a filing out as a workbook, and as a file of codes and values. Either can be uploaded again as it is."""

from collections.abc import Iterator
from decimal import Decimal

from django.db import transaction
from django.http import StreamingHttpResponse

from lineage_app.accounts.models import User
from lineage_app.core.errors import WrongState
from lineage_app.core.web.exports import csv_pieces, download, file_stem
from lineage_app.formats.filed_files.currencies import Currency
from lineage_app.formats.tables.sheets import guarded
from lineage_app.journal import actions as journal
from reviews.filings.edits.outcomes import State
from reviews.filings.edits.queries import results_on
from reviews.filings.filed_files.workbooks import write_workbook
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import find_filing
from tieout_engine import money
from tieout_engine.digests import sha256
from tieout_engine.report_lines import LineKind
from tieout_engine.text import counted

_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_HEADER = ["Entity", "Period end", "Code", "Value", "Unit", "Currency", "Rounded to"]


def export_workbook(reader: User, filing_id: int) -> StreamingHttpResponse:
    filing, lines = _settled(reader, filing_id)
    # An explanation that was signed stays, even if an earlier period has since been amended.
    results = [each if each.explanation else each.as_signed or each for each in results_on(filing, reader)]
    if any(each.state == State.PENDING and each.explanations for each in results):
        raise WrongState("An explained edit is being tested again. Export the filing once that is done.")
    explained = [[each.id, each.message, each.explanation.text] for each in results if each.explanation]
    return _exported(filing, "xlsx", write_workbook(filing, lines, _status(filing), explained), reader)


def export_values(reader: User, filing_id: int) -> StreamingHttpResponse:
    filing, lines = _settled(reader, filing_id)
    return _exported(filing, "csv", write_values(filing, lines), reader)


def write_values(filing: Filing, lines: list[FiledLine]) -> bytes:
    return "".join(csv_pieces(_HEADER, _rows(filing, lines))).encode()


def _settled(reader: User, filing_id: int) -> tuple[Filing, list[FiledLine]]:
    """Returns a filing and its lines. Raises WrongState while their values may yet change by themselves."""
    filing = find_filing(reader, filing_id)
    if pending := filing.progress.pending:
        raise WrongState(f"The filing has {counted(pending, 'pending line')}. Export it once every line is decided.")
    lines = list(filing.lines.all())
    if not Filing.objects.filter(pk=filing.pk, revision=filing.revision, progress__pending=0).exists():
        raise WrongState("The draft has just been changed. Export it once every line is decided.")
    return filing, lines


def _status(filing: Filing) -> str:
    if hasattr(filing, "discard"):
        return "Discarded draft"
    status = f"Signed as {filing.progress.signed_as}" if filing.progress.signed_as else "Draft, not signed"
    return f"{status}, and since replaced" if getattr(filing, "is_replaced", False) else status


@transaction.atomic
def _exported(filing: Filing, suffix: str, content: bytes, reader: User) -> StreamingHttpResponse:
    facts = {"filing": filing.pk, "revision": filing.revision, "status": _status(filing), "format": suffix}
    journal.record("filing_exported", facts | {"hash": f"sha256:{sha256(content)}"}, actor=reader, about=[filing])
    name = file_stem(filing.export_prefix) + ("" if filing.progress.signed_as else "-draft")
    return download(f"{name}.{suffix}", _TYPES[suffix], iter([content]))


def _rows(filing: Filing, lines: list[FiledLine]) -> Iterator[list[str]]:
    unit, rounding = Currency(filing.currency).unit_to_write(filing.unit), money.plain(filing.rounding, places=0)
    for line in lines:
        defined = line.definition
        if line.is_amount:
            described = ["" if line.filed is None else _in_units(line.filed, filing), unit, filing.currency, rounding]
        elif defined.kind == LineKind.COUNT and line.filed is not None:
            described = [str(int(line.filed)), defined.kind, "", ""]
        else:
            value = line.text if line.filed is None else f"{line.filed or line.filed.copy_abs():f}"
            own_unit = defined.unit if defined.kind == LineKind.RATIO else ""
            described = [value, own_unit or defined.kind, "", ""]
        yield list(map(guarded, [filing.entity, str(filing.period), line.code, *described]))


def _in_units(amount: Decimal, filing: Filing) -> str:
    text = money.plain(money.in_units(amount, filing.unit), places=2 if filing.rounding < 1 else 0)
    # With three decimals, 1.234 could be taken for 1234.
    return f"{text}0" if len(text.partition(".")[2]) == 3 else text
