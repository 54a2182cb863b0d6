"""The list of jobs, and a job's page."""

from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

from django.db.models import Count, Max, Min, Q
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.core.web.listings import render_page
from lineage_app.graph.flows import flows_of
from lineage_app.graph.models import Dataset, Job, RunState
from lineage_app.graph.scope.models import ScopedRun
from lineage_app.graph.scope.queries import why_in_scope
from reviews.changes.actions.scope_removals import can_leave
from reviews.changes.corrections.queries import corrections_of
from reviews.filings.models import Filing, FilingRun
from reviews.filings.queries import visible_filings
from reviews.pages import listings
from reviews.pages.lineage.network import Node
from reviews.pages.lineage.views import graph_context
from reviews.proposals.models import ProposalKind
from reviews.proposals.queries import visible_proposals
from reviews.proposals.views import proposals_listing

MAX_VERSIONS_SHOWN = 25


class TimelineEntry(NamedTuple):
    """One version on a job's timeline."""

    version: Any
    # Those that cover any of its runs.
    approvals: list[dict[str, Any]]
    unapproved_runs: int
    filings: list[Filing]


def job_list(request: HttpRequest) -> HttpResponseBase:
    return render_page(request, "pages/list.html", {"listing": listings.named(request, Job.objects.all(), "job")})


def job(request: HttpRequest, job_id: int) -> HttpResponseBase:
    reader, shown = signed_in(request), get_object_or_404(Job, pk=job_id)
    runs, only_version = shown.runs.all(), request.GET.get("version")
    is_its_declaration = Q(kind=ProposalKind.DECLARATION, about=shown.get_absolute_url())
    proposals = visible_proposals(reader).filter(Q(candidates__job_key=shown.key) | is_its_declaration)
    context = {
        "job": shown,
        **graph_context(request, Node(True, shown.pk)),
        "latest": shown.runs.select_related("script", "version").order_by("first_event_at").last(),
        "reads": Dataset.objects.filter(pk__among=flows_of([shown.pk])[shown.pk].inputs).order_by("name"),
        "writes": Dataset.objects.filter(writers__job=shown).order_by("name"),
        "corrections": corrections_of(reader, shown),
        "because": why_in_scope(shown),
        "can_leave_scope": partial(can_leave, shown),
        "timeline": _timeline(reader, shown, None if "all" in request.GET else MAX_VERSIONS_SHOWN),
        "version_count": shown.runs.values("version").distinct().count(),
        "proposals": proposals_listing(request, proposals, "Changes and declarations", empty="None has been proposed."),
        "runs": listings.runs(request, runs.filter(version__fingerprint=only_version) if only_version else runs),
        "only_version": only_version,
    }
    return render_page(request, "pages/job.html", context)


def _timeline(reader: User, shown: Job, limit: int | None) -> list[TimelineEntry]:
    """Returns the job's versions with their approvals and filings, latest first."""
    versions = shown.versions.annotate(
        run_count=Count("runs"),
        label=Max("runs__declared_version"),
        first=Min("runs__first_event_at"),
        last=Max("runs__first_event_at"),
    )
    filings: dict[int, dict[Filing, None]] = defaultdict(dict)
    made = FilingRun.objects.filter(run__job=shown, filing__in=visible_filings(reader))
    for each in made.select_related("run", "filing__progress").order_by("-filing__period", "-filing"):
        filings[each.run.version_id][each.filing] = None
    approvals: dict[int, list[Any]] = defaultdict(list)
    unapproved: dict[int, int] = defaultdict(int)
    scoped = ScopedRun.objects.filter(run__job=shown, run__state=RunState.COMPLETE)
    groups = scoped.values("run__version", "proposal_id", "approved_by", "approved_at")
    counted = groups.annotate(count=Count("pk"), ratified=Count("pk", filter=Q(is_ratified=True)))
    for group in counted.order_by("approved_at"):
        if group["proposal_id"]:
            approvals[group["run__version"]].append(group)
        else:
            unapproved[group["run__version"]] = group["count"]
    return [
        TimelineEntry(v, approvals[v.pk], unapproved[v.pk], list(filings[v.pk]))
        for v in versions.filter(run_count__gt=0).order_by("-last")[:limit]
    ]
