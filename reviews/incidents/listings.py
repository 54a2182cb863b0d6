"""The tables of incidents, of the filings and lines that one reached, and of its keys."""

from operator import attrgetter

from django.http import HttpRequest
from django.urls import reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import Column, Listing
from lineage_app.journal import actions as journal
from reviews.incidents import queries
from reviews.incidents.figures import Misstatement
from reviews.incidents.models import Incident, State
from reviews.incidents.named_rows import Key, NamedRows
from reviews.incidents.standings import Standing


def of_incidents(request: HttpRequest) -> Listing:
    reader = signed_in(request)
    progress = queries.with_progress(reader, queries.visible_incidents(reader, state=State.OPEN))
    columns = [
        Column("Incident", str, link="", sort="id"),
        Column("About", "subject"),
        *([] if reader.is_limited else [Column("What went wrong", "reason")]),
        Column("Filings", lambda each: progress[each].in_words if each in progress else ""),
        Column("Opened by", "opened_by.username"),
        Column("Opened", "opened_at", "time"),
        Column("State", "state", "status"),
    ]
    search = ["subject", "state", "opened_by__username", *([] if reader.is_limited else ["reason"])]
    incidents = queries.visible_incidents(reader)
    return Listing(request, "incidents", "Incidents", incidents, columns, search, empty="No incident has been opened.")


def of_filings(request: HttpRequest, standings: list[Standing]) -> Listing:
    def misstatement(each: Standing) -> str:
        is_partial = each.measurement and each.measurement.largest and each.measurement.why_unmeasured
        return each.in_words + ", and not all was measured" * bool(is_partial)

    columns = [
        Column("Filing", lambda each: f"{each.filing.title}, filing {each.filing.pk}", link=""),
        Column("Entity", "filing.entity"),
        Column("Period", "filing.period", "day"),
        Column("Signed", lambda each: each.filing.progress.signed_as or "draft", "status"),
        Column("Lines reached", "measurement.lines_reached", "number"),
        Column("Largest misstatement", "measurement.largest", on_page=misstatement),
        Column("Materiality", "judgement.materiality.label", "status"),
        Column("Stage", "stage.label", "status"),
        Column("Currency", "filing.currency", is_shown=False),
        Column("Why not measured", "measurement.why_unmeasured", is_shown=False),
        Column("Rule", "judgement.rule", is_shown=False),
        Column("Decided by", "decision.made_by.username", is_shown=False),
        Column("Reason", "decision.reason", is_shown=False),
    ]
    return Listing(request, "filings", "Filings reached", standings, columns, empty="No filing rests on it.")


def of_lines(request: HttpRequest, standings: list[Standing], *, with_filings: bool) -> Listing:
    def figure(title: str, path: str) -> Column:
        return Column(title, path, "figure", on_page=lambda line: line.text(attrgetter(path)(line)))

    def address(line: Misstatement) -> str:
        return reverse("line", args=[line.impact.filing, line.impact.code])

    lines = sorted(queries.lines_of(standings), key=lambda line: line.amount == 0)
    is_partial = any(line.amount is None for line in lines)
    columns = [
        Column("Filing", "impact.filing", is_shown=with_filings),
        Column("Entity", "impact.entity", "code", is_shown=with_filings),
        Column("Period", "impact.period", "day", is_shown=with_filings),
        Column("Code", "impact.code", "code"),
        Column("Line", "impact.label", link=address),
        figure("Filed", "filed"),
        figure("Computed", "impact.before"),
        figure("Should be", "impact.after"),
        figure("Overstated (understated)", "amount"),
        Column("Why not measured", lambda line: line.impact.remark if line.amount is None else "", is_shown=is_partial),
        Column("Currency", "impact.currency_of_amount", is_shown=False),
    ]
    return Listing(request, "lines", "Lines reached", lines, columns, empty="No line is listed.")


def of_keys(request: HttpRequest, incident: Incident, named: NamedRows, *, is_unmasked: bool) -> Listing:
    """Lists the keys, with those that match no row first."""

    def record_export(keys: list[Key]) -> None:
        journal.record("rows_exported", {"incident": incident.pk, "rows": len(keys)}, actor=signed_in(request))

    found = {None: "pending", True: "matched", False: "matches no row"}
    columns = [
        Column("Number", "number", "count"),
        Column(", ".join(named.key_columns), lambda key: ", ".join(key.values), "code"),
        Column("In the snapshots that can be read", lambda key: found[key.is_matched], "status"),
    ]
    keys = sorted(named.keys, key=lambda key: bool(key.is_matched))
    return Listing(request, "keys", "Keys", keys, columns, on_export=record_export, has_controls=not is_unmasked)
