"""Looks up the findings that a reader may see."""

from django.db.models import QuerySet
from django.http import Http404

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from lineage_app.findings.models import Finding, FindingKind, State
from tieout_engine.errors import BadInput


def visible_findings(reader: User, *, state: str = "", kind: str = "") -> QuerySet[Finding]:
    """Returns the findings that the reader may see, newest first. Every list and look-up starts here."""
    findings = visible(Finding, reader)
    for field, wanted, known in (("state", state, State.values), ("kind", kind, FindingKind.values)):
        if wanted and wanted not in known:
            raise BadInput(f"Use one of {', '.join(known)}.", field=field)
        if wanted:
            findings = findings.filter(**{field: wanted})
    return findings.select_related("run", "owner").order_by("-id")


def find_finding(reader: User, finding_id: int) -> Finding:
    finding = visible_findings(reader).filter(pk=finding_id).first()
    if finding is None:
        raise Http404(f"There is no finding {finding_id}.")
    return finding
