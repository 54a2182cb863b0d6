"""A line's page: whether it ties, its bridge, its trace and its rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.addresses import address_with
from lineage_app.core.web.listings import COUNTED_AHEAD, Column, Listing, is_asked_for, render_page
from lineage_app.graph.models import Run
from lineage_app.graph.quality.listings import tally, tests_listing
from lineage_app.proofs.rows.differences import listing_columns
from lineage_app.proofs.rows.queries import SourceRow, SourceRows
from reviews.filings import declarations, queries
from reviews.filings.form_layout import path_of
from reviews.filings.models import FiledLine
from reviews.filings.picture import Picture
from reviews.filings.steps import Reached, SourceStep, Step, Steps
from reviews.filings.stream_faults import faulty_rows
from reviews.filings.views.filings import SOURCE_COLUMNS
from reviews.pages.figures import comparable_filings
from reviews.signoff import queries as signoff
from reviews.workbooks.lines import cells_context
from tieout_engine import money
from tieout_engine.text import shortened
from tieout_engine.verdicts import Status


def line(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    shown = queries.find_line(signed_in(request), filing_id, code)
    proof, steps = shown.proof, shown.proof.steps.with_approvals()
    # The page opens on what most needs a look: the weakest step, or else the line's own hop.
    weakest = min(reversed(steps.by_key.values()), key=lambda step: list(Status).index(step.status), default=None)
    chosen = steps.by_key.get(request.GET.get("step", ""), weakest)
    unfolded, offers = "unfolded" in request.GET, declarations.offers(shown.since_signing or proof)
    opened, read_for = request.GET.get("opened", ""), proof.trace.read_for()
    context = {
        "line": shown,
        "filing": shown.filing,
        "proof": proof,
        **_on_the_form(signed_in(request), shown),
        "reasons": list(filter(None, dict.fromkeys([proof.reason, *(each.reason for each in proof.cell.verdicts)]))),
        "picture": Picture(
            steps, partial(address_with, request), chosen=chosen.key if chosen else "", opened=opened, unfolded=unfolded
        ),
        "chosen": chosen,
        "retired": list({step.hop.job_pk: step for step in steps.hops if step.retired_at}.values()),
        "is_step_unknown": request.GET.get("step", "") not in ("", *steps.by_key),
        "chosen_inputs": [steps.by_key[key] for key in chosen.input_keys] if chosen else [],
        "declared_reads": steps.declared_reads(chosen) if chosen else [],
        "offers": [each for each in offers if chosen and chosen.key in each.tables],
        "review": _review(shown),
        "chosen_tests": steps.tests[chosen.key] if chosen else [],
        "failing": [steps.by_key[key] for key, tests in steps.tests.items() if any(each.blocks for each in tests)],
        "tests": tests_listing(request, steps.all_tests, "Tests of the data on its trace"),
        "folded_runs": _runs_listing(request, chosen),
        "faulty_rows": _faults_listing(request, shown, steps, chosen),
        "hops": _hops_listing(request, steps),
        "sources": _sources_listing(request, shown, steps, read_for),
        "reached": _reached_listing(request, shown),
        **cells_context(signed_in(request), shown, chosen),
        **_rows(request, shown, read_for),
    }
    return render_page(request, "pages/line.html", context, export_prefix=shown.export_prefix)


def _on_the_form(reader: User, shown: FiledLine) -> dict[str, Any]:
    """Returns where the line stands, and what was filed for it in the prior period."""
    *path, caption = path_of(shown.definition.title)
    place, earlier = shown.definition.places[0], comparable_filings(reader, shown.filing).first()
    prior = earlier.lines.filter(code=shown.code).first() if earlier else None
    return {
        "path": [part.removesuffix(":") for part in path],
        "caption": caption,
        "column": place.column_title or (place.form_column not in ("", "A") and f"column {place.form_column}"),
        "currency": money.name_of(shown.filing.currency),
        "prior": prior,
        "prior_value": prior and shown.as_on_form(prior.value),
        "has_bridge": shown.filed is not None or shown.proof.computed is not None,
    }


def _share_column(shown: FiledLine, title: str, value: str | Callable[[Any], object]) -> Column:
    """Returns a column of parts of the line, in its own unit."""
    titled = f"{title} ({shown.symbol})" if shown.symbol else title
    return Column(titled, value, "amount" if shown.is_amount else "number")


def _review(shown: FiledLine) -> dict[str, Any]:
    digest = shown.proof.review_digest
    return {
        "digest": digest,
        "tick": signoff.ticks_on(shown.filing, {shown.code: digest}).get(shown.code),
        "is_over": signoff.is_review_over(shown.filing),
        "questions": signoff.questions_on_line(shown),
    }


def _tests_column(steps: Steps) -> list[Column]:
    column = Column("Tests", lambda step: tally(steps.tests[step.key]))
    return [column] if any(steps.tests.values()) else []


def _hops_listing(request: HttpRequest, steps: Steps) -> Listing:
    columns = [
        Column("Job", "hop.job", link=lambda step: f"?step={step.key}#trace"),
        Column("Reads", lambda step: ", ".join(steps.by_key[key].table.name for key in step.input_keys)),
        Column("Writes", "table.name"),
        Column("Run", "hop.run_id", "hash"),
        Column("Version", "hop.declared_version", "code"),
        Column("Ended", "hop.ended_at", "time"),
        Column("Approved by", "approver"),
        Column("Approved", "approval.approved_at", "time"),
        *_tests_column(steps),
        Column("Status", "status", "status"),
        Column("Why", "reason"),
    ]
    if any(step.hop.runs for step in steps.hops):
        columns.insert(3, Column("Runs", lambda step: step.run_count or None, "number"))
    if any(step.retired_at for step in steps.hops):
        columns.insert(1, Column("Job today", "job_state", "status"))
    return Listing(request, "hops", "Hops, from the line to its sources", steps.hops[::-1], columns)


def _runs_listing(request: HttpRequest, step: Step | None) -> Listing | None:
    """Returns the runs that a folded hop stands for, latest first."""
    if not (step and (hop := step.table.run) and hop.runs):
        return None
    # The first page looks no further, and a quarter's runs are slow to sort.
    pks = hop.run_pks if is_asked_for(request, "runs") else hop.run_pks[-(25 + COUNTED_AHEAD) :]
    runs = Run.objects.filter(pk__among=iter(pks)).prefetch_related("scoped").order_by("-ended_at", "-pk")
    columns = [
        Column("Run", "run_id", "code", link=None if signed_in(request).is_limited else ""),
        Column("Started", "first_event_at", "time"),
        Column("Ended", "ended_at", "time"),
        Column("Approved by", _approver),
    ]
    caption = f"The runs of {shortened(hop.job, 200)}"
    return Listing(request, "runs", caption, runs, columns, ["run_id"], page_size=25, is_history=True)


def _approver(run: Run) -> str:
    return (run.scoped.approved_by if hasattr(run, "scoped") else "") or "Nobody"


def _faults_listing(request: HttpRequest, shown: FiledLine, steps: Steps, chosen: Step | None) -> Listing | None:
    """Returns the rows that broke the chosen hop of a stream, or else the first hop that any broke."""
    for step in sorted(steps.hops, key=lambda step: step is not chosen):
        if found := faulty_rows(shown, step, reader=signed_in(request)):
            key, rows = found
            caption, columns = f"Rows at fault: {shortened(step.title, 200)}", listing_columns(["Fault", "Run", *key])
            return Listing(request, "faults", caption, rows, columns, page_size=25)
    return None


def _sources_listing(request: HttpRequest, shown: FiledLine, steps: Steps, read_for: dict[str, str]) -> Listing:
    is_sum = not shown.proof.cell.not_a_sum

    def its_rows(source: SourceStep) -> str | None:
        return f"?source={source.key}#rows" if source.rows else None

    columns = [
        *SOURCE_COLUMNS,
        Column("Rows in the line", lambda source: source.rows or None, "number", link=its_rows),
        _share_column(shown, "Amount", lambda source: source.amount if source.rows and is_sum else None),
        *_tests_column(steps),
        Column("Status", "badge", "status"),
    ]
    if any(read_for[source.key] for source in steps.sources):
        columns.insert(2, Column("Read for", lambda source: read_for[source.key]))
    return Listing(request, "sources", "Sources", sorted(steps.sources, key=lambda each: -each.rows), columns)


def _reached_listing(request: HttpRequest, shown: FiledLine) -> Listing:
    def what_it_is(reached: Reached) -> str:
        if isinstance(reached.step, SourceStep):
            return reached.step.kind
        return f"The output of {shortened(reached.step.title, 200)}, which could not be followed further"

    def its_step(reached: Reached) -> str:
        return f"?unfolded=1&step={reached.step.key}#trace"

    def its_rows(reached: Reached) -> str:
        return reverse("row-list", args=[shown.filing_id, shown.code, reached.list_name])

    columns = [
        Column("Dataset", lambda reached: shortened(reached.step.table.name, 200), link=its_step),
        Column("What it is", what_it_is),
        Column("Rows", "rows", "count", link=its_rows if signed_in(request).can(Ability.READ_ROWS) else None),
        _share_column(shown, "Amount", "amount"),
    ]
    return Listing(request, "reached", "Rows reached", shown.proof.steps.reached, columns, has_controls=False)


def _rows(request: HttpRequest, shown: FiledLine, read_for: dict[str, str]) -> dict[str, Any]:
    reader = signed_in(request)
    if not reader.can(Ability.READ_ROWS) or shown.proof.status == Status.PENDING or shown.filing.progress.expired_at:
        return {}
    if (rows := queries.source_rows(reader, shown)) is None:
        return {}
    asked = request.GET.get("source", "")
    if source := next((each for each in shown.proof.steps.sources if each.key == asked), None):
        rows = rows.from_source(source.key)

    def its_page(row: SourceRow) -> str:
        return reverse("source-row", args=[shown.filing_id, shown.code, row.source, row.number])

    columns = [
        Column("System", "table.namespace", sort="source"),
        Column("Dataset", "table.name", sort="source"),
        Column("Id", "key", "code", link=its_page),
        Column("Time", "occurred_at"),
    ]
    if any(read_for[key] for key, each in shown.proof.cell.sources.items() if each.rows):
        columns.insert(2, Column("Read for", lambda row: read_for[row.source], sort="source"))
    if not shown.proof.cell.not_a_sum:
        columns.append(_share_column(shown, "Contribution", "contribution"))
    listing = Listing(
        request,
        "rows",
        "Source rows",
        rows,
        columns,
        page_size=25,
        empty=f"No row of {source.title} flows into this line." if source else "No row flows into this line.",
        on_export=SourceRows.record_export,
    )
    return {"rows": listing, "only_source": source, "is_source_unknown": asked and not source}
