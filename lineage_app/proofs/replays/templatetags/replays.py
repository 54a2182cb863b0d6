"""What the pages of a run and of a filing show about replays."""

from typing import Any

from django import template
from django.conf import settings

from lineage_app.accounts.models import User
from lineage_app.findings.models import State
from lineage_app.findings.queries import visible_findings
from lineage_app.graph.models import Run
from lineage_app.proofs.replays import queries
from lineage_app.proofs.replays.filings import find_filing
from lineage_app.proofs.replays.models import Standing
from tieout_engine.verdicts import Status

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


@register.simple_tag
def replays_of_filing(reader: User, filing_id: int) -> dict[str, Any]:
    filing = find_filing(reader, filing_id)
    latest = list(queries.latest_replays(reader, filing.run_ids).values_list("run", "status", "replayed_at"))
    failed = {run for run, status, _ in latest if status != Status.PROVEN}
    return {
        "runs": len(filing.run_ids),
        "reproduced": len({run for run, *_ in latest} - failed),
        "oldest": min((replayed_at for *_, replayed_at in latest), default=None),
        "request": queries.last_request(filing_id),
    }
