"""Finds the lines that moved past their threshold since the prior period, and the comments that explain them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from operator import attrgetter
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached
from django.core.cache import cache
from django.db.models import Max, QuerySet, TextChoices, prefetch_related_objects
from django.db.models.fields.json import KT

from lineage_app.accounts.models import User
from lineage_app.core.batches import grouped
from lineage_app.journal.models import Subject
from reviews.examination.models import COMMENTED, MovementComment
from reviews.filings import queries, thresholds
from reviews.filings.definitions import Threshold
from reviews.filings.models import REVISED, FiledLine, Filing, LineProof
from reviews.filings.revisions import CAN_LAPSE
from tieout_engine import money
from tieout_engine.digests import digest_of
from tieout_engine.report_lines import LineKind
from tieout_engine.verdicts import Status

# A cached count is named by all that it rests on, so this only frees the memory.
COUNTS_KEPT_SECONDS = 24 * 3600
MAX_CODES_KEPT = 200_000
_same_return = attrgetter("report_id", "entity", "period")


class Shown(TextChoices):
    PAST = "past", "Past the threshold"
    UNCOMMENTED = "uncommented", "Without a comment"
    ALL = "all", "All that moved"


@dataclass
class LineMovement:
    """A line's two values, of which one may be blank, and the comment in force on them."""

    code: str
    kind: str
    prior: Decimal | None
    value: Decimal | None
    prior_filing: Filing
    threshold: Threshold
    # The report sets the threshold, so that a movement past it blocks a signature until it has a comment.
    is_enforced: bool
    comment: MovementComment | None
    line: FiledLine = field(init=False)

    @property
    def amount(self) -> Decimal:
        return money.difference(self.value or money.ZERO, self.prior or money.ZERO)

    @property
    def percent(self) -> Decimal | None:
        """Returns the movement as a percentage of the prior value's size, or None if that is zero or blank."""
        return money.to_nearest(100 * self.amount / abs(self.prior), Decimal("0.1")) if self.prior else None

    @property
    def is_past_threshold(self) -> bool:
        return self.threshold.is_passed(self.kind, self.prior, self.value)

    @property
    def needs_comment(self) -> bool:
        return self.comment is None and self.is_past_threshold

    @property
    def is_blocking(self) -> bool:
        return self.is_enforced and self.needs_comment

    @property
    def digest(self) -> str:
        return digest_of([None if each is None else money.plain(each) for each in (self.prior, self.value)])

    @property
    def summary(self) -> str:
        """Returns the movement as a sentence, such as "It rose by $30.00 (30%), from $100.00 to $130.00."."""
        prior, value = self.written(self.prior), self.written(self.value)
        if self.prior is None or self.value is None:
            return f"It was {prior}, and is now {value}."
        if not self.amount:
            return f"It is unchanged at {value}."
        size = self.written(abs(self.amount)).replace("%", " points")
        share = f" ({money.plain(abs(self.percent), places=0, separators=True)}%)" if self.percent else ""
        return f"It {'rose' if self.amount > 0 else 'fell'} by {size}{share}, from {prior} to {value}."

    @property
    def threshold_in_words(self) -> str:
        return self.threshold.in_words(self.kind, self.line.scale.prefix)

    def written(self, number: Decimal | None) -> str:
        """Formats one of its numbers in full. An amount has cents only if the filing does."""
        scale = self.line.scale._replace(places=2 * (self.line.is_amount and self.line.filing.rounding < 1))
        return "blank" if number is None else scale.text(number, exact=True)

    @property
    def state(self) -> str:
        if self.needs_comment:
            return "comment required" if self.is_enforced else "comment wanted"
        return "commented" if self.comment else "within threshold"


class Uncommented(NamedTuple):
    """How many of a filing's movements lack a comment, and how many of those block its next signature."""

    lines: int = 0
    blocking: int = 0


def movements_on(reader: User, filing: Filing, *, show: str = Shown.PAST) -> list[LineMovement]:
    """Returns the movements past their threshold, or others as `show` says: amounts by size, then counts, then ratios.

    There are none if the reader may not see the prior filing.
    """
    if (prior := queries.prior_filing(reader, filing)) is None:
        return []
    return _with_lines(filing, [each for each in _compare({filing: prior})[filing.pk] if _is_shown(each, show)])


def commented_and_not(filing: Filing, prior: Filing) -> tuple[list[LineMovement], list[str]]:
    """Returns the movements that have a comment, however small, and the codes of those that need one."""
    found = _compare({filing: prior})[filing.pk]
    wanting = [each.code for each in found if each.needs_comment]
    return _with_lines(filing, [each for each in found if each.comment]), wanting


def _with_lines(filing: Filing, found: list[LineMovement]) -> list[LineMovement]:
    lines = {line.code: line for line in filing.lines.filter(code__among=[each.code for each in found])}
    for each in found:
        each.line = lines[each.code]
    ranks = {kind.value: rank for rank, kind in enumerate(LineKind)}
    return sorted(found, key=lambda each: (ranks[each.kind], -abs(each.amount)))


def commented_codes(reader: User, filing: Filing) -> dict[str, bool]:
    """Returns, by code, whether each movement past its threshold has a comment. It loads no line."""
    prior = queries.prior_filing(reader, filing)
    found = _compare({filing: prior})[filing.pk] if prior else []
    return {each.code: each.comment is not None for each in found if each.is_past_threshold}


CAN_LAPSE["comments on movements"] = commented_codes


def commented_codes_for_a_page(reader: User, filing: Filing) -> Mapping[str, bool]:
    """Returns `commented_codes` for a filing that has just been read. It is cached until values or comments change."""
    if (prior := queries.prior_filing(reader, filing)) is None:
        return {}
    return _cached_codes(reader, filing, prior)


# Not in Django's cache, which counts its entries whatever their size.
@cached(
    LRUCache(MAX_CODES_KEPT, getsizeof=lambda codes: 10 + len(codes)),
    key=lambda reader, filing, prior: _cache_keys({filing: prior})[filing.pk],
    lock=Lock(),
)
def _cached_codes(reader: User, filing: Filing, prior: Filing) -> Mapping[str, bool]:
    return commented_codes(reader, filing)


def _is_shown(movement: LineMovement, show: str) -> bool:
    if show == Shown.ALL:
        return movement.prior != movement.value or movement.comment is not None
    return movement.needs_comment if show == Shown.UNCOMMENTED else movement.is_past_threshold


def movement_on_line(reader: User, line: FiledLine) -> LineMovement | None:
    """Returns a line's movement, however small, or None if there is nothing to compare it with."""
    if (prior := queries.prior_filing(reader, line.filing)) is None:
        return None
    if found := next(iter(_compare({line.filing: prior}, line.code)[line.filing_id]), None):
        found.line = line
    return found


def comments_on(movement: LineMovement) -> list[MovementComment]:
    """Returns the line's comments, newest first, including those on values that it no longer has."""
    made = _comments([movement.line.filing], movement.code).filter(line__filing__lte=movement.line.filing_id)
    return list(made.filter(prior_period=movement.prior_filing.period).reverse())


def count_uncommented(filings: Sequence[Filing]) -> dict[int, Uncommented]:
    """Returns the counts for each filing, by its id. Select their `progress`.

    A home page asks about every unfinished filing, so a count is cached until its values or comments change.
    """
    priors = _priors_of(filings)
    keys = _cache_keys(priors)
    known = cache.get_many(keys.values())
    counted = {}
    for pk, found in _compare({each: prior for each, prior in priors.items() if keys[each.pk] not in known}).items():
        wanting = [each for each in found if each.needs_comment]
        counted[keys[pk]] = Uncommented(len(wanting), sum(each.is_enforced for each in wanting))
    cache.set_many(counted, COUNTS_KEPT_SECONDS)
    known |= counted
    return {each.pk: known[keys[each.pk]] if each.pk in keys else Uncommented() for each in filings}


def _priors_of(filings: Sequence[Filing]) -> dict[Filing, Filing]:
    """Returns the first of each filing's `earlier_filings`, whoever may see it."""
    standing = Filing.objects.filter(~queries.is_replaced(), report__among={each.report_id for each in filings})
    standing = standing.filter(entity__in={each.entity for each in filings}).select_related("progress")
    series = attrgetter("report_id", "entity")
    alike = grouped(standing.defer("footing", "named_runs").order_by("-period", "id") if filings else (), series)
    priors = ((each, next((one for one in alike[series(each)] if one.period < each.period), None)) for each in filings)
    return {filing: prior for filing, prior in priors if prior}


def _cache_keys(priors: Mapping[Filing, Filing]) -> dict[int, str]:
    names = {each.pk: Subject.name_of(each) for pair in priors.items() for each in pair}
    entries = Subject.objects.filter(record__among=names.values(), entry__kind__in=[REVISED, COMMENTED])
    latest = entries.values_list("record").annotate(Max("entry"), Max("entry__received_at")) if names else ()
    changed = {record: last for record, *last in latest}

    def state(filing: Filing) -> object:
        return filing.pk, filing.created_at, filing.revision, filing.progress.pending, changed.get(names[filing.pk])

    return {each.pk: f"uncommented-{digest_of(state(each), state(prior))}" for each, prior in priors.items()}


def _compare(priors: Mapping[Filing, Filing], code: str | None = None) -> dict[int, list[LineMovement]]:
    """Returns each filing's lines that have a number in it or in its prior filing, or just the line with a code."""
    if not priors:
        return {}
    values = _values({each.pk for pair in priors.items() for each in pair}, code)
    prefetch_related_objects(list(priors), "form_document")
    comments = grouped(_comments(priors, code), lambda comment: _same_return(comment.line.filing))
    return {
        filing.pk: list(_movements(filing, prior, values, comments[_same_return(filing)]))
        for filing, prior in priors.items()
    }


class _Value(NamedTuple):
    kind: str
    filed: Decimal | None
    # The pipeline has yet to give it.
    is_awaited: bool


def _values(filing_ids: Collection[int], code: str | None) -> defaultdict[int, dict[str, _Value]]:
    lines = FiledLine.objects.filter(filing__among=filing_ids)
    lines = lines if code is None else lines.filter(code=code)
    pending = LineProof.objects.filter(line__in=lines.filter(is_given=False, filed=None), status=Status.PENDING)
    awaited = set(pending.values_list("pk", flat=True))
    found: defaultdict[int, dict[str, _Value]] = defaultdict(dict)
    rows = lines.values_list("pk", "filing", "code", KT("pinned_definition__kind"), "filed")
    for pk, filing, each, kind, filed in rows:
        found[filing][each] = _Value(kind or LineKind.AMOUNT.value, filed, pk in awaited)
    return found


def _comments(filings: Iterable[Filing], code: str | None) -> QuerySet[MovementComment]:
    """Returns the comments on any filing of these reports, entities and periods."""
    reports, entities, periods = map(set, zip(*map(_same_return, filings), strict=True))
    same = Filing.objects.filter(report__among=reports, entity__in=entities, period__in=periods)
    made = MovementComment.objects.filter(line__filing__in=same).select_related("line", "made_by")
    made = made.defer("line__pinned_definition").prefetch_related("line__filing")
    return made if code is None else made.filter(line__code=code)


def _movements(
    filing: Filing, prior: Filing, values: Mapping[int, Mapping[str, _Value]], comments: Iterable[MovementComment]
) -> Iterator[LineMovement]:
    # A replacement or an amendment keeps the comments on the values that it leaves alone.
    in_force = {
        (each.line.code, each.prior_value, each.value): each
        for each in comments
        if each.line.filing_id <= filing.pk and each.prior_period == prior.period
    }
    stated, usual = thresholds.by_line(filing.form), thresholds.default_for(filing.rounding)
    for code, now in values[filing.pk].items():
        then = values[prior.pk].get(code) or _Value(now.kind, None, False)
        is_comparable = now.kind != LineKind.AMOUNT or prior.currency == filing.currency
        has_number = now.kind != LineKind.TEXT and (now.filed, then.filed) != (None, None)
        if has_number and is_comparable and not (now.is_awaited or then.is_awaited):
            threshold, comment = stated.get(code, usual), in_force.get((code, then.filed, now.filed))
            yield LineMovement(code, now.kind, then.filed, now.filed, prior, threshold, code in stated, comment)
