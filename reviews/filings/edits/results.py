"""One edit of one filing, as a reader is shown it."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from django.urls import reverse
from django.utils.http import urlencode

from lineage_app.core.batches import grouped
from lineage_app.formats.formulas.syntax import code_text, parse
from lineage_app.formats.formulas.trees import Item
from reviews.filings import footing_rules
from reviews.filings.definitions import Edit, EditKind
from reviews.filings.edits.definitions import code_among
from reviews.filings.edits.models import Explanation
from reviews.filings.edits.outcomes import Outcome, State
from reviews.filings.edits.sources import OWN, Source, filer_of, is_text, source_of
from reviews.filings.models import Filing
from tieout_engine import money
from tieout_engine.digests import digest_of


class Operand(NamedTuple):
    """An item of a formula with its value. It has none if it was not reported, or the reader may not see it."""

    written: str
    code: str
    literal: str = ""
    # The filing that has the line.
    filing: int | None = None
    is_withheld: bool = False

    @property
    def shown(self) -> str:
        if not self.literal or is_text(self.literal):
            return self.literal or (self.written if self.is_withheld else "not reported")
        return money.plain(Decimal(self.literal), places=0, separators=True)

    def get_absolute_url(self) -> str:
        return reverse("line", args=[self.filing, self.code]) if self.filing else ""


@dataclass
class Result:
    filing: Filing
    edit: Edit
    outcome: Outcome
    sources: Mapping[str, Source]
    # Every explanation that the edit has been given, oldest first.
    explanations: Sequence[Explanation] = ()
    # The keys of the sources whose values the reader may not see.
    withheld: Container[str] = ()
    # What the first signature was given under, where that differs from today's result.
    as_signed: "Result | None" = None

    @property
    def id(self) -> str:
        return self.edit.id

    @property
    def kind(self) -> EditKind:
        return self.edit.kind

    @property
    def message(self) -> str:
        return self.edit.message

    @property
    def formula(self) -> str:
        return self.edit.formula

    @property
    def state(self) -> State:
        return State.EXPLAINED if self.explanation else self.outcome.state

    @property
    def reason(self) -> str:
        """Returns why it was not run."""
        if self.outcome.state == State.PENDING:
            return "It is waiting to be tested on the latest values."
        if self.outcome.reason and any(key in self.withheld for key in self.outcome.reads):
            return "It could not be worked out. It reads another filing, whose values are not shown here."
        return self.outcome.reason

    @property
    def codes(self) -> list[str]:
        """Returns the codes that it uses of the filing itself."""
        return self.outcome.reads.get(OWN, [])

    @property
    def is_rule(self) -> bool:
        return footing_rules.is_rule(self.edit)

    @cached_property
    def explanation(self) -> Explanation | None:
        """Returns the latest explanation that was given for these very values."""
        if self.outcome.state != State.FAILED or self.kind != EditKind.QUALITY:
            return None
        return next((each for each in reversed(self.explanations) if each.digest == self.digest(each.salt)), None)

    @property
    def lapsed(self) -> Explanation | None:
        """Returns the last explanation of an edit that now fails on other values."""
        return self.explanations[-1] if self.explanations and self.state == State.FAILED else None

    @property
    def may_be_explained(self) -> bool:
        """Returns whether it takes an explanation. One that a signature may rest on is never replaced."""
        states = [State.FAILED] if self.filing.is_frozen else [State.FAILED, State.EXPLAINED]
        return self.kind == EditKind.QUALITY and self.state in states

    def digest(self, salt: str = "") -> str:
        """Returns a digest of the formula and its values, whichever filings of their periods hold them."""
        reads = sorted(self.outcome.reads.items())
        values = [(key, code, self.sources[key].literals[code] or "") for key, codes in reads for code in codes]
        return digest_of(salt, self.formula, values)

    @cached_property
    def parts(self) -> list[str | Operand]:
        """Returns the formula's text, with an operand in the place of each item."""
        return [self.formula] if self.outcome.state == State.PENDING else list(self._parts())

    @property
    def operands(self) -> list[Operand]:
        return list({part.written: part for part in self.parts if isinstance(part, Operand)}.values())

    @property
    def filled_in(self) -> str:
        """Returns the formula with each value in the place of its item."""
        return "".join(part if isinstance(part, str) else part.literal or part.written for part in self.parts)

    def get_absolute_url(self) -> str:
        return f"{reverse('filing-edits', args=[self.filing.pk])}?{urlencode({'edit': self.id})}"

    def _parts(self) -> Iterator[str | Operand]:
        formula, done = parse(self.formula), 0
        read = grouped(filer_of(self.filing, self.sources).fit(formula).items, attrgetter("start"))
        # An item that is not read for this entity stays as it is written.
        for item in (item for item in formula.items if item.start in read):
            yield self.formula[done : item.start]
            written, done, each_read = self.formula[item.start : item.stop], item.stop, read[item.start]
            if any(source_of(each, self.filing) in self.withheld for each in each_read):
                yield Operand(written, item.code, is_withheld=True)
            elif each_read[0].entity == item.entity:
                yield self._operand(item, written)
            else:  # one value for each subsidiary, in braces as a spreadsheet writes a list
                for number, each in enumerate(each_read):
                    yield ", " if number else "{"
                    yield self._operand(each, f"{written}@{code_text(each.entity)}")
                yield "}"
        yield self.formula[done:]

    def _operand(self, item: Item, written: str) -> Operand:
        source = self.sources[source_of(item, self.filing)]
        literal = source.literals[code := code_among(source.literals, item.code)]
        filing = None if literal is None else source.filing
        return Operand(written, code, literal or ("0" if self.is_rule else ""), filing)
