"""What a run's page shows about its replays."""

from typing import Any

from django import template
from django.conf import settings

from lineage_app.accounts.models import User
from lineage_app.findings.models import State
from lineage_app.findings.queries import visible_findings
from lineage_app.graph.models import Run
from lineage_app.proofs.replays import queries
from lineage_app.proofs.replays.models import Standing

MAX_SHOWN = 10
register = template.Library()


@register.simple_tag
def replays_of_run(reader: User, run: Run) -> dict[str, Any]:
    standing = Standing.objects.filter(run=run).first()
    return {
        "is_in_scope": standing is not None,
        "next_at": standing.replayed_at + settings.TIEOUT_REPLAY_EVERY if standing and standing.replayed_at else None,
        "replays": queries.visible_replays(reader).filter(run=run)[:MAX_SHOWN],
        "findings": visible_findings(reader, state=State.OPEN).filter(run=run),
    }
