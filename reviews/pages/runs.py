"""The list of runs, and a run's page."""

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.secrets import masker
from lineage_app.findings.models import State
from lineage_app.findings.queries import visible_findings
from lineage_app.graph.models import Run, RunDataset, RunInput
from lineage_app.graph.quality.listings import tests_listing
from lineage_app.graph.quality.tested_data import tests_around
from lineage_app.proofs.items.queries import visible_pipelines
from lineage_app.proofs.replays.models import Standing
from lineage_app.proofs.replays.queries import visible_replays
from lineage_app.snapshots.models import Miss, Snapshot, awaits_parts
from lineage_app.snapshots.queries import PointerMention
from reviews.changes.corrections.queries import correction_behind
from reviews.changes.logic import Logic
from reviews.changes.views.formulas import formulas_listing
from reviews.pages import listings
from reviews.workbooks.uploads import upload_behind
from tieout_engine.formats.encodings import is_code_page
from tieout_engine.sql.descriptions import in_words

MAX_REPLAYS_SHOWN = 10


def run_list(request: HttpRequest) -> HttpResponseBase:
    return render_page(request, "pages/list.html", {"listing": listings.runs(request, Run.objects.all())})


def run(request: HttpRequest, run_id: int) -> HttpResponseBase:
    shown = get_object_or_404(Run.objects.select_related("job", "version", "script", "scoped"), pk=run_id)
    outputs = list(shown.outputs.select_related("dataset", "column_map").order_by("id"))
    standing = Standing.objects.filter(run=shown).first()
    unknown = (masker().text(reason) for output in outputs for reason in output.column_map.unknown)
    logic = {"sql": shown.script.sql, "dialect": shown.script.dialect} if shown.script else shown.version.added_rule
    version = Logic.of_run(shown) if shown.version.workbook else None
    context = {
        "run": shown,
        "pipelines": visible_pipelines(signed_in(request)).filter(run_key=shown.key)[:20],
        "upload": upload_behind(shown),
        "correction": correction_behind(shown),
        "logic": logic,
        "in_words": in_words(masker().text(logic["sql"]), logic["dialect"]) if logic else (),
        "formulas": version and version.workbook and formulas_listing(request, version),
        "unknown": list(dict.fromkeys(unknown)),
        "parent": shown.parent_run_id and Run.objects.named([shown.parent_run_id]).select_related("job").first(),
        "is_in_scope": standing is not None,
        "next_replay_at": standing and standing.replayed_at and standing.replayed_at + settings.TIEOUT_REPLAY_EVERY,
        "replays": visible_replays(signed_in(request)).filter(run=shown)[:MAX_REPLAYS_SHOWN],
        "findings": visible_findings(signed_in(request), state=State.OPEN).filter(run=shown),
        "children": listings.runs(request, _children(shown), name="children", caption="Runs within it"),
        "datasets": _datasets(request, shown, [*shown.inputs.select_related("dataset").order_by("id"), *outputs]),
        "tests": tests_listing(request, tests_around(shown), "Tests"),
        "edges": listings.edges(request, shown.column_edges),
        "events": listings.events(request, shown.intakes.all()),
    }
    return render_page(request, "pages/run.html", context)


def _children(parent: Run) -> QuerySet[Run]:
    return Run.objects.filter(parent_key__in=[parent.key, *parent.sent_ids.values_list("key", flat=True)])


def _datasets(request: HttpRequest, shown: Run, ports: list[RunDataset]) -> Listing:
    known = Snapshot.objects.select_related("expired").annotate(is_waiting=awaits_parts())
    stored = known.in_bulk([port.snapshot for port in ports])
    pointed = {port: PointerMention(shown.run_id, not isinstance(port, RunInput), port.pointer).key for port in ports}
    misses = Miss.objects.in_bulk([key for port, key in pointed.items() if port.pointer])

    def state(port: RunDataset) -> str:
        if hasattr(stored.get(port.snapshot), "expired"):
            return "Expired"
        if (snapshot := stored.get(port.snapshot)) and snapshot.is_waiting:
            return "Some of its parts are not uploaded"
        if snapshot:
            arrival = f"Fetched from {masker().text(port.pointer)}" if port.pointer else "Uploaded"
            if is_code_page(snapshot.encoding):
                return f"{arrival}, and read as {snapshot.encoding} unless a csv_encoding tag says otherwise"
            return arrival
        if port.snapshot:
            return "Not uploaded"
        if port.pointer:
            miss = misses.get(pointed[port])
            return f"Not fetched. {masker().text(miss.reason)}" if miss else "Not fetched"
        return "Not a snapshot" if port.version else "None named"

    columns = [
        Column("Role", lambda port: "Reads" if isinstance(port, RunInput) else "Writes"),
        Column("Dataset", "dataset.name", link="dataset"),
        Column("Namespace", "dataset.namespace"),
        Column("Version", lambda port: masker().text(port.version), "hash"),
        Column("Snapshot", state),
    ]
    return Listing(request, "datasets", "Inputs and outputs", ports, columns, empty="The run names no datasets.")
