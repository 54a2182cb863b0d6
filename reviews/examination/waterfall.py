"""Lays a movement out as a waterfall: a row for each bar, each starting where the one above ended."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

from django.urls import reverse

from reviews.examination.movements import Movement
from reviews.filings.models import FiledLine
from tieout_engine import money

WIDTH, ROW, LEFT, RIGHT = 1200, 44, 310, 1030
# The share of the axis kept for the two filed values' own bars, where it does not start at zero.
STUB = Decimal("0.2")


@dataclass
class Entry:
    """A row of the picture and of its table."""

    title: str
    cause: str
    cause_label: str
    amount: Decimal | None
    running: Decimal
    rows: int | None = None
    address: str | None = None
    # The amount, without the noise that it has from the values that it lies between.
    shown: Decimal | None = None
    label: str = ""
    x: int = 0
    width: int = 0
    end: int = 0
    y: int = 0


class Waterfall:
    width = WIDTH

    def __init__(self, movement: Movement) -> None:
        prior, line, bars = movement.prior, movement.line, movement.bars
        levels = list(
            accumulate((bar.amount for bar in bars), lambda a, b: money.total([a, b]), initial=prior.filed_or_zero)
        )
        self.entries = [Entry(_title(prior), "filed", "", None, levels[0])]
        for bar, level in zip(bars, levels[1:], strict=True):
            address = reverse("row-list", args=[line.filing_id, line.code, f"moved-{bar.name}"]) if bar.rows else None
            self.entries.append(Entry(bar.title, bar.cause, bar.cause.label, bar.amount, level, bar.rows, address))
        self.entries.append(Entry(_title(line), "filed", "", None, line.filed_or_zero))
        for entry in self.entries:
            entry.shown = entry.amount and money.without_noise(entry.amount, max(map(abs, levels)))
            entry.label = line.scale.text(entry.running if entry.shown is None else entry.shown)
            entry.label = f"+{entry.label}" if entry.shown and entry.shown > 0 else entry.label
        self.entries[0].address, self.entries[-1].address = prior.get_absolute_url(), line.get_absolute_url()
        self.height = ROW * len(self.entries)
        self._place(levels)

    def _place(self, levels: list[Decimal]) -> None:
        """Positions the bars. A movement is small beside a balance, so the axis starts near the levels."""
        low, high = min(levels), max(levels)
        margin = (high - low) * STUB or max(abs(low), Decimal(1))
        base = min(max(low - margin, Decimal(0)), high + margin)
        self.is_cut = base != 0
        low, high = min(low, base), max(high, base)

        def x_of(level: Decimal) -> int:
            return LEFT + round((level - low) / ((high - low) or 1) * (RIGHT - LEFT))

        for number, entry in enumerate(self.entries):
            start = x_of(base if entry.amount is None else entry.running - entry.amount)
            entry.end, entry.y = x_of(entry.running), number * ROW
            entry.x, entry.width = min(start, entry.end), max(abs(entry.end - start), 2)


def _title(line: FiledLine) -> str:
    return f"{'Blank' if line.filed is None else 'Filed'} for {line.filing.period}{line.filing.amended_note}"
