"""How amounts, times, hashes and SQL look on every page."""

import textwrap
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.sql import SqlLexer

from lineage_app.common import money

MAX_HIGHLIGHTED_LENGTH = 50_000
register = template.Library()


@register.filter
def amount(value: Decimal | None) -> str:
    return "–" if value is None else money.accounting(value)


@register.filter
def dollars(value: Decimal) -> str:
    return money.accounting(value, symbol="$")


@register.filter
def moment(value: datetime | None) -> str:
    if not value:
        return "–"
    value = value.astimezone(UTC)
    return format_html('<time datetime="{}">{} UTC</time>', value.isoformat(), value.isoformat(" ", "seconds")[:19])


@register.filter
def status(value: object) -> SafeString:
    """A word and a shape, as well as a colour."""
    return format_html('<span class="status status-{}">{}</span>', str(value).lower(), str(value).capitalize())


@register.filter
def short_hash(value: str) -> str:
    """Short to read, and whole when copied."""
    if not value:
        return "–"
    button = '<button type="button" class="hash" data-copy="{0}" title="Copy {0}" aria-label="Copy {1}…">{1}</button>'
    return format_html(button, value, value.removeprefix("sha256:")[:10])


@register.filter
def sql(text: str) -> SafeString:
    first, _, rest = text.strip("\n").partition("\n")
    tidy = textwrap.dedent(text).strip() if first[:1].isspace() else f"{first}\n{textwrap.dedent(rest)}".strip()
    if len(tidy) > MAX_HIGHLIGHTED_LENGTH:
        return format_html('<pre class="code" tabindex="0">{}</pre>', tidy)
    marked_up = mark_safe(highlight(tidy, SqlLexer(), HtmlFormatter(nowrap=True)))  # Pygments escapes the text
    return format_html('<pre class="code" tabindex="0">{}</pre>', marked_up)


@register.simple_tag(takes_context=True)
def current(context: Any, *prefixes: str) -> str:
    """Marks the navigation link of the section that the page is in."""
    section = context["request"].path.split("/")[1]
    return mark_safe('aria-current="page"') if section in prefixes else ""
