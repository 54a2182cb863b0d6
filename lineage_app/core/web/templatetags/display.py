"""How amounts, times, hashes and SQL look on every page."""

import re
import textwrap
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.sql import SqlLexer

from lineage_app.core.web.secrets import masker
from lineage_app.formats.secrets.errors import kind_of_error
from lineage_app.formats.secrets.masker import Role
from tieout_engine import money

MAX_HIGHLIGHTED_LENGTH = 50_000
_SHAPES = {"proven": "✓", "recorded": "◆", "broken": "✕", "pending": "○", "plain": "●"}
_SHAPES |= {"agreed": "■", "notable": "!"}
# The states of everything but proof. None of them is proof, so none looks like it.
_APPEARANCE = {
    **dict.fromkeys(
        ("complete", "declared", "done", "revoked", "expired", "withdrawn", "lapsed", "closed", "passed"),
        "plain",
    ),
    **dict.fromkeys(("approved", "prepared", "reviewed", "attested", "ready"), "agreed"),
    **dict.fromkeys(
        ("awaiting a decision", "returned", "waived", "read this", "not run", "outcome unknown"), "notable"
    ),
    **dict.fromkeys(("failed", "aborted", "quarantined", "rejected", "failed validation"), "broken"),
    **dict.fromkeys(("open", "overdue", "blocked", "unfinished"), "broken"),
    **dict.fromkeys(("blank", "entered"), "plain"),
    "not signed": "pending",
    "measured": "plain",
    **dict.fromkeys(("partly measured", "not measured"), "notable"),
    "within tolerance": "plain",
    "outside tolerance": "broken",
    "no trial balance": "broken",
    "no computed value yet": "pending",
    "agrees": "agreed",
    "comment required": "broken",
    "comment wanted": "notable",
    "commented": "agreed",
    "within threshold": "plain",
    "explained": "agreed",
    "differs": "broken",
    **dict.fromkeys(("material", "still rests on the error", "amendment discarded", "matches no row"), "broken"),
    **dict.fromkeys(("immaterial", "not misstated", "matched"), "plain"),
    **dict.fromkeys(("amended", "not to be amended"), "agreed"),
    **dict.fromkeys(("measuring", "being amended"), "pending"),
    "not judged": "notable",
    "unapproved": "broken",
    "stopped": "broken",
    "retrying": "pending",
    "errored": "broken",
    **dict.fromkeys(("warned", "skipped"), "notable"),
    **dict.fromkeys(("blank", "entered"), "plain"),
    **dict.fromkeys(("replaced", "discarded", "retired", "dismissed"), "plain"),
    **dict.fromkeys(("running", "validating", "draft"), "pending"),
}
register = template.Library()
register.filter(kind_of_error)


@register.filter
def amount(value: Decimal | None, beside: Decimal | None = None) -> str:
    """Formats an amount without floating-point noise. For a difference, `beside` is one of its operands."""
    return "–" if value is None else money.accounting(money.without_noise(value, beside))


@register.filter
def exact_amount(value: Decimal) -> str:
    return money.accounting(value, exact=True)


def float_text(text: str | None) -> str | None:
    """Leaves out the noise in a double as DuckDB prints it. One with an exponent stays as it is."""
    if text and re.fullmatch(r"-?\d+\.\d{5,}", text):
        return money.plain(money.without_noise(Decimal(text)))
    return text


@register.filter
def number(value: Decimal | int | None) -> str:
    return "–" if value is None else money.accounting(Decimal(value), places=0)


@register.filter
def sentence(text: str) -> SafeString:
    """Renders a message, with what it puts in backticks as code."""
    return mark_safe(re.sub(r"`(\w+)`", r"<code>\1</code>", escape(text)))


@register.filter
def in_full(value: Decimal, scale: money.Scale) -> str:
    """Formats one of a line's numbers with its currency or unit."""
    return scale.text(value)


@register.filter
def digits(value: Decimal, scale: money.Scale) -> str:
    """Formats one of a line's numbers exactly, for a column whose heading has the unit."""
    return money.accounting(value, places=scale.places, exact=True)


@register.filter
def moment(value: datetime | None) -> str:
    if not value:
        return "–"
    value = value.astimezone(UTC)
    day, time = value.isoformat(" ", "seconds")[:19].split()
    return format_html('<time datetime="{}"><span>{}</span> <span>{} UTC</span></time>', value.isoformat(), day, time)


@register.filter
def status(value: object) -> SafeString:
    """Renders a status as a word and a shape, as well as a colour."""
    word = str(value).lower()
    markup = '<span class="status status-{}"><span aria-hidden="true">{}</span> {}</span>'
    return format_html(markup, _APPEARANCE.get(word, word), shape(word), word.capitalize())


@register.filter
def shape(status: str) -> str:
    return _SHAPES[_APPEARANCE.get(status, status)]


@register.filter
def short_hash(value: str) -> str:
    """Renders the start of a hash, as a button that copies all of it."""
    if not value:
        return "–"
    button = '<button type="button" class="hash" data-copy="{0}" title="Copy {0}" aria-label="Copy {1}…">{1}</button>'
    return format_html(button, value, value.removeprefix("sha256:")[:10])


@register.filter
def masked(value: str | dict[str, str]) -> str | dict[str, str]:
    """Masks the secrets in a run's parameters or its error, which an earlier release may have stored."""
    return masker().parameters(value) if isinstance(value, dict) else masker().text(value, Role.NOTE)


@register.filter
def sql(text: str) -> SafeString:
    tidy = textwrap.dedent(masker().text(text)).strip()
    if len(tidy) > MAX_HIGHLIGHTED_LENGTH:
        return format_html('<pre class="code" tabindex="0">{}</pre>', tidy)
    marked_up = mark_safe(highlight(tidy, SqlLexer(), HtmlFormatter(nowrap=True)))  # Pygments escapes the text
    return format_html('<pre class="code" tabindex="0">{}</pre>', marked_up)


# How a table shows a value, by the style of its column.
STYLES: dict[str, Callable[[Any], str]] = {
    "amount": amount,
    "number": number,
    "count": "{:,}".format,
    "time": moment,
    "status": lambda value: status(value) if value else "",
    "hash": short_hash,
}
