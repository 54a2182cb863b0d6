"""Reads the values that edits need, from the filing itself, from other filings, and from the entity's group."""

import json
import re
from collections.abc import Collection, Mapping
from datetime import date
from fractions import Fraction
from typing import NamedTuple, Self

from django.db.models import Q
from msgspec import Struct

from lineage_app.formats.formulas.entities import Filer
from lineage_app.formats.formulas.syntax import in_quotes, unquoted
from lineage_app.formats.formulas.trees import Item, Value
from reviews.entities.groups import GROUPS, Groups
from reviews.filings.edits.definitions import code_among
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import is_replaced
from tieout_engine import money
from tieout_engine.text import quoted
from tieout_engine.verdicts import Status

# The key of the filing itself. Another's is its report and period, as in "ffiec-031/2026-06-30", and then any
# other entity, as in "ffiec-031/2026-06-30@bank_002".
OWN = ""
_KEY = re.compile(r"(.*?)/([0-9]{4}-[0-9]{2}-[0-9]{2})(?:@(.+))?", re.DOTALL)
# The one value of the source `GROUPS`: the codes of the entity's subsidiaries, in JSON.
SUBSIDIARIES = "subsidiaries"
_FIELDS = "filing", "code", "filed", "text", "is_given", "proof__status"
# Stands for a value that the pipeline has yet to give.
PENDING = "?"


class Source(Struct):
    """The filing that stands for one report, period and entity, if there is one, and some of its values."""

    filing: int | None = None
    is_frozen: bool = False
    # By code, as a formula would spell them. A blank is empty, and a line that the filing lacks is None.
    literals: dict[str, str | None] = {}

    def literal(self, code: str) -> str | None:
        return self.literals.get(code_among(self.literals, code))


class Place(NamedTuple):
    """A report, period and entity, for which at most one filing stands."""

    slug: str
    period: date
    entity: str

    @classmethod
    def of(cls, filing: Filing) -> Self:
        return cls(filing.report.slug, filing.period, filing.entity)

    @classmethod
    def named(cls, key: str, reader: Filing) -> Self:
        """Returns the place that one of a filing's sources has this key for."""
        parts = _KEY.fullmatch(key)
        assert parts
        return cls(parts[1], date.fromisoformat(parts[2]), parts[3] or reader.entity)

    def key_for(self, entity: str) -> str:
        """Returns the key by which this entity's filings read it."""
        return f"{self.slug}/{self.period}" + f"@{self.entity}" * (self.entity != entity)

    def in_words(self, reader: Filing) -> str:
        """Returns how it differs from the filing that reads it, as in "of fr-y9c for 2026-06-30"."""
        by, of = f"by {quoted(self.entity)} " * (self.entity != reader.entity), f"of {self.slug} "
        return f"{by}{of * (self.slug != reader.report.slug)}for {self.period}"


class Rounded(NamedTuple):
    currency: str
    unit: Fraction


def source_of(item: Item, filing: Filing) -> str:
    """Returns the key of the filing that an item is read from."""
    slug = filing.report.slug if item.report.lower() in ("", filing.report.slug) else item.report
    place = Place(slug, item.period.end(filing.period), item.entity or filing.entity)
    return OWN if place == Place.of(filing) else place.key_for(filing.entity)


def filer_of(filing: Filing, sources: Mapping[str, Source]) -> Filer:
    """Returns the filing's entity, with the subsidiaries that the sources have for it."""
    listed = sources[GROUPS].literals[SUBSIDIARIES] if GROUPS in sources else None
    return Filer(filing.entity, json.loads(listed or "[]"), filing.period)


def read_sources(
    filing: Filing, wanted: Mapping[str, Collection[str]], known: Mapping[str, Source] = {}
) -> dict[str, Source]:
    """Returns today's values of the codes that are wanted from each key.

    A signed filing cannot change, so one in `known` is not read again.
    """
    places = {key: Place.named(key, filing) for key in wanted if key not in (OWN, GROUPS)}
    standing = _standing_for(places.values())
    sources = {key: Source(*standing.get(each._replace(slug=each.slug.lower()), ())) for key, each in places.items()}
    sources |= {key: Source(*standing[each]) for key, each in places.items() if each in standing}
    sources |= {OWN: Source(filing.pk, filing.is_frozen)} if OWN in wanted else {}
    kept = {key: old for key, old in known.items() if old.is_frozen and old.filing == sources[key].filing}
    unread = {source.filing: source.literals for key, source in sources.items() if source.filing and key not in kept}
    own = {each for key in wanted for code in wanted[key] for each in (code, code.upper())}
    # A parent may have hundreds of subsidiaries, and reads few of their lines.
    foreign = [key for key, each in places.items() if each.entity != filing.entity]
    codes = {each for key in foreign for code in wanted[key] for each in (code, code.upper())}
    lines = FiledLine.objects.filter(filing__among=unread, code__among=own).order_by()
    lines = lines.filter(Q(filing__entity=filing.entity) | Q(code__among=codes)) if foreign else lines
    for pk, code, number, text, is_given, status in lines.values_list(*_FIELDS):
        if status == Status.PENDING and not is_given:
            unread[pk][code] = PENDING
        else:
            unread[pk][code] = (text and in_quotes(text)) if number is None else money.plain(number, places=0)
    for source in sources.values():
        source.literals = unread.get(source.filing or 0, {})
    if GROUPS in wanted:
        subsidiaries = Groups.approved().subsidiaries_of(filing.entity, filing.period)
        sources[GROUPS] = Source(literals={SUBSIDIARIES: json.dumps(subsidiaries)})
    return sources | kept


def _standing_for(places: Collection[Place]) -> dict[Place, tuple[int, bool]]:
    """Returns the id of the latest unreplaced filing for each of these places, and whether it is signed."""
    if not places:
        return {}
    entities, periods = {each.entity for each in places}, {each.period for each in places}
    filings = Filing.objects.filter(~is_replaced(), entity__among=entities, period__in=periods).order_by("pk")
    rows = filings.values_list("report__slug", "period", "entity", "pk", "is_frozen")
    return {Place(slug, period, entity): (pk, is_frozen) for slug, period, entity, pk, is_frozen in rows}


def amounts_among(
    filing: Filing, sources: Mapping[str, Source], codes: Collection[str], *, is_across_entities: bool
) -> dict[tuple[int | None, str], Rounded]:
    """Returns, by filing and code, the currency and the rounding of each amount for which either can matter."""
    filings = Filing.objects.filter(pk__among={source.filing for source in sources.values() if source.filing})
    filings = filings if is_across_entities else filings.exclude(currency=filing.currency)
    rounded = {
        each.pk: Rounded(each.currency, Fraction(each.rounding)) for each in filings.only("currency", "rounding")
    }
    spellings = {each for code in codes for each in (code, code.upper())}
    lines = FiledLine.objects.filter(filing__among=rounded, code__among=spellings) if rounded else ()
    return {(line.filing_id, line.code): rounded[line.filing_id] for line in lines if line.is_amount}


def value_in(literal: str) -> Value:
    return unquoted(literal) if is_text(literal) else Fraction(literal)


def is_text(literal: str) -> bool:
    return literal.startswith('"')
