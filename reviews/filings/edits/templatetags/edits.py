from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from lineage_app.accounts.models import User
from reviews.filings.edits.outcomes import State
from reviews.filings.edits.queries import results_on
from reviews.filings.edits.results import Operand, Result
from reviews.filings.edits.views import most_urgent_first
from reviews.filings.models import FiledLine
from tieout_engine.text import shortened

SHOWN_ON_A_LINE = 5
register = template.Library()


@register.simple_tag
def edits_of_line(line: FiledLine, reader: User) -> dict[str, Any]:
    """Returns how many edits use a line, how many of them pass, and the first few of the others."""
    results = [each for each in results_on(line.filing, reader) if line.code in each.codes]
    others = [each for each in most_urgent_first(results) if each.state != State.PASSED]
    return {"count": len(results), "passed": len(results) - len(others), "shown": others[:SHOWN_ON_A_LINE]}


@register.filter
def with_values(result: Result, most: int) -> SafeString:
    """Renders a formula with up to `most` of its values filled in, each as a link to its line."""
    parts = [*result.parts[: 2 * most + 1], *([" …"] if len(result.parts) > 2 * most + 1 else [])]
    return format_html_join("", "{}", ([_linked(part)] for part in parts))


@register.filter
def in_words(state: State) -> str:
    return state.replace("_", " ")


def _linked(part: str | Operand) -> str:
    if isinstance(part, str):
        return shortened(part, 1000)
    shown = shortened(part.shown, 100)
    if address := part.get_absolute_url():
        return format_html('<a href="{}" title="{}">{}</a>', address, part.written, shown)
    return format_html('<i title="{}">{}</i>', part.written, shown)
