from django import template
from django.db.models import Count

from lineage_app.accounts.models import User
from lineage_app.findings.models import FindingKind, State
from lineage_app.findings.queries import visible_findings

register = template.Library()


@register.simple_tag
def open_findings_by_kind(reader: User) -> list[tuple[FindingKind, int]]:
    counts = visible_findings(reader, state=State.OPEN).order_by("kind").values_list("kind").annotate(Count("id"))
    return [(FindingKind(kind), count) for kind, count in counts]
