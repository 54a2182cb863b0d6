"""The template tag that shows the owners and the definition of a dataset, a column or a job."""

from typing import Any

from django import template
from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.catalog.queries import entry_of
from lineage_app.formats.catalog import Topic
from lineage_app.graph.models import Column, Dataset, Job

register = template.Library()


@register.inclusion_tag("catalog/entry.html")
def catalog_entry(reader: User, shown: Dataset | Job | Column) -> dict[str, Any]:
    subject, column = (shown.dataset, shown.name) if isinstance(shown, Column) else (shown, "")
    entry = entry_of(subject)
    return {
        "user": reader,
        "owners": entry.owners(column),
        "is_inherited": not entry.value(Topic.OWNERS, column),
        "definition": entry.definition(column),
        "address": reverse(f"describe-{shown._meta.model_name}", args=[shown.pk]),
    }
