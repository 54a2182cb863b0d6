"""Background work: reports each emergency change that was not ratified in time, once."""

from django.db import transaction
from django.utils import timezone

from lineage_app.core.work.registry import sweeps
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal import actions as journal
from reviews.changes.models import Change
from reviews.proposals.models import OPEN
from reviews.proposals.queries import deciders, owners


@sweeps
def report_overdue_emergencies() -> None:
    late = Change.objects.filter(is_emergency=True, is_reported_overdue=False, proposal__state__in=OPEN)
    for change in late.filter(proposal__due_at__lt=timezone.now()).select_related("proposal"):
        with transaction.atomic():
            if late.filter(pk=change.pk, is_reported_overdue=False).update(is_reported_overdue=True):
                journal.record("emergency_overdue", {"id": change.pk}, actor=None, about=[change.proposal])
                text = f"{change} is an emergency change that was not ratified in time. The gate now stops it."
                people = [*owners(change.proposal), *deciders(change.proposal)]
                notify("emergency_overdue", text, change.get_absolute_url(), people)
