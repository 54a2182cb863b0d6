"""The search page, which finds lines, datasets, jobs, columns, owners, definitions, runs and transactions."""

import re

from django.db.models import Q
from django.http import HttpRequest, HttpResponseBase

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.catalog import queries as catalog
from lineage_app.core.web.listings import Column, Listing, containing, render_page
from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.graph import models as graph
from lineage_app.graph.keys import version_key
from lineage_app.proofs.reconciliations import sides
from lineage_app.proofs.reconciliations.listings import of_reconciliations
from lineage_app.proofs.reconciliations.models import Reconciliation
from lineage_app.proofs.reconciliations.queries import visible_reconciliations
from lineage_app.snapshots.models import Snapshot
from lineage_app.snapshots.parts import lists_above
from reviews.examination import transactions
from reviews.examination.listings import of_reached
from reviews.examination.outcomes import Transaction
from reviews.filings import queries
from reviews.pages import listings

RUNS_SEARCHED = 5000
CATALOG_MATCHES = 1000


def search(request: HttpRequest) -> HttpResponseBase:
    text = request.GET.get("q", "").strip()
    found = _find(request, text) if text else []
    shown = [listing for listing in found if isinstance(listing.rows, list) or listing.rows.exists()]
    reader, may_be_more = signed_in(request), False
    if text and reader.can(Ability.READ_ROWS):
        journey = transactions.quick_journey(reader, Transaction(text))
        may_be_more = journey is None or bool(journey.reached and journey.unknown)
        if journey and journey.reached:
            found.append(of_reached(request, text, journey.reached, caption="Lines that this transaction reached"))
            shown.insert(0, found[-1])
    context = {"text": text, "found": shown, "may_be_more": may_be_more}
    if text and not reader.is_limited and _last_old_run():
        context["runs_searched"] = RUNS_SEARCHED
    return render_page(request, "pages/search.html", context | {listing.name: listing for listing in found})


def _find(request: HttpRequest, text: str) -> list[Listing]:
    in_name = containing(request, "name", text) | containing(request, "namespace", text)
    datasets = in_name
    if snapshot := _snapshot_named(text):
        sides.index_dataset_events()
        datasets |= Q(pk__in=sides.datasets_with(snapshot).values("pk"))
    in_line = Q(code__icontains=text) | Q(pinned_definition__title__icontains=text)
    # Read once, since the table then counts, sorts and pages them.
    lines = queries.visible_lines(signed_in(request))
    lines = lines.filter(pk__among=list(lines.filter(in_line).order_by().values_list("pk", flat=True)))
    columns = graph.Column.objects.filter(name__icontains=text).select_related("dataset").order_by("name", "id")
    shown = [Column("Column", "name", "code", link=""), Column("Dataset", "dataset.name", link="dataset")]
    found = [
        listings.filed_lines(request, lines),
        listings.named(request, graph.Dataset.objects.filter(datasets), "dataset"),
        listings.named(request, graph.Job.objects.filter(in_name), "job"),
        Listing(request, "columns", "Columns", columns, shown, ["name", "dataset__name"]),
        listings.runs(request, graph.Run.objects.filter(pk__among=_run_ids(text, snapshot))),
    ]
    if matches := catalog.search(text, CATALOG_MATCHES):
        found.append(_catalog_listing(request, matches))
    if snapshot and (reconciled := _reconciliations(signed_in(request), snapshot)):
        found.append(of_reconciliations(request, reconciled))
    for listing in found:
        listing.page_size = 10
    return found[:1] if signed_in(request).is_limited else found  # the graph is every entity's and period's


def _catalog_listing(request: HttpRequest, matches: list[catalog.Match]) -> Listing:
    columns = [
        Column("Dataset or job", "subject.name", link="subject"),
        Column("Column", "column", "code", link=lambda match: match.column and match.address),
        Column("Owner", lambda match: match.entry.owners(match.column).listed),
        Column("Definition", lambda match: match.entry.definition(match.column).text),
    ]
    caption = "Owners and definitions" + (f", the first {CATALOG_MATCHES:,}" * (len(matches) == CATALOG_MATCHES))
    return Listing(request, "catalog", caption, matches, columns)


def _snapshot_named(text: str) -> str:
    """Returns the `sha256:` name that the text is. Of a stored snapshot, the short form on the pages will do."""
    if not (digits := re.fullmatch(r"(?:sha256:)?([0-9a-f]{10,64})", text.lower())):
        return ""
    if SNAPSHOT_NAME.fullmatch(name := f"sha256:{digits[1]}"):
        return name
    return Snapshot.objects.filter(name__startswith=name).values_list("name", flat=True).first() or ""


def _reconciliations(reader: User, name: str) -> list[Reconciliation]:
    """Returns those that have it as a side, or as a side's content hash."""
    digest = name.removeprefix("sha256:")
    is_content = Q(outcome__found__left_hash=digest) | Q(outcome__found__right_hash=digest)
    return list(visible_reconciliations(reader).filter(Q(left=name) | Q(right=name) | is_content))


def _run_ids(text: str, snapshot: str) -> set[int]:
    """Returns the runs with this whole id, snapshot or part, which indexes find, and recent runs that match in part."""
    versions = list(map(version_key, lists_above([snapshot]) if snapshot else [text.lower()]))
    latest = graph.Run.objects.filter(Q(run_id__icontains=text) | Q(declared_version=text), pk__gt=_last_old_run())
    found = {*graph.Run.objects.named([text]).values_list("pk", flat=True), *latest.values_list("pk", flat=True)}
    for ports in (graph.RunInput, graph.RunOutput):
        found.update(ports.objects.filter(version_key__among=versions).values_list("run", flat=True))
    return found


def _last_old_run() -> int:
    return next(iter(graph.Run.objects.order_by("-pk").values_list("pk", flat=True)[RUNS_SEARCHED:][:1]), 0)
