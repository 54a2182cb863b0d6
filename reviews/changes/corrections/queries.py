"""Finds corrections, and says whether one touches regulatory scope."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q, QuerySet

from lineage_app.accounts.models import User
from lineage_app.formats.corrections import RULE, correction_id_of
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, Job, Run
from lineage_app.graph.scope.queries import is_any_in_scope, is_job_in_scope
from reviews.changes.corrections.tags import SOURCES
from reviews.proposals.models import Proposal, ProposalKind, State
from reviews.proposals.queries import visible_proposals
from tieout_engine.digests import digest_of
from tieout_engine.names import Name


def corrections_of(reader: User, subject: Dataset | Job) -> QuerySet[Proposal]:
    page = subject.get_absolute_url()
    is_listed = Q(content__sources__has_key=subject.key) if isinstance(subject, Dataset) else Q()
    return visible_proposals(reader, kind=ProposalKind.CORRECTION).filter(
        Q(about=page) | Q(content__also_about=page) | is_listed
    )


def same_correction_in_force(content: Mapping[str, Any]) -> Proposal | None:
    return Proposal.objects.filter(
        key=digest_of(ProposalKind.CORRECTION, content), state__in=[State.APPROVED, State.DONE]
    ).first()


def rules_of(job: Name, fingerprint: str | None = None) -> QuerySet[Proposal]:
    """Returns the corrections that state a rule for a job, or for one version of it, oldest first."""
    rules = Proposal.objects.filter(kind=ProposalKind.CORRECTION, content__kind=RULE, content__job__name=job.name)
    rules = rules.filter(content__job__namespace=job.namespace)
    return (rules.filter(content__fingerprint=fingerprint) if fingerprint else rules).order_by("pk")


def is_in_scope(content: Mapping[str, Any]) -> bool:
    """Returns whether the correction with this content touches a dataset or a job in regulatory scope."""
    datasets = [name_key(Name(**content[side])) for side in ("dataset", "other") if side in content]
    datasets += content.get(SOURCES, ())
    return is_any_in_scope(datasets) or ("job" in content and is_job_in_scope(Name(**content["job"])))


def correction_behind(run: Run) -> Proposal | None:
    """Returns the correction that documents a manual hop, or None for any other run."""
    return Proposal.objects.get(pk=correction_id_of(run.run_id)) if run.is_manual else None
