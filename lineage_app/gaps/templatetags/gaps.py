from django import template

from lineage_app.findings.models import Finding
from lineage_app.gaps import queries
from lineage_app.scope.models import Root

register = template.Library()


@register.simple_tag
def lines_at_risk(finding: Finding) -> list[Root]:
    return queries.lines_at_risk(finding) if finding.kind in queries.KINDS else []
