"""A filing's lines, and the adjustments to them."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Self

import msgspec
from django.db import models
from django.db.models import Q
from django.urls import reverse

from lineage_app.core.database.fields import MoneyField
from lineage_app.journal.models import Evidence, Freezable
from reviews.filings.models.filings import Filing
from reviews.filings.models.proofs import LaterProof
from reviews.proposals.models import Proposal
from tieout_engine import money
from tieout_engine.report_lines import Line, LineKind, label_of
from tieout_engine.tables.cells import Cell

_PROOFS = ("proof", "later_proof")


class FiledLineQuerySet(models.QuerySet["FiledLine"]):
    def with_values(self) -> Self:
        """Leaves out the blank lines."""
        return self.exclude(filed=None, text="")

    def numbers(self) -> Self:
        """Leaves out the blank lines and those that hold text."""
        return self.exclude(filed=None)

    def amounts(self) -> Self:
        """Leaves out all but the numbers that are money. Release 1.0.0 had only those, and stated no kind."""
        is_amount = Q(pinned_definition__kind=LineKind.AMOUNT.value) | Q(pinned_definition__kind__isnull=True)
        return self.numbers().filter(is_amount)

    def with_statuses(self) -> Self:
        """Loads each line's proofs, without their traces and cells."""
        return self.select_related(*_PROOFS).defer(*(f"{proof}__cell_json" for proof in _PROOFS))

    def with_proofs(self) -> Self:
        """Loads each line's proofs whole. What several lines share is read and decoded once."""
        shared = (f"{proof}__{part}_document" for proof in _PROOFS for part in ("trace", "hops"))
        return self.select_related(*_PROOFS).prefetch_related(*shared)


class FiledLine(Freezable):
    """One item of a filing's form. It holds a number, holds text, or is blank, which is not a zero."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="lines", db_index=False)
    code = models.CharField(max_length=100)
    position = models.PositiveIntegerField(default=0)
    pinned_definition = models.JSONField()
    filed = MoneyField(null=True)
    text = models.TextField(blank=True, default="")
    is_given = models.BooleanField(default=True, help_text="Otherwise it takes the pipeline's value, as adjusted.")

    objects = FiledLineQuerySet.as_manager()

    class Meta:
        ordering = ["position", "id"]
        constraints = [models.UniqueConstraint(fields=["filing", "code"], name="a_line_is_filed_once")]

    def __str__(self) -> str:
        return self.code

    def get_absolute_url(self) -> str:
        return reverse("line", args=[self.filing_id, self.code])

    @cached_property
    def definition(self) -> Line:
        return msgspec.convert(self.pinned_definition, Line)

    @property
    def label(self) -> str:
        return label_of(self.definition.number, self.definition.title, self.definition.schedule)

    @property
    def short_label(self) -> str:
        """Returns where it stands on the form, and only the last part of its caption."""
        line = self.definition
        column = f"({line.column_title})" if line.column_title and line.column_title[0] != "(" else line.column_title
        return " ".join(filter(None, [line.schedule, line.number, line.title.rpartition(" > ")[2], column]))

    @property
    def export_prefix(self) -> str:
        return f"{self.filing.export_prefix}-{self.code}"

    @property
    def value(self) -> Decimal | str | None:
        """Returns its number or its text, or None if it is blank."""
        return (self.text or None) if self.filed is None else self.filed

    @value.setter
    def value(self, value: Decimal | str | None) -> None:
        self.filed, self.text = (None, value) if isinstance(value, str) else (value, "")

    @property
    def filed_or_zero(self) -> Decimal:
        return money.ZERO if self.filed is None else self.filed

    @property
    def is_amount(self) -> bool:
        return self.definition.kind == LineKind.AMOUNT

    @property
    def scale(self) -> money.Scale:
        return self.definition.scale(self.filing.rounding, self.filing.currency, self.filed)

    @property
    def symbol(self) -> str:
        """Returns its currency's symbol, or its unit if it is not an amount and has one."""
        return (self.scale.prefix + self.scale.suffix).strip()

    @property
    def on_form(self) -> str:
        return self.as_on_form(self.value)

    def as_on_form(self, value: Decimal | str | None) -> str:
        """Returns a value of this line, in any period, as the form shows it. Only an amount is in the filing's unit."""
        if not isinstance(value, Decimal):
            return value or ""
        if not self.is_amount:
            return self.scale.text(value, exact=True)
        places = 2 if self.filing.rounding < 1 else 0
        return money.accounting(money.in_units(value, self.filing.unit), places=places, exact=True)

    @property
    def computed_text(self) -> str:
        return "" if self.proof.computed is None else self.scale.text(self.proof.computed)

    def adjusted_value(self, computed: Decimal | None, adjustments: Sequence[Decimal]) -> Decimal | None:
        """Returns the number to file for this cell and these adjustments. A blank cell without any stays blank."""
        amounts = [*adjustments, *([] if computed is None else [computed])]
        return money.to_nearest(money.total(amounts), self.scale.step) if amounts else None

    def cell_in(self, table: str) -> Cell:
        line, filing = self.definition, self.filing
        return Cell(table, line.column, line.where, filing.period, filing.entity, total=line.total)

    @property
    def since_signing(self) -> LaterProof | None:
        return getattr(self, "later_proof", None)


class Adjustment(Evidence):
    """An amount added to a line by hand, or rolled up into a total. It counts while its proposal is approved.

    A proposal has one for each line that it moves.
    """

    proposal = models.ForeignKey(Proposal, models.PROTECT, related_name="adjustments")
    line = models.ForeignKey(FiledLine, models.PROTECT, related_name="adjustments")
    amount = MoneyField()
    is_rolled_up = models.BooleanField(default=False)
    computed = MoneyField(null=True, help_text="When it was proposed. None for a blank cell.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.proposal)

    @property
    def amount_text(self) -> str:
        return self.line.scale.text(self.amount, exact=True)
