"""Previews the filing that a file would become."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lineage_app.core.errors import WrongState
from lineage_app.formats.filed_files.statements import Options
from lineage_app.formats.filed_files.values import Reading, Value, read_filed_values
from lineage_app.formats.tables.files import AmbiguousFile, BadLine
from reviews.filings.filed_files.filers import Filers
from reviews.filings.models import Filing, Report
from reviews.filings.queries import latest_unreplaced
from reviews.filings.units import in_words
from tieout_engine.digests import digest_of, sha256
from tieout_engine.errors import BadInput
from tieout_engine.report_lines import Line
from tieout_engine.text import counted, quoted

MAX_ENTITY_LENGTH = 200


class PreviewedLine(NamedTuple):
    definition: Line
    value: Value | None


@dataclass(frozen=True)
class FilingPreview:
    report: Report
    content: bytes
    options: Options
    reading: Reading
    entity: str

    @property
    def lines(self) -> list[PreviewedLine]:
        return [PreviewedLine(line, self.reading.values.get(line.code)) for line in self.report.lines]

    @property
    def bad_lines(self) -> list[BadLine]:
        return self.reading.bad_lines

    @property
    def rounding_in_words(self) -> str:
        return in_words(self.reading.rounding, self.report.currency)

    @cached_property
    def replaces(self) -> Filing | None:
        return latest_unreplaced(self.report, self.entity, self.reading.period)

    @property
    def draft(self) -> Filing | None:
        """Returns the unsigned draft that could take the file's values, and so need not be replaced."""
        draft, unit = self.replaces, (self.report.currency, self.reading.rounding)
        return draft if draft and not draft.is_frozen and (draft.currency, draft.rounding) == unit else None

    @property
    def digest(self) -> str:
        """Returns what binds a confirmation to this preview."""
        return digest_of(sha256(self.content), self.report.definition, self.entity, self.reading)


def preview_filing(report: Report, content: bytes, options: Options, *, entity: str = "") -> FilingPreview:
    """Reads a file as a filing. Without an `entity`, it is the one that the file's filer was last filed under."""
    filers = Filers()
    reading = read_filed_values(
        content, report.lines, options, currency=report.currency, known_as=filers.names_of(entity)
    )
    entity = entity or filers.entity_of(reading.filer)
    if not 0 < len(entity) <= MAX_ENTITY_LENGTH:
        doubt = f"The file's filer, {quoted(entity)}, is too long." if entity else "The file does not name its entity."
        raise AmbiguousFile({"entity": f"{doubt} Give the entity as the pipeline names it."})
    filers.require_entity(reading, entity, is_confirmed=bool(options.filer))
    return FilingPreview(report, content, options, reading, entity)


def require_unchanged(previewed: str, digest: str) -> None:
    if previewed and previewed != digest:
        changed = "The file, an option or the report changed after the preview. Check the new preview, and confirm it."
        raise WrongState(changed, field="digest")


def require_no_bad_lines(bad_lines: list[BadLine], *, skip_bad_lines: bool) -> None:
    if bad_lines and not skip_bad_lines:
        line, message = bad_lines[0]
        count = f"{counted(len(bad_lines), 'line')} could not be read."
        raise BadInput(f"{count} Correct the file, or agree to skip. Line {line:,}: {message}", field="skip_bad_lines")
