"""Compares a filing with a copy of what was filed, such as the regulator's."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from lineage_app.formats.filed_files.statements import Options, loose_name
from lineage_app.formats.filed_files.values import Reading, Value, read_filed_values
from reviews.filings.filed_files.filers import Filers
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.models import FiledLine, Filing
from tieout_engine import money
from tieout_engine.digests import sha256

_ANSWERS = {"true": "yes", "yes": "yes", "false": "no", "no": "no"}


class MatchedLine(NamedTuple):
    """A filed line beside the file's value, which is None where it is blank. A blank does not agree with a zero."""

    line: FiledLine
    value: Value | None

    @property
    def code(self) -> str:
        return self.line.code

    @property
    def difference(self) -> Decimal | None:
        amount = self.value.amount if self.value else None
        return None if amount is None or self.line.filed is None else money.difference(amount, self.line.filed)

    @property
    def agrees(self) -> bool:
        if self.value and isinstance(text := self.value.filed, str):
            # Programs differ in how they end a line, and XBRL writes Yes as true.
            return _as_compared(text) == _as_compared(self.line.text)
        return self.difference == 0


def _as_compared(text: str) -> list[str]:
    return _ANSWERS.get(text.casefold(), text).splitlines()


@dataclass(frozen=True)
class Match:
    reading: Reading
    # Those that differ come first.
    lines: list[MatchedLine]
    hash: str
    # Byte for byte. None where the filing was typed in.
    is_the_kept_file: bool | None
    # The file names the entity, or a filer that has been filed under it.
    is_filer_known: bool

    @property
    def differing(self) -> int:
        return sum(not line.agrees for line in self.lines)

    @property
    def agrees(self) -> bool:
        """Returns whether every line agrees and was read. One that could not be read may have held another value."""
        return not (self.differing or self.reading.bad_lines)


def match_filing(filing: Filing, content: bytes, options: Options) -> Match:
    """Compares a filing with a file, for the filing's entity and period and by the lines that it was made with."""
    filed = list(filing.lines.all())
    filers, options = Filers(), replace(options, period=filing.period)
    known_as = filers.names_of(filing.entity)
    defined = [line.definition for line in filed]
    reading = read_filed_values(content, defined, options, currency=filing.currency, known_as=known_as)
    filers.require_entity(reading, filing.entity, is_confirmed=bool(options.filer))
    lines = [MatchedLine(line, reading.values.get(line.code)) for line in filed]
    lines = sorted((each for each in lines if each.line.value is not None or each.value), key=lambda each: each.agrees)
    its_hash, kept = f"sha256:{sha256(content)}", FiledFile.objects.filter(filing=filing).first()
    is_filer_known = loose_name(reading.filer) in map(loose_name, known_as)
    return Match(reading, lines, its_hash, kept.stored_as == its_hash if kept else None, is_filer_known)
