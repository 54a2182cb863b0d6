"""The page that breaks a line down by a column."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.utils.html import format_html

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.addresses import address_with
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.graph.models import Dataset
from lineage_app.graph.name_lookup import name_in_query
from reviews.entities.models import Entity
from reviews.examination import breakdowns, entity_parts
from reviews.examination.breakdowns import Breakdown, Masked, Part
from reviews.examination.listings import amount_column
from reviews.examination.lookups import has_rows
from reviews.examination.studies import InProgress
from reviews.filings import queries
from reviews.filings.models import FiledLine
from tieout_engine.errors import BadInput
from tieout_engine.traces import Table

BAR_WIDTH = 200
MAX_OFFERED = 200


def breakdown(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    """Offers the line's datasets and their columns, and shows the breakdown by the one that the address names."""
    reader = signed_in(request).require(Ability.READ_ROWS)
    line, asked = queries.find_line(reader, filing_id, code), request.GET
    context: dict[str, Any] = {"line": line, "column": (column := asked.get("column", ""))}
    context["is_by_entity"] = asked.get("by") == "entity"
    try:
        table = _offer(request, line, context)
        if request.method == "POST":
            reader.require(Ability.UNMASK)
            if table and column:
                entry_id = breakdowns.unmask(reader, line, table, column)
                return redirect(request.path + address_with(request, unmasked=entry_id))
        side, unmasked = (_number(asked.get(name, "")) for name in ("side", "unmasked"))
        found = None
        if context["is_by_entity"]:
            found = breakdowns.breakdown_by_entity(reader, line, side=side)
        elif table and column:
            found = breakdowns.breakdown_of(reader, line, table, column, side=side, unmasked=unmasked)
        if found:
            context |= {"breakdown": found, "parts": _parts(request, found), "steps": _steps(request, found)}
    except InProgress as underway:
        context["underway"] = underway
    except Masked as masked:
        context["masked"] = masked.message
    except (BadInput, WrongState) as refusal:
        return render(
            request, "examination/breakdown.html", context | {"reason": refusal.message}, status=refusal.status
        )
    response = render_page(request, "examination/breakdown.html", context, export_prefix=line.export_prefix)
    if "unmasked" in asked:
        add_never_cache_headers(response)
    return response


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 18 else 0


def _offer(request: HttpRequest, line: FiledLine, context: dict[str, Any]) -> Table | None:
    """Adds the choices of dataset, column and side to the context, and returns the chosen dataset."""
    tables, trace, cell = breakdowns.tables_of(line), line.proof.trace, line.proof.cell
    with_rows = {table.dataset_pk for key, table in trace.tables.items() if has_rows(cell, key)}
    # Sources with rows in the line, then other sources, then the tables that its amount passes through.
    offered = [each for each in tables if not each.hop or each.dataset_pk in with_rows]
    offered.sort(key=lambda each: (bool(each.hop), each.dataset_pk not in with_rows))
    name = name_in_query(request.GET, Dataset)
    if (table := breakdowns.find_table(line, name) if name.name else next(iter(offered), None)) is None:
        raise WrongState(f"This line has no trace, so it has no rows to break down. {line.proof.reason}")

    address = partial(breakdowns.page_address, line)
    side, column = _number(request.GET.get("side", "")), context["column"]
    sides = ["The ratio", *(each.name for each in cell.sides)] if cell.sides else []
    context["table"] = table
    is_by_entity, by_entity = context["is_by_entity"], partial(breakdowns.address_by_entity, line)
    has_entities = entity_parts.other_entities(line) and entity_parts.is_within_limit(line, signed_in(request))
    context["choices"] = {
        "Group": [("By entity", by_entity(side), is_by_entity)] if has_entities else [],
        "Dataset": [
            (each.name, address(each, side=side), each.dataset_pk == table.dataset_pk and not is_by_entity)
            for each in offered[:MAX_OFFERED]
        ],
        "Column": [
            (
                f"{each} (personal)" if table.is_personal(each) else each,
                address(table, column=each, side=side),
                each == column,
            )
            for each in ([] if is_by_entity else breakdowns.columns_of(table)[:MAX_OFFERED])
        ],
        "Of": [
            (each, by_entity(n) if is_by_entity else address(table, column=column, side=n), n == side)
            for n, each in enumerate(sides)
        ],
    }
    return table


def _parts(request: HttpRequest, found: Breakdown) -> Listing:
    line, prior, is_sum = found.line, found.prior, found.total.amount is not None

    def its_rows(is_prior: bool) -> Callable[[Part], str | None]:
        def address(part: Part) -> str | None:
            name = found.list_name(part, is_prior=is_prior)
            return name and reverse("row-list", args=[line.filing_id, line.code, name])

        return address

    def amounts(title: str, name: str, link: Callable[[Part], str | None] | None = None) -> Column:
        return amount_column(title, name, None if found.by.side else line, link)

    measures = ("amount", "prior_amount") if is_sum else ("rows", "prior_rows")
    low, high = found.parts.extent(*measures)

    def bar(part: Part) -> str:
        def x_of(number: Decimal | int | None) -> int:
            return 1 + round(((number or 0) - low) / ((high - low) or 1) * (BAR_WIDTH - 2))

        now, then, zero = *(x_of(getattr(part, each)) for each in measures), x_of(0)
        paths = '<path class="now" d="M{0} 2H{1}v9H{0}z"/><path d="M{0} 12H{2}v4H{0}z"/><path d="M{0} 0h1v18h-1z"/>'
        svg = f'<svg class="part" viewBox="0 0 {BAR_WIDTH} 18" role="img" aria-label="Its rows">{paths}</svg>'
        return format_html(svg, zero, now, then)

    entities = Entity.objects.filter(code__among=entity_parts.other_entities(line)) if found.is_by_entity else ()
    names: dict[str | None, str] = {each.code: str(each) for each in entities}
    whole = found.total.amount if is_sum else found.total.rows
    columns = [
        Column(
            "Entity" if found.is_by_entity else found.by.column,
            "value",
            on_page=lambda part: names.get(part.value) or _value(part.value),
        ),
        Column(
            "Share",
            lambda part: _share(getattr(part, measures[0]), whole),
            "text",
            its_rows(False),
            measures[0],
            on_page=bar,
        ),
        Column("Rows", "rows", "number", its_rows(False)),
        *([amounts(str(line.filing.period), "amount", its_rows(False))] if is_sum else []),
    ]
    if prior:
        columns.append(Column("Prior rows", "prior_rows", "number", its_rows(True)))
        if is_sum:
            columns += [
                amounts(f"Prior: {prior.filing.period}{prior.filing.amended_note}", "prior_amount", its_rows(True)),
                amounts("Change", "change"),
            ]
    caption, empty = f"By {found.by.column}", f"No row of {found.table.name} flows into this line."
    return Listing(
        request,
        "parts",
        caption,
        found.parts,
        columns,
        empty=empty,
        on_export=lambda parts: found.record_export(parts.count()),
    )


def _value(value: str | None) -> str:
    if value and value.strip():
        return value
    return format_html(
        '<em class="muted">{}</em>', "No value" if value is None else "Spaces" if value else "Empty text"
    )


def _share(part: Decimal | int | None, whole: Decimal | int | None) -> Decimal | None:
    return round(Decimal(part or 0) / whole, 4) if whole else None


def _steps(request: HttpRequest, found: Breakdown) -> Listing:
    line = None if found.by.side else found.line
    columns = [Column("What", "title"), amount_column(str(found.line.filing.period), "amount", line)]
    if found.prior:
        earlier = found.prior.filing
        columns.append(amount_column(f"Prior: {earlier.period}{earlier.amended_note}", "prior_amount", line))
    return Listing(request, "steps", "How it ties", found.steps, columns, has_controls=False)
