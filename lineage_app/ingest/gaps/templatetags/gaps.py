from django import template

from lineage_app.findings.models import Finding
from lineage_app.graph.scope.models import Root
from lineage_app.ingest.gaps import queries

register = template.Library()


@register.simple_tag
def lines_at_risk(finding: Finding) -> list[Root]:
    return queries.lines_at_risk(finding) if finding.kind in queries.KINDS else []
