"""A record's history page, which lists the journal entries about it, and an entry's page."""

import json
import re
from collections.abc import Callable
from typing import Any

from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.limits import ENTRIES_BEYOND_ANY_LIMIT, require_unlimited
from lineage_app.accounts.models import User
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.secrets import masker
from lineage_app.findings.queries import find_finding
from lineage_app.graph.models import Dataset, Job
from lineage_app.journal.models import Entry, Subject
from reviews.entities.models import Entity
from reviews.filings.models import Report
from reviews.filings.queries import find_filing
from reviews.incidents.queries import find_incident
from reviews.proposals.models import Policy
from reviews.proposals.queries import find_proposal
from tieout_engine.text import shortened

_FINDERS: dict[str, Callable[[User, int], Model]] = {
    "filing": find_filing,
    "finding": find_finding,
    "incident": find_incident,
    "proposal": find_proposal,
    "policy": lambda reader, pk: Policy.current(),
    "report": lambda reader, pk: get_object_or_404(Report, pk=pk),
    "entity": lambda reader, pk: get_object_or_404(Entity, pk=pk),
    "dataset": lambda reader, pk: get_object_or_404(Dataset, pk=pk),
    "job": lambda reader, pk: get_object_or_404(Job, pk=pk),
}
_LIMITED_NOUNS = {"filing", "finding", "proposal", "policy"}
# Left out of an entry's summary. Its own page has them.
_UNINFORMATIVE = {"id", "kind", "key", "digest", "origin", "filing", "slug", "about"}
_UNINFORMATIVE |= {"made_at", "created_at", "proposed_at", "due_at", "run_id", "blocks_while_open", "approvers_needed"}


def _record(request: HttpRequest, noun: str, record_id: int) -> Model:
    if noun not in _FINDERS:
        raise Http404("There is no such kind of record.")
    if noun not in _LIMITED_NOUNS:
        require_unlimited(signed_in(request))
    return _FINDERS[noun](signed_in(request), record_id)


def _entries(request: HttpRequest) -> QuerySet[Entry]:
    entries = Entry.objects.select_related("actor", "payload")
    return entries.exclude(kind__in=ENTRIES_BEYOND_ANY_LIMIT) if signed_in(request).is_limited else entries


def history(request: HttpRequest, noun: str, record_id: int) -> HttpResponseBase:
    record = _record(request, noun, record_id)
    entries = _entries(request).filter(subjects__record=Subject.name_of(record))
    columns = [
        Column("When", "received_at", "time"),
        Column("Who", lambda entry: str(entry.actor or "Tieout"), sort="actor__username"),
        Column("What", _event, link=lambda entry: reverse("entry", args=[entry.pk]), sort="kind"),
        Column("Details", _summary),
    ]
    listing = Listing(request, "history", "History", entries.order_by("-pk"), columns, ["kind", "actor__username"])
    return render_page(request, "pages/history.html", {"record": record, "listing": listing})


def entry(request: HttpRequest, entry_id: int) -> HttpResponseBase:
    """Shows a journal entry to whoever can see the records that it is about."""
    names = Subject.objects.filter(entry=entry_id).values_list("record", flat=True)
    if signed_in(request).is_limited:  # they read what an incident did to their filing, and not its other entries
        names = names.exclude(record__startswith="incident:")
    records = [_record(request, noun, int(pk)) for noun, pk in (name.split(":") for name in names)]
    if not records:
        raise Http404("No record's history has this entry.")
    shown = get_object_or_404(_entries(request), pk=entry_id)
    facts = json.dumps(_facts(shown), indent=2, ensure_ascii=False)
    context = {"entry": shown, "event": _event(shown), "facts": facts, "records": records}
    return render(request, "pages/entry.html", context)


def _event(entry: Entry) -> str:
    """Returns the entry's kind in words. The journal's word for a correction is "mend"."""
    return re.sub("^mend", "correction", entry.kind).replace("_", " ").capitalize()


def _facts(entry: Entry) -> dict[str, Any]:
    facts: dict[str, Any] = masker().record(json.loads(entry.payload.content))
    return facts


def _summary(entry: Entry) -> str:
    plain = {name: value for name, value in _facts(entry).items() if value and not isinstance(value, dict | list)}
    told = (
        f"{name.replace('_', ' ')}: {shortened(str(plain[name]), 120)}" for name in plain if name not in _UNINFORMATIVE
    )
    return "; ".join(told)
