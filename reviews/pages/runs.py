from django.db.models import Count, Max, Min
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404

from lineage_app.graph.models import Dataset, Job, Run, RunDataset, RunInput
from lineage_app.snapshots.models import Snapshot
from lineage_app.sql.wording import in_words
from lineage_app.web.listings import Column, Listing, render_page
from reviews.pages import listings


def run_list(request: HttpRequest) -> HttpResponseBase:
    return render_page(request, "pages/list.html", {"listing": listings.runs(request, Run.objects.all())})


def job_list(request: HttpRequest) -> HttpResponseBase:
    return render_page(request, "pages/list.html", {"listing": listings.named(request, Job.objects.all(), "job")})


def run(request: HttpRequest, run_id: int) -> HttpResponseBase:
    shown = get_object_or_404(Run.objects.select_related("job", "version", "script"), pk=run_id)
    outputs = list(shown.outputs.select_related("dataset", "column_map").order_by("id"))
    context = {
        "run": shown,
        "in_words": in_words(shown.script.sql, shown.script.dialect) if shown.script else (),
        "unknown": list(dict.fromkeys(reason for output in outputs for reason in output.column_map.unknown)),
        "datasets": _datasets(request, [*shown.inputs.select_related("dataset").order_by("id"), *outputs]),
        "edges": listings.edges(request, shown.column_edges),
        "events": listings.events(request, shown.intakes.all()),
    }
    return render_page(request, "pages/run.html", context)


def _datasets(request: HttpRequest, ports: list[RunDataset]) -> Listing:
    stored = Snapshot.objects.in_bulk([port.snapshot for port in ports])

    def state(port: RunDataset) -> str:
        if port.snapshot:
            return "Uploaded" if port.snapshot in stored else "Not uploaded"
        return "Not a snapshot" if port.version else "None named"

    columns = [
        Column("Role", lambda port: "Reads" if isinstance(port, RunInput) else "Writes"),
        Column("Dataset", "dataset.name", link="dataset"),
        Column("Namespace", "dataset.namespace"),
        Column("Version", "version", "hash"),
        Column("Snapshot", state),
    ]
    return Listing(request, "datasets", "Inputs and outputs", ports, columns, empty="The run names no datasets.")


def job(request: HttpRequest, job_id: int) -> HttpResponseBase:
    shown = get_object_or_404(Job, pk=job_id)
    versions = shown.versions.annotate(
        run_count=Count("runs"), first=Min("runs__first_event_at"), last=Max("runs__first_event_at")
    )
    columns = [
        Column("Fingerprint", "fingerprint", "hash"),
        Column("Fixed parameters", lambda each: ", ".join(map(" = ".join, each.parameters.items())), "code"),
        Column("Runs", "run_count", "count", link=lambda each: f"?version={each.fingerprint}#runs"),
        Column("First run", "first", "time"),
        Column("Last run", "last", "time"),
    ]
    runs, only_version = shown.runs.all(), request.GET.get("version")
    context = {
        "job": shown,
        "latest": shown.runs.select_related("script").order_by("first_event_at").last(),
        "writes": Dataset.objects.filter(writers__job=shown).order_by("name"),
        "versions": Listing(request, "versions", "Versions", versions.order_by("-last"), columns, ["fingerprint"], 10),
        "runs": listings.runs(request, runs.filter(version__fingerprint=only_version) if only_version else runs),
        "only_version": only_version,
    }
    return render_page(request, "pages/job.html", context)
