"""Finds the holds, dry runs and affected filings that a reader may see."""

from django.db.models import Q, QuerySet

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from reviews.evidence.retention.models import DryRun, Hold
from reviews.filings.models import Filing
from reviews.filings.queries import visible_filings


def visible_holds(reader: User) -> QuerySet[Hold]:
    """Returns the holds that the reader may see, newest first. Every list and look-up of holds starts here."""
    reader.require(Ability.READ_RETENTION)
    holds = Hold.objects.filter(Q(filing=None) | Q(filing__in=visible_filings(reader)))
    return holds.select_related("made_by", "filing", "release__made_by").order_by("-id")


def visible_dry_runs(reader: User) -> QuerySet[DryRun]:
    """Returns the dry runs, newest first, each with its expiry if it has one."""
    reader.require(Ability.READ_RETENTION)
    return DryRun.objects.select_related("term", "made_by", "expiry__proposal__proposer").order_by("-id")


def filings_in(reader: User, dry_run: DryRun) -> QuerySet[Filing]:
    """Returns the filings that a dry run found due or held."""
    filings = visible_filings(reader).filter(pk__in=[*dry_run.due_filings, *dry_run.held_filings])
    return filings.select_related("progress").order_by("period", "id")
