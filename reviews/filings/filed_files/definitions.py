"""Previews what a file would make of a report's definition."""

from dataclasses import dataclass
from typing import NamedTuple

from lineage_app.formats.filed_files.definitions import DefinedRow, read_definition
from lineage_app.formats.tables.files import BadLine
from lineage_app.formats.tables.sheets import unguarded
from reviews.filings import footing_rules
from reviews.filings.definitions import MAX_LINES
from reviews.filings.forms import LineForm
from reviews.filings.masked_lines import with_stored_names
from reviews.filings.models import Report
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.report_lines import Line
from tieout_engine.text import quoted


class Change(NamedTuple):
    line: Line
    # new, changed, same or removed
    kind: str


@dataclass(frozen=True)
class DefinitionPreview:
    slug: str
    title: str
    lines: list[Line]
    bad_lines: list[BadLine]
    existing: Report | None
    notes: list[str]

    @property
    def changes(self) -> list[Change]:
        before = {line.code: line for line in self.existing.lines} if self.existing else {}
        changes = []
        for line in self.lines:
            old = before.pop(line.code, None)
            changes.append(Change(line, "new" if old is None else "same" if old == line else "changed"))
        return [Change(line, "removed") for line in before.values()] + changes

    @property
    def digest(self) -> str:
        """Returns what binds a confirmation to this preview, and to the definition that it was compared with."""
        return digest_of(self.slug, self.title, self.lines, self.bad_lines, self.existing and self.existing.definition)


def preview_definition(
    slug: str, content: bytes, *, title: str = "", sheet: str = "", encoding: str = ""
) -> DefinitionPreview:
    existing = Report.objects.filter(slug=slug).first()
    if not (title := title or (existing.title if existing else "")):
        raise BadInput("Give the new report a title.", field="title")
    table = read_definition(content, sheet=sheet, encoding=encoding)
    if len(table.rows) > MAX_LINES:
        raise TooLarge(f"A report can have {MAX_LINES:,} lines at most.", field="file")
    before = {line.code: line for line in existing.lines} if existing else {}
    lines: dict[str, tuple[DefinedRow, Line]] = {}
    bad_lines, unread = list(table.bad_lines), set(table.unread_cells)
    for row in table.rows:
        try:
            line = _line(row, before.get(row.cells["code"]))
            first, its = lines.setdefault(line.code, (row, line))
            # An item can stand in more than one schedule.
            if first is not row and (first.sheet == row.sheet or its.binding != line.binding):
                sheet = f" of the sheet {quoted(first.sheet)}" if first.sheet else ""
                raise BadInput(f"The code {quoted(line.code)} is already on line {first.line:,}{sheet}.")
        except BadInput as problem:
            bad_lines.append(BadLine(row.line, row.misfit or problem.message).on_sheet(row.sheet))
            unread.update(cell.strip() for cell in row.cells.values())
    defined = with_stored_names([line for _, line in lines.values()], list(before.values()))
    # A line whose row could not be read stays as it is, in its place.
    for position, line in enumerate(before.values()):
        if line.code in unread and line.code not in lines:
            defined.insert(position, line)
    if existing and not bad_lines:
        footing_rules.check_rules(existing.rules, lines)
    return DefinitionPreview(slug, title, defined, sorted(bad_lines), existing, table.notes)


def _line(row: DefinedRow, old: Line | None) -> Line:
    # The form trims names, and the API does not. A line that comes back as it was exported must not move.
    if old and row.cells == {name: unguarded(text).lstrip(" ") for name, text in LineForm.initial_for(old).items()}:
        return old
    form = LineForm(row.cells)
    if not form.is_valid():
        raise BadInput(" ".join(f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items()))
    if set(form.line.code) & set("/\\\r\n\t") or not form.line.code.strip("."):
        raise BadInput("Code: It is only dots, or has a slash or a line break.")
    return form.line
