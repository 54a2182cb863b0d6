"""The tables that several pages show."""

from django.conf import settings
from django.db.models import Case, Q, QuerySet, Value, When
from django.http import HttpRequest
from django.utils import timezone

from lineage_app.core.web.listings import Column, Listing
from lineage_app.core.web.secrets import masker
from lineage_app.formats.secrets.masker import Role
from lineage_app.graph import models as graph
from lineage_app.ingest.models import Intake
from reviews.filings.models import FiledLine
from reviews.filings.queries import revision_note
from tieout_engine.text import shortened

RUN_SEARCH = ["run_id", "job__name", "job__namespace", "declared_version", "shown_state"]
NAME_SEARCH = ["name", "namespace"]


def runs(request: HttpRequest, rows: QuerySet[graph.Run], *, name: str = "runs", caption: str = "Runs") -> Listing:
    columns = [
        Column("Run", "run_id", "code", link=""),
        Column("Job", "job.name", link="job"),
        Column("State", "state_in_words", "status", sort="shown_state"),
        Column("Period", lambda run: run.parameters.get("reporting_date"), "day"),
        Column("Version", "declared_version", "code"),
        Column("Started", "first_event_at", "time"),
        Column("Ended", "ended_at", "time"),
    ]
    rows = (rows if rows.ordered else rows.order_by("-first_event_at", "-id")).select_related("job")
    # In SQL too, so that the filter and the sort go by the words that are shown.
    is_silent = Q(state=graph.RunState.RUNNING, last_event_at__lt=timezone.now() - settings.TIEOUT_RUN_PATIENCE)
    labels = (When(state=state, then=Value(label)) for state, label in graph.RunState.choices)
    rows = rows.alias(shown_state=Case(When(is_silent, then=Value(graph.OUTCOME_UNKNOWN)), *labels))
    return Listing(request, name, caption, rows, columns, RUN_SEARCH, empty="No runs.", is_history=True)


def named(request: HttpRequest, rows: QuerySet[graph.Job] | QuerySet[graph.Dataset], noun: str) -> Listing:
    columns = [Column(noun.capitalize(), "name", link=""), Column("Namespace", "namespace")]
    ordered = rows.order_by("namespace", "name")
    return Listing(request, f"{noun}s", f"{noun.capitalize()}s", ordered, columns, NAME_SEARCH, empty=f"No {noun}s.")


def events(request: HttpRequest, rows: QuerySet[Intake]) -> Listing:
    columns = [
        Column("Event", lambda intake: f"#{intake.pk}", link="", sort="pk"),
        Column("Type", "event_type", "code"),
        Column("Job", "job.name", link="job"),
        Column("Event time", "event_time", "time"),
        Column("Received", "entry.received_at", "time"),
        Column("Sent by", "entry.actor.username"),
        Column("Backfilled from", lambda row: getattr(row.entry, "backfilled", None), sort="entry__backfilled__origin"),
        Column("State", "state", "status"),
        Column("Reason", "reason"),
    ]
    rows = rows.select_related("entry__actor", "entry__backfilled", "job").order_by("-pk")
    search = ["job__name", "run__run_id", "event_type", "state", "reason", "entry__actor__username"]
    return Listing(request, "events", "Events", rows, columns, search, empty="No events.", is_history=True)


def edges(request: HttpRequest, rows: QuerySet[graph.ColumnEdge]) -> Listing:
    def masked(expression: str) -> str:
        return masker().text(expression, Role.EXPRESSION)

    columns = [
        Column("Column", "target.name", "code", link="target"),
        Column("From dataset", "source.dataset.name", link="source.dataset"),
        Column("From column", "source.name", "code", link="source"),
        Column("How", _how, sort="subtype"),
        Column("Expression", lambda edge: masked(edge.expression), "code", sort="expression"),
        Column("Known from", lambda edge: edge.get_origin_display(), sort="origin"),
    ]
    search = ["target__name", "source__name", "source__dataset__name", "subtype", "expression"]
    empty = "No column lineage is known."
    return Listing(request, "edges", "Column lineage", rows, columns, search, empty=empty, masks={"expression": masked})


def filed_lines(request: HttpRequest, rows: QuerySet[FiledLine]) -> Listing:
    columns = [
        Column("Line", lambda line: line.label, link="", sort="id", on_page=lambda line: line.short_label),
        Column("Code", "code", "code"),
        Column("Report", "filing.title", link="filing"),
        Column("Entity", "filing.entity"),
        Column("Period", "filing.period", "day"),
        Column("Filed", lambda line: line.value, "figure", on_page=_in_full),
        Column("Status", "proof.status", "status"),
        Column("Note", "revision_note"),
    ]
    search = [
        "code",
        "pinned_definition__title",
        "filing__title",
        "filing__entity",
        "filing__period",
        "proof__status",
        "revision_note",
    ]
    rows = rows.annotate(revision_note=revision_note("filing__")).order_by(
        "-filing__period", "filing__entity", "-filing", "id"
    )
    return Listing(request, "lines", "Filed lines", rows, columns, search, 25, "No filed line rests on it.")


def _in_full(line: FiledLine) -> str:
    """Returns a line's value with its own unit, since the rows can be in several currencies."""
    return shortened(line.text, 40) if line.filed is None else line.scale.text(line.filed, exact=True)


def _how(edge: graph.ColumnEdge) -> str:
    kind = "Direct" if edge.is_direct else "Indirect"
    return f"{kind}: {edge.subtype}" if edge.subtype else kind
