"""Background work: holes in the numbers that a sender gives its events, which count from 1."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from django.db.models import Count, Exists, Max, Min, OuterRef, Q, QuerySet
from django.urls import reverse

from lineage_app.core.work.actions import NotYet
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import FindingCheck, FindingKind, FindingOrigin
from lineage_app.ingest import queries
from lineage_app.ingest.models import Confined, Intake
from tieout_engine.text import counted

FIND_SENDER_GAPS = "gaps.sender"
MAX_HOLES_NAMED = 5


@handles(FIND_SENDER_GAPS, blocks=Blocks.NOTHING)
def find_sender_gaps(work: Work, lease: HeldLease) -> None:
    sender = str(work.detail)
    causes: dict[str, Cause] = {}
    for whose, events in _series(sender):
        seen = events.aggregate(count=Count("number", distinct=True), last=Max("number", default=0), entry=Max("pk"))
        if missing := seen["last"] - seen["count"]:
            if queries.is_any_pending_before(seen["entry"]):
                raise NotYet  # they may be among those
            message = f"{counted(missing, 'event')} that it sent did not arrive: {', '.join(_holes(events))}."
            if all(message != each.message for each in causes.values()):  # series overlap
                cause = Cause(FindingKind.EVENTS_MISSING, sender + whose, message, reverse("gaps"), whose)
                causes.setdefault(whose, cause)
    with lease.atomic():
        report_causes(FindingOrigin(FindingCheck.SENDER, None, work.key), causes.values())


def _series(sender: str) -> Iterator[tuple[str, QuerySet[Intake]]]:
    """Yields each set of the sender's events whose numbers have to be complete, with what to add to its name.

    Anyone can use a sender's name. So a limited token's events count only for the namespaces that it may report on,
    and are a series of their own only if they came first, or start from 1. The name alone belongs to a sender without
    a limit, or else to the first.
    """
    events = Intake.objects.filter(sender=sender, number__isnull=False)
    if not (Confined.objects.exists() and events.filter(entry__confined__isnull=False).exists()):
        yield "", events
        return
    groups = events.values_list("job__namespace", "entry__confined__namespaces")
    sent = list(groups.annotate(entry_id_from=Min("pk"), number_from=Min("number")).order_by("entry_id_from"))
    limits = [limit for _, limit, _, _ in sent if limit]
    starts = [
        (namespace, limit) for at, (namespace, limit, _, first) in enumerate(sent) if at == 0 or first == 1 or not limit
    ]
    starts.sort(key=lambda start: bool(start[1]))
    for namespace, limit in starts:
        within = namespace or (limit and limit[0])  # a dataset event has no job
        may_report = (Q(entry__confined__namespaces=each) for each in limits if within in each)
        whose = "" if limit == starts[0][1] else f", with a token that is limited to {', '.join(limit)}"
        yield whose, events.filter(reduce(or_, may_report, Q(entry__confined=None)))


def _holes(events: QuerySet[Intake]) -> list[str]:
    """Describes the first few ranges of missing numbers."""
    after_a_hole = events.filter(~Exists(events.filter(number=OuterRef("number") - 1)), number__gt=1)
    ends = list(after_a_hole.order_by("number").values_list("number", flat=True).distinct()[: MAX_HOLES_NAMED + 1])
    holes = []
    for end in filter(None, ends[:MAX_HOLES_NAMED]):
        first = (events.filter(number__lt=end).aggregate(last=Max("number"))["last"] or 0) + 1
        holes.append(f"number {first}" if first == end - 1 else f"numbers {first} to {end - 1}")
    return holes + ["and more"] * (len(ends) > MAX_HOLES_NAMED)
