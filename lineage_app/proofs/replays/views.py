from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import path

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.proofs.replays import queries
from lineage_app.proofs.replays.models import Replay
from lineage_app.proofs.rows.differences import listing_columns
from lineage_app.snapshots.queries import when_expired


def replay_listing(request: HttpRequest, replays: QuerySet[Replay]) -> Listing:
    columns = [
        Column("Replayed", "replayed_at", "time", link=""),
        Column("Job", "run.job.name", link="run"),
        Column("Output", "output"),
        Column("Trigger", Replay.get_occasion_display, sort="occasion"),
        Column("Status", "status", "status"),
        Column("Why", lambda each: each.proof.overall.reason),
    ]
    search = ["run__job__name", "run__run_id", "output", "status", "occasion"]
    empty = "None yet. A run is replayed once it is in regulatory scope and its snapshots are uploaded."
    return Listing(request, "replays", "Replays", replays, columns, search, empty=empty)


def replay_list(request: HttpRequest) -> HttpResponseBase:
    run_id = request.GET.get("run_id", "")
    listing = replay_listing(request, queries.visible_replays(signed_in(request), run_id=run_id))
    return render_page(request, "replays/replays.html", {"listing": listing, "run_id": run_id})


def replay(request: HttpRequest, replay_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = get_object_or_404(queries.visible_replays(reader), pk=replay_id)
    context: dict[str, object] = {"replay": shown, "verdict": shown.proof.overall}
    if expired_at := when_expired(shown.proof.verdict.differences):
        context["expired_at"] = expired_at
    elif reader.can(Ability.READ_ROWS) and (found := queries.differing_rows(shown, reader=reader)):
        names, rows = found
        columns = listing_columns(["Found in", *names[1:]])
        context["differences"] = Listing(request, "differences", "Some of the rows that differ", rows, columns)
    return render_page(request, "replays/replay.html", context)


def last_replay(request: HttpRequest, run_id: int, dataset_id: int) -> HttpResponseBase:
    """Shows the latest replay of one of a run's outputs."""
    replays = queries.latest_replays(signed_in(request), [run_id])
    return replay(request, get_object_or_404(replays, dataset=dataset_id).pk)


urlpatterns = [
    path("runs/<int:run_id>/replays/<int:dataset_id>", last_replay, name="last-replay"),
    path("replays", replay_list, name="replays"),
    path("replays/<int:replay_id>", replay, name="replay"),
]
