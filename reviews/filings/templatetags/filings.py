"""The template tags that look up more about a filing or a declaration."""

from typing import Any

from django import template
from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.graph.name_lookup import as_query
from lineage_app.graph.streams import plain_batches
from lineage_app.proofs.replays.queries import last_request, latest_replays
from reviews.filings.declarations import proposals_of
from reviews.filings.models import Filing
from reviews.filings.queries import is_replaced, same_as, visible_filings
from reviews.proposals.models import OPEN, Proposal
from tieout_engine.names import Name
from tieout_engine.verdicts import Status

register = template.Library()


@register.simple_tag
def successor_of(reader: User, filing: Filing) -> Filing | None:
    """Returns the filing that stands in place of a replaced one. It comes before its own unsigned amendment."""
    return visible_filings(reader).filter(same_as(filing), ~is_replaced()).order_by("pk").first()


@register.filter
def open_declaration(content: dict[str, Any] | None) -> Proposal | None:
    """Returns the proposal to declare this that awaits a decision, if there is one."""
    return proposals_of(content).filter(state__in=OPEN).first() if content else None


@register.filter
def declaration_address(content: dict[str, Any]) -> str:
    """Returns the address of the form that proposes a declaration, with its fields filled in."""
    fields = {name: value for name, value in content.items() if name != "job"}
    return reverse("new-declaration", query=as_query(Name(**content["job"])) | fields)


@register.simple_tag
def replays_of_filing(reader: User, filing: Filing) -> dict[str, Any]:
    """Returns how the runs behind the filing fared when they were last replayed."""
    run_ids = filing.run_ids()
    latest = list(latest_replays(reader, run_ids).values_list("run", "status", "replayed_at"))
    failed = {run for run, status, _ in latest if status != Status.PROVEN}
    batches = plain_batches(run_ids).count()
    return {
        "runs": len(run_ids) - batches,
        "batches": batches,
        "reproduced": len({run for run, *_ in latest} - failed),
        "oldest": min((replayed_at for *_, replayed_at in latest), default=None),
        "request": last_request(filing.pk),
    }
