from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from lineage_app.common.digests import digest_of
from lineage_app.findings.models import Finding, Kind, State
from lineage_app.journal import actions as journal


@dataclass(frozen=True)
class Cause:
    kind: Kind
    subject: str
    message: str
    address: str
    # Tells apart the causes of one kind that one check can find.
    about: str = ""
    run_id: int | None = None
    blocks: bool = True


@transaction.atomic
def report_causes(origin: str, causes: Iterable[Cause]) -> None:
    """Takes all that a check finds now: opens what is new, and closes what it no longer finds.

    The checks are Tieout's own, so the journal names no actor.
    """
    found = {digest_of(origin, cause.kind, cause.about): cause for cause in causes}
    for finding in Finding.objects.select_for_update().filter(origin=origin, state=State.OPEN).order_by("pk"):
        cause = found.pop(finding.key, None)
        if cause is None:
            finding.state, finding.closed_at = State.CLOSED, timezone.now()
            _save("finding_closed", finding)
        elif (finding.message, finding.address) != (cause.message, cause.address):
            finding.message, finding.address = cause.message, cause.address
            _save("finding_updated", finding)
    for key, cause in found.items():
        finding = Finding(
            kind=cause.kind,
            origin=origin,
            key=key,
            run_id=cause.run_id,
            subject=cause.subject,
            message=cause.message,
            address=cause.address,
            blocks_while_open=cause.blocks,
        )
        _save("finding_opened", finding)


def _save(event: str, finding: Finding) -> None:
    finding.save()
    facts = {name: getattr(finding, name) for name in ("id", "kind", "origin", "subject", "message")}
    journal.record(event, facts, actor=None)
