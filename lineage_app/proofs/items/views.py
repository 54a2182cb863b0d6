from operator import itemgetter
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.work.queries import is_queued
from lineage_app.proofs.items import queries
from lineage_app.proofs.items.actions import SUMMARISE
from lineage_app.proofs.items.diagram import counts_of, diagram_of
from lineage_app.proofs.items.models import Pipeline
from tieout_engine.text import MASK


def pipelines(request: HttpRequest) -> HttpResponseBase:
    columns = [
        Column("Pipeline", str, link="", sort="name"),
        Column("Received", "received_at", "time"),
        Column("Items", "item_count", "count"),
        Column("Unresolved", "unresolved_count", "count"),
        Column("Note", "doubt"),
    ]
    empty = "None yet. Give a pipeline tieout_client.items.TieoutSink, or post its report to /api/v1/pipeline-reports."
    rows = queries.visible_pipelines(signed_in(request))
    listing = Listing(request, "pipelines", "Item pipelines", rows, columns, ["name", "pipeline_id"], empty=empty)
    return render_page(request, "web/list.html", {"listing": listing})


def pipeline(request: HttpRequest, pipeline_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = get_object_or_404(queries.visible_pipelines(reader), pk=pipeline_id)
    columns = [Column("Node", "node", "code"), Column("Outcome", "outcome"), Column("Records", "records", "count")]
    context = {
        "pipeline": shown,
        "run": queries.run_of(shown),
        "is_pending": is_queued(SUMMARISE, [shown.pk]),
        "diagram": diagram_of(shown) if shown.report else None,
        "counts": Listing(request, "counts", "Counts", counts_of(shown), columns, empty="No item record has arrived."),
    }
    if reader.can(Ability.FOLLOW_ITEMS) and not shown.expired_at:
        for name, caption in (("unresolved", "Unresolved items"), ("items", "Items")):
            rows = queries.items_of(shown, unresolved=name == "unresolved", reader=reader)
            context[name] = Listing(request, name, caption, rows, _item_columns(shown), page_size=25, empty="None.")
    return render_page(request, "items/pipeline.html", context)


def _item_columns(shown: Pipeline) -> list[Column]:
    def journey_of(row: tuple[str, ...]) -> str | None:
        return None if row[0] == MASK else f"{reverse('item', args=[shown.pk])}?{urlencode({'id': row[0]})}"

    titles = ("Item", "Made at", "Last seen at", "Outcome", "Error")
    return [
        Column(title, itemgetter(n), "text" if n == 3 else "code", link=None if n else journey_of, sort=f"_shown{n}")
        for n, title in enumerate(titles)
    ]


def item(request: HttpRequest, pipeline_id: int) -> HttpResponseBase:
    """Shows one item's records. A POST unmasks them, and keeps a personal id out of the address."""
    reader, unmask = signed_in(request).require(Ability.FOLLOW_ITEMS), request.method == "POST"
    shown = get_object_or_404(queries.visible_pipelines(reader), pk=pipeline_id)
    item_id, is_personal = (request.POST if unmask else request.GET).get("id", ""), queries.has_personal_ids(shown)
    steps = queries.journey(shown, item_id, unmask=unmask, reader=reader) if unmask or not is_personal else []
    context = {"pipeline": shown, "item_id": item_id, "steps": steps, "is_personal": is_personal, "unmasked": unmask}
    return render(request, "items/item.html", context | {"has_bodies": any(step.has_body for step in steps)})


urlpatterns = [
    path("pipelines", pipelines, name="pipelines"),
    path("pipelines/<int:pipeline_id>", pipeline, name="pipeline"),
    path("pipelines/<int:pipeline_id>/item", item, name="item"),
]
