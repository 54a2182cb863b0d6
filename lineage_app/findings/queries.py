from django.db.models import QuerySet

from lineage_app.accounts.models import User
from lineage_app.common.errors import BadInput
from lineage_app.findings.models import Finding, Kind, State


def visible_findings(reader: User, *, state: str = "", kind: str = "") -> QuerySet[Finding]:
    """Every list and look-up of findings starts here. Newest first."""
    findings = Finding.objects.all() if reader.is_active else Finding.objects.none()
    for field, wanted, known in (("state", state, State.values), ("kind", kind, Kind.values)):
        if wanted and wanted not in known:
            raise BadInput(f"Use one of {', '.join(known)}.", field=field)
        if wanted:
            findings = findings.filter(**{field: wanted})
    return findings.select_related("run").order_by("-id")
