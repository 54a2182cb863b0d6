from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.web.secrets import masker
from lineage_app.core.web.serializer_forms import SerializerForm
from lineage_app.snapshots import actions
from lineage_app.snapshots.models import Capture, Miss, Root
from lineage_app.snapshots.serializers import RootSerializer
from tieout_engine.text import counted


class RootForm(SerializerForm):
    serializer = RootSerializer


def pointers(request: HttpRequest) -> HttpResponseBase:
    actor = signed_in(request)
    form = RootForm(request.POST or None)
    if request.method == "POST":
        actor.require(Ability.MANAGE_ROOTS)
    if form.is_valid():
        with refusals_shown_on(form):
            root = actions.allow_root(form.cleaned_data["address"], actor=actor)
            messages.success(request, f"Pointers under {root} are now followed.")
            return redirect("pointers")
    shared = [
        Column("Pointer", lambda attempt: masker().text(attempt.pointer), "code", sort="pointer"),
        Column("Run", "run_id"),
        Column("As", lambda attempt: "Output" if attempt.is_output else "Input", sort="is_output"),
    ]
    misses = Listing(
        request,
        "misses",
        "Not fetched",
        Miss.objects.order_by("-made_at", "key"),
        [
            *shared,
            Column("Why", lambda attempt: masker().text(attempt.reason), sort="reason"),
            Column("Tried", "made_at", "time"),
        ],
        search=["pointer", "run_id", "reason"],
        masks=dict.fromkeys(["pointer", "reason"], masker().text),
        empty="No pointer has been missed.",
    )
    captures = Listing(
        request,
        "captures",
        "Fetched",
        Capture.objects.order_by("-made_at", "key"),
        [*shared, Column("Snapshot", "snapshot_id", "hash"), Column("Fetched", "made_at", "time")],
        search=["pointer", "run_id", "snapshot__name"],
        masks={"pointer": masker().text},
    )
    context = {
        "roots": Root.objects.select_related("added_by").order_by("address"),
        "form": form,
        "has_misses": Miss.objects.exists(),
        "misses": misses,
        "captures": captures,
    }
    return render_page(request, "snapshots/pointers.html", context)


@require_POST
def remove_root(request: HttpRequest, root_id: int) -> HttpResponseBase:
    root = get_object_or_404(Root, pk=root_id)
    actions.remove_root(root, actor=signed_in(request))
    messages.success(request, f"Removed {root}. What was fetched from it stays in the store.")
    return redirect("pointers")


@require_POST
def retry_pointers(request: HttpRequest) -> HttpResponseBase:
    count = actions.retry_pointers(actor=signed_in(request))
    messages.success(request, f"{counted(count, 'pointer')} will be tried again.")
    return redirect("pointers")


urlpatterns = [
    path("pointers", pointers, name="pointers"),
    path("pointers/retry", retry_pointers, name="retry-pointers"),
    path("pointers/roots/<int:root_id>/remove", remove_root, name="remove-root"),
]
