"""Background work: recomputes one filing under a version."""

import msgspec
from django.utils import timezone

from lineage_app.core.work.actions import NotYet
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from reviews.changes.models import Candidate, Recomputation, RecomputedLine
from reviews.changes.restatements.recomputation import recompute
from reviews.changes.restatements.results import RECOMPUTE, bases_of
from reviews.changes.validation.checks import check_impact
from reviews.changes.validation.outcomes import Impact
from reviews.examination.actions import STUDIES_KEPT
from reviews.filings.models import Filing
from reviews.filings.queries import DEFINITION


@handles(RECOMPUTE, blocks=Blocks.NOTHING)
def recompute_filing(work: Work, lease: HeldLease) -> None:
    """Stores the result under the basis that it started from, so one that was overtaken is asked for again."""
    candidate_id, filing_id = map(int, work.key.split(":"))
    candidate = Candidate.objects.get(pk=candidate_id)
    filing = Filing.objects.select_related("report", "progress").defer(*DEFINITION).get(pk=filing_id)
    if filing.progress.pending and not filing.progress.expired_at:
        raise NotYet
    basis = bases_of(candidate, [filing])[filing.pk]
    earlier = Recomputation.objects.filter(candidate=candidate, filing=filing)
    if earlier.filter(basis=basis).exists():
        return
    found = recompute(filing, candidate.logic)
    result = Recomputation(
        candidate=candidate,
        filing=filing,
        basis=basis,
        line_count=len(found.lines),
        moved_count=len(found.moved),
        unmeasured_count=len(found.unmeasured),
        notes=_notes(found),
        sources_json=msgspec.json.encode(found.sources).decode(),
    )
    positions = dict(filing.lines.values_list("code", "position"))
    lines = [
        RecomputedLine(
            recomputation=result,
            code=line.code,
            position=positions.get(line.code, 0),
            names=f"{line.label} {line.code} {line.report}, {line.entity}",
            is_unmoved=line.movement == 0,
            impact_json=msgspec.json.encode(line).decode(),
        )
        for line in reversed(found.lines)  # the API lists the newest first
    ]
    with lease.atomic():
        earlier.delete()
        result.save()
        RecomputedLine.objects.bulk_create(lines, batch_size=1000)
    Recomputation.objects.filter(made_at__lt=timezone.now() - STUDIES_KEPT).delete()


def _notes(found: Impact) -> list[str]:
    """Says how far the lines move, and why any were not measured. A failure is among those reasons."""
    if not found.lines:
        return []
    return check_impact(Impact(found.lines, assumptions=found.assumptions), is_measured_against_approved=True).notes
