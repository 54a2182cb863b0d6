from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.graph.models import Job
from lineage_app.graph.name_lookup import name_in_query
from reviews.filings.actions.declarations import find_version, propose_declaration
from reviews.filings.forms import DeclarationForm
from tieout_engine.text import quoted


def new_declaration(request: HttpRequest) -> HttpResponseBase:
    """The address names the version and the kind, and can fill in the fields."""
    actor, asked = signed_in(request).require(Ability.DECLARE), request.GET.dict()
    version = find_version(name_in_query(asked, Job), asked.get("fingerprint", ""))
    form = DeclarationForm(version, asked.get("kind", ""), request.POST or None, request.FILES or None, initial=asked)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(propose_declaration(version, kind=form.kind, **form.arguments(), actor=actor))
    lede = (
        f"For version {version.fingerprint[:12]} of {quoted(version.job)}. "
        "Once a risk officer approves it, the lines that rest on this version are judged again."
    )
    context = {"form": form, "heading": form.heading, "lede": lede, "button": "Propose it", "back": version.job}
    return render(request, "proposals/form.html", context)
