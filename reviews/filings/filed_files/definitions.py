"""Previews what a file would make of a report's definition."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from lineage_app.formats.filed_files.definitions import DefinedRow, read_definition
from lineage_app.formats.filed_files.kinds import proposed_kind
from lineage_app.formats.tables.files import BadLine
from lineage_app.formats.tables.sheets import unguarded
from reviews.filings import footing_rules
from reviews.filings.definition_serializers import MAX_CAPTION
from reviews.filings.definitions import MAX_LINES
from reviews.filings.filed_files.bindings import BindingRule, Coverage, coverage_of
from reviews.filings.line_cells import LABELS, cells_of, check_cell, kind_in_words, read_kind, read_selector
from reviews.filings.line_changes import Change, changes_between
from reviews.filings.line_reader import LineReader
from reviews.filings.masked_lines import with_stored_names
from reviews.filings.models import Report
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.money import DOLLAR
from tieout_engine.report_lines import Line, LineKind
from tieout_engine.text import quoted, shortened

_OF_THE_CELL = ("namespace", "dataset", "column", "where", "total")


@dataclass(frozen=True)
class DefinitionPreview:
    slug: str
    title: str
    currency: str
    lines: list[Line]
    # Their titles, by code.
    schedules: dict[str, str]
    # The codes of the lines whose kinds were proposed from their captions, amounts included.
    guessed: set[str]
    bad_lines: list[BadLine]
    existing: Report | None
    notes: list[str]

    @cached_property
    def changes(self) -> list[Change]:
        return changes_between(self.existing.lines if self.existing else [], self.lines)

    @property
    def change_counts(self) -> dict[str, int]:
        return dict(Counter(change.kind for change in self.changes))

    @property
    def kind_counts(self) -> dict[str, int]:
        return dict(Counter(map(kind_in_words, self.lines)))

    @cached_property
    def proposed_kinds(self) -> dict[str, str]:
        """Returns the kinds that were proposed, by code, except for amounts."""
        guessed = (line for line in self.lines if line.code in self.guessed and line.kind != LineKind.AMOUNT)
        return {line.code: kind_in_words(line) for line in guessed}

    @cached_property
    def coverage(self) -> Coverage:
        return coverage_of(self.lines)

    @cached_property
    def digest(self) -> str:
        """Returns what binds a confirmation to this preview, and to the definition that it was compared with."""
        wanted = self.slug, self.title, self.currency, self.lines, list(self.schedules.items()), self.bad_lines
        return digest_of(*wanted, self.existing and self.existing.definition)


def preview_definition(
    slug: str,
    content: bytes,
    *,
    title: str = "",
    currency: str = "",
    sheet: str = "",
    encoding: str = "",
    kinds: str = "",
    **binding: str | bool,
) -> DefinitionPreview:
    """Reads a file of lines. `kinds` corrects some lines' kinds, and `binding` has the arguments of `_rule`."""
    existing = Report.objects.filter(slug=slug).first()
    if not (title := title or (existing.title if existing else "")):
        raise BadInput("Give the new report a title.", field="title")
    before = {line.code: line for line in existing.lines} if existing else {}
    maker = _LineMaker(before, _rule(**binding), _corrections(kinds))  # type: ignore[arg-type]
    table = read_definition(content, sheet=sheet, encoding=encoding, has_rule=maker.rule is not None)
    if len({row.cells["code"] for row in table.rows}) > MAX_LINES:
        raise TooLarge(f"A report can have {MAX_LINES:,} lines at most.", field="file")
    bad_lines, unread = list(table.bad_lines), set(table.unread_cells)
    for row in table.rows:
        try:
            maker.add(row)
        except BadInput as problem:
            if problem.field == "dataset" and "dataset" not in row.cells:
                needs = "The file does not say where the values come from. Give the dataset that has them."
                raise BadInput(needs, field="dataset") from problem
            message = f"{LABELS[problem.field]}: {problem.message}" if problem.field else problem.message
            bad_lines.append(BadLine(row.line, row.misfit or message).on_sheet(row.sheet))
            unread.update(cell.strip() for cell in row.cells.values())
    if unknown := sorted(maker.corrections.keys() - maker.lines.keys() - unread):
        raise BadInput(f"The file has no line {quoted(unknown[0])}.", field="kinds")
    defined = with_stored_names(list(maker.lines.values()), list(before.values()))
    # A line whose row could not be read stays as it is, in its place.
    for position, line in enumerate(before.values()):
        if line.code in unread and line.code not in maker.lines:
            defined.insert(position, line)
    if existing and not bad_lines:
        footing_rules.check_rules(existing.rules, maker.lines)
    titles = existing.form.titles if existing else {}
    currency = currency or (existing.currency if existing else DOLLAR)
    return DefinitionPreview(
        slug, title, currency, defined, titles | maker.titles, maker.guessed, sorted(bad_lines), existing, table.notes
    )


def _rule(
    *,
    namespace: str = "",
    dataset: str = "",
    value_column: str = "",
    code_column: str = "",
    where: str = "",
    total: bool = False,
) -> BindingRule | None:
    if not dataset:
        if namespace or value_column or code_column or where or total:
            raise BadInput("Give the dataset that the lines come from.", field="dataset")
        return None
    if bool(value_column) != bool(code_column):
        both = "Give the columns of the values and of the codes. Leave both empty if each code has a column."
        raise BadInput(both, field="code_column" if value_column else "value_column")
    try:
        selector = read_selector(where)
    except BadInput as problem:
        raise BadInput(problem.message, field="where") from problem
    return BindingRule(LineReader().dataset(namespace, dataset), value_column, code_column, selector, total)


def _corrections(kinds: str) -> dict[str, str]:
    try:
        pairs = read_selector(kinds)
    except BadInput as problem:
        raise BadInput("Write code = kind, with a semicolon between several.", field="kinds") from problem
    try:
        return {code: read_kind(kind or "") for code, kind in pairs.items()}
    except BadInput as problem:
        raise BadInput(problem.message, field="kinds") from problem


@dataclass
class _LineMaker:
    """Makes a line of each row. What a row has no column for stays as the report has it."""

    before: Mapping[str, Line]
    rule: BindingRule | None
    corrections: Mapping[str, str]
    lines: dict[str, Line] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    guessed: set[str] = field(default_factory=set)
    _first_rows: dict[str, DefinedRow] = field(default_factory=dict)
    _reader: LineReader = field(default_factory=LineReader)

    def add(self, row: DefinedRow) -> None:
        code = row.cells["code"] if row.cells["code"] in self.before else row.cells["code"].strip()
        if code in self.lines:
            self._add_place(code, row)
        else:
            self.lines[code], self._first_rows[code] = self._line(code, row), row
        if title := row.cells.get("schedule_title", "").strip():
            self.titles.setdefault(row.cells.get("schedule", "").strip(), shortened(title, MAX_CAPTION))

    def _line(self, code: str, row: DefinedRow) -> Line:
        old, cells = self.before.get(code), dict(row.cells)
        names_its_cell = any(cells.get(name, "").strip() for name in ("dataset", "column", "where"))
        if code in self.corrections:
            cells["kind"] = self.corrections[code]
            cells["unit"] = "" if old is None or old.unit == "%" else old.unit
        elif not cells.get("kind", "").strip():
            cells.pop("kind", None)
            if old is None and (self.rule or "dataset" not in cells):
                kind = proposed_kind(code, cells["title"], cells.get("column_title", ""))
                cells["kind"] = LineKind.AMOUNT if names_its_cell and kind == LineKind.TEXT else kind
                self.guessed.add(code)
        if "schedule" in cells:
            cells.setdefault("also_at", "")  # the rows that repeat it will say
        if old:  # the reader trims names, and the API does not, so a cell that comes back as it was is left alone
            same = {
                name for name, text in cells_of(old).items() if cells.get(name) in (text, unguarded(text).lstrip(" "))
            }
            cells = {name: text for name, text in cells.items() if name not in same}
        line = self._reader.read(cells, old)
        if line.kind == LineKind.TEXT and not names_its_cell:
            line = replace(line, dataset=None, column="", where={}, total=False)
        elif self.rule:
            line = _bound(line, self.rule, {name for name in _OF_THE_CELL if row.cells.get(name, "").strip()})
        check_cell(line)
        return line

    def _add_place(self, code: str, row: DefinedRow) -> None:
        """Takes a repeated code for the same item in another schedule. Raises BadInput if it cannot be that."""
        first, line = self._first_rows[code], self.lines[code]
        again = self._reader.read(
            {name: text for name, text in row.cells.items() if text.strip() and name != "also_at"}
        )
        is_elsewhere = again.schedule not in (place.schedule for place in line.places)
        compared = (name for name in (*_OF_THE_CELL, "kind") if row.cells.get(name, "").strip())
        is_alike = all(row.cells[name].strip() == first.cells.get(name, "").strip() for name in compared)
        if not (is_alike and (is_elsewhere or first.sheet != row.sheet)):
            sheet = f" of the sheet {quoted(first.sheet)}" if first.sheet else ""
            raise BadInput(f"The code {quoted(code)} is already on line {first.line:,}{sheet}.")
        if is_elsewhere:
            self.lines[code] = replace(line, also_at=[*line.also_at, again.places[0]])


def _bound(line: Line, rule: BindingRule, own: set[str]) -> Line:
    """Returns the line with the rule's cell, except for the parts that its row names itself."""
    is_placed = not own.isdisjoint(["column", "where"])
    return replace(
        line,
        dataset=line.dataset if "dataset" in own else rule.dataset,
        column=line.column if "column" in own else rule.column_of(line.code),
        where=line.where if "where" in own else {} if is_placed else rule.row_of(line.code),
        total=line.total if "total" in own else rule.total and not is_placed,
    )
