"""Background work: gives findings to the owners of what they are about, unless a person has assigned them."""

import uuid
from collections.abc import Collection
from operator import attrgetter

from django.db.models import QuerySet
from django.urls import reverse

from lineage_app.core.batches import batches, grouped
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.models import Finding, State
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal import actions as journal
from reviews.owners.routing import routes_of

# Its detail lists the findings. Without one, it is for all.
ROUTE_FINDINGS = "owners.route"
FINDINGS_AT_ONCE = 500


def route_findings(finding_ids: Collection[int]) -> None:
    request_work(ROUTE_FINDINGS, [uuid.uuid4()], detail=sorted(finding_ids))


def route_open_findings() -> None:
    if _unassigned().exists():
        request_work(ROUTE_FINDINGS, ["all"])


@handles(ROUTE_FINDINGS, blocks=Blocks.NOTHING)
def give_to_owners(work: Work, lease: HeldLease) -> None:
    for ids in batches(work.detail or list(_unassigned().values_list("pk", flat=True)), FINDINGS_AT_ONCE):
        with lease.atomic():
            # Locked so that a risk officer's assignment, made meanwhile, is not written over.
            if findings := list(_unassigned().filter(pk__among=ids).select_for_update()):
                _route(findings)


def _unassigned() -> QuerySet[Finding]:
    return Finding.objects.filter(state__in=[State.OPEN, State.WAIVED], is_assigned=False).order_by("pk")


def _route(findings: list[Finding]) -> None:
    changed, given = [], []
    for finding, (owner, stated) in routes_of(findings).items():
        if (owner_id := owner.pk if owner else None, stated) == (finding.owner_id, finding.stated_owner):
            continue
        if owner_id != finding.owner_id:
            facts = {"id": finding.pk, "owner": owner and owner.username, "stated_owner": stated}
            journal.record("finding_routed", facts, actor=None, about=[finding])
            given += [finding] if owner and finding.state == State.OPEN else []
        finding.owner, finding.stated_owner = owner, stated
        changed.append(finding)
    Finding.objects.bulk_update(changed, ["owner", "stated_owner"], batch_size=100)
    # One notice each, since one wrong file can open a finding on every line.
    for owner, (first, *others) in grouped(given, attrgetter("owner")).items():
        if others:
            text, address = f"{first} and {len(others):,} more went to {owner}.", reverse("queue")
        else:
            text, address = f"{first} went to {owner}, due on {first.due_on}: {first.subject}", first.get_absolute_url()
        notify("finding_assigned", text, address, [owner])
