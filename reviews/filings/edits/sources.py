"""Reads the values that edits need, from the filing itself and from the entity's other filings."""

from collections.abc import Collection, Mapping
from datetime import date
from fractions import Fraction

from msgspec import Struct

from lineage_app.formats.formulas.syntax import in_quotes, unquoted
from lineage_app.formats.formulas.trees import Item, Value
from reviews.filings.edits.definitions import code_among
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import is_replaced
from tieout_engine import money
from tieout_engine.verdicts import Status

# The key of the filing itself. Another's is its report and period, as in "ffiec-031/2026-06-30".
OWN = ""
# Stands for a value that the pipeline has yet to give.
PENDING = "?"


class Source(Struct):
    """The filing that stands for one report and period, if there is one, and some of its values."""

    filing: int | None = None
    is_frozen: bool = False
    # By code, as a formula would spell them. A blank is empty, and a line that the filing lacks is None.
    literals: dict[str, str | None] = {}

    def literal(self, code: str) -> str | None:
        return self.literals.get(code_among(self.literals, code))


def key_of(filing: Filing) -> str:
    """Returns the key by which other filings read this one."""
    return f"{filing.report.slug}/{filing.period}"


def source_of(item: Item, filing: Filing) -> str:
    """Returns the key of the filing that an item is read from."""
    slug = filing.report.slug if item.report.lower() in ("", filing.report.slug) else item.report
    key = f"{slug}/{item.period.end(filing.period)}"
    return OWN if key == key_of(filing) else key


def read_sources(filing: Filing, keys: Collection[str], known: Mapping[str, Source] = {}) -> dict[str, Source]:
    """Returns today's values for each key. A signed filing cannot change, so one in `known` is not read again."""
    found: dict[str, tuple[int | None, bool]] = {OWN: (filing.pk, filing.is_frozen)}
    if periods := {date.fromisoformat(key.rpartition("/")[2]) for key in keys if key != OWN}:
        others = Filing.objects.filter(~is_replaced(), entity=filing.entity, period__in=periods).order_by("pk")
        for slug, period, pk, is_frozen in others.values_list("report__slug", "period", "pk", "is_frozen"):
            found[f"{slug}/{period}"] = pk, is_frozen
    sources = {key: Source(*found.get(key) or found.get(key.lower(), (None, False))) for key in keys}
    kept = {key: old for key, old in known.items() if old.is_frozen and old.filing == sources[key].filing}
    unread = {source.filing: source.literals for key, source in sources.items() if source.filing and key not in kept}
    fields = "filing", "code", "filed", "text", "is_given", "proof__status"
    lines = FiledLine.objects.filter(filing__among=unread).order_by()
    for pk, code, number, text, is_given, status in lines.values_list(*fields):
        if status == Status.PENDING and not is_given:
            unread[pk][code] = PENDING
        else:
            unread[pk][code] = (text and in_quotes(text)) if number is None else money.plain(number, places=0)
    for source in sources.values():
        source.literals = unread.get(source.filing or 0, {})
    return sources | kept


def foreign_amounts(filing: Filing, sources: Mapping[str, Source]) -> dict[tuple[int | None, str], str]:
    """Returns the currency of each amount that is in another than this filing's, by its own filing and its code."""
    others = {source.filing for source in sources.values() if source.filing} - {filing.pk}
    foreign = Filing.objects.filter(pk__in=others).exclude(currency=filing.currency)
    return {
        (each.pk, line.code): each.currency
        for each in foreign.prefetch_related("lines")
        for line in each.lines.all()
        if line.is_amount
    }


def value_in(literal: str) -> Value:
    return unquoted(literal) if is_text(literal) else Fraction(literal)


def is_text(literal: str) -> bool:
    return literal.startswith('"')
