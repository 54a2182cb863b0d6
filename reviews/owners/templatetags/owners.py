"""The template tag that shows a line's owner and definition, which are those of the column that it reports."""

from typing import Any

from django import template

from lineage_app.catalog.queries import dataset_entries
from lineage_app.formats.catalog import Topic
from reviews.filings.models import FiledLine

register = template.Library()


@register.inclusion_tag("owners/line_owner.html")
def line_owner(line: FiledLine) -> dict[str, Any]:
    if not (table := next(reversed(line.proof.trace.tables.values()), None)):
        return {}
    entry, column = dataset_entries([table.dataset_pk])[table.dataset_pk], line.definition.column
    return {
        "line": line,
        "table": table,
        "owners": entry.owners(column),
        "is_inherited": not entry.value(Topic.OWNERS, column),
        "definition": entry.definition(column),
    }
