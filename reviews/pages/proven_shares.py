"""Works out how much of each filing is proven, by its number of lines and by their value."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import groupby
from operator import itemgetter
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache
from django.db.models import prefetch_related_objects

from lineage_app.core.batches import batches, grouped
from reviews.filings import roll_ups
from reviews.filings.definitions import Form
from reviews.filings.edits.totals import totals_of
from reviews.filings.models import FiledLine, Filing, LaterProof
from tieout_engine import money
from tieout_engine.digests import digest_of_set
from tieout_engine.verdicts import Status

FILINGS_AT_ONCE = 30


class Share(NamedTuple):
    proven: Decimal
    total: Decimal

    @property
    def percent(self) -> Decimal | None:
        """Returns it to one decimal, rounded down, so that only all of it is 100."""
        (a, b), (c, d) = self.proven.as_integer_ratio(), self.total.as_integer_ratio()
        return Decimal(1000 * a * d // (b * c)).scaleb(-1) if self.total else None


class Proven(NamedTuple):
    filing: Filing
    lines: Share
    value: Share


# A signed filing's value changes only with the lines that have lost their proof since.
_signed_values: LRUCache[object, Share] = LRUCache(20_000)
_lock = Lock()


def proven_shares(filings: Sequence[Filing]) -> list[Proven]:
    """Returns each filing's shares. Load them with their `progress` and `freeze`.

    A line that was signed as proven, and is not on later evidence, counts as not proven.
    """
    later = LaterProof.objects.filter(line__filing__among=[each.pk for each in filings])
    later = later.filter(status__in=[Status.BROKEN, Status.RECORDED], line__proof__status=Status.PROVEN)
    by_filing = grouped(later.values_list("line__filing", "line__code"), itemgetter(0))
    lost = {each.pk: frozenset(code for _, code in by_filing[each.pk]) for each in filings}
    keys = {each.pk: (each.pk, each.freeze.digest, digest_of_set(lost[each.pk])) for each in filings if each.is_frozen}
    with _lock:
        values = {pk: _signed_values[key] for pk, key in keys.items() if key in _signed_values}
    values |= _values_of([each for each in filings if each.pk not in values], lost)
    with _lock:
        _signed_values.update({key: values[pk] for pk, key in keys.items()})

    def lines_of(filing: Filing) -> Share:
        counts = filing.progress.counts
        return Share(Decimal(counts[Status.PROVEN] - len(lost[filing.pk])), Decimal(sum(counts.values())))

    return [Proven(each, lines_of(each), values[each.pk]) for each in filings]


def _values_of(filings: list[Filing], lost: dict[int, frozenset[str]]) -> dict[int, Share]:
    """Adds up each filing's amounts without their signs. A total counts only for what its parts do not hold."""
    totals, values = _totals_of(filings), {each.pk: Share(money.ZERO, money.ZERO) for each in filings}
    for ids in batches(values, FILINGS_AT_ONCE):
        lines = FiledLine.objects.filter(filing__among=ids).amounts().order_by("filing")
        for pk, group in groupby(lines.values_list("filing", "code", "filed", "proof__status"), itemgetter(0)):
            rows = list(group)
            own = roll_ups.own_amounts({code: filed or money.ZERO for _, code, filed, _ in rows}, totals[pk])
            proven = {code for _, code, _, status in rows if status == Status.PROVEN} - lost[pk]
            values[pk] = Share(_size(own[code] for code in proven), _size(own.values()))
    return values


def _totals_of(filings: list[Filing]) -> dict[int, dict[str, roll_ups.ByCode]]:
    """Returns each filing's totals, worked out once for all that share a form and its rules."""
    alike = grouped(filings, lambda each: (each.form_document_id, str(each.footing))).values()
    prefetch_related_objects([first for first, *_ in alike], "form_document")
    found: dict[int, dict[str, roll_ups.ByCode]] = {}
    for first, *others in alike:
        if not first.form_document:  # it has no edits, and its form would read its lines
            first.form = Form()
        found |= dict.fromkeys((each.pk for each in (first, *others)), roll_ups.without_loops(totals_of(first)))
    return found


def _size(amounts: Iterable[Decimal]) -> Decimal:
    return money.total(each.copy_abs() for each in amounts)
