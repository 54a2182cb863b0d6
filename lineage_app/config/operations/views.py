"""The health probes, and the page of failed background work."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.db import connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.config.operations import actions
from lineage_app.core.database.outages import disk_fault
from lineage_app.core.web.listings import Column, Listing, render_page
from lineage_app.core.work.models import Work
from lineage_app.core.work.queries import stopped
from lineage_app.findings.notifications import actions as notices
from tieout_engine.text import counted, shortened


@login_not_required
def live(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


@login_not_required
def ready(request: HttpRequest) -> HttpResponse:
    """Answers whether the server can take events, which needs neither the broker nor the store."""
    if fault := disk_fault():
        return HttpResponse(f"{fault}\n", content_type="text/plain", status=503)
    with connection.cursor() as cursor:
        cursor.execute("SELECT NOT pg_is_in_recovery()" if connection.vendor == "postgresql" else "SELECT 1")
        if not cursor.fetchone()[0]:
            return HttpResponse("The database is a standby.\n", content_type="text/plain", status=503)
    return live(request)


def background_work(request: HttpRequest) -> HttpResponseBase:
    if request.method == "POST":
        count = actions.retry_work(actor=signed_in(request))
        messages.success(request, f"{counted(count, 'piece')} of work will be tried again now.")
        return redirect("background-work")
    columns = [
        Column("State", lambda work: "stopped" if work.stopped_at else "retrying", "status", sort="stopped_at"),
        Column("Work", "kind", "code"),
        Column("For", lambda work: shortened(work.key, 12), "code", sort="key"),
        Column("Why it failed", "problem"),
        Column("Tries", "failures", "count"),
        Column("Stopped", "stopped_at", "time"),
    ]
    failing, search = Work.objects.exclude(failures=0).order_by("pk"), ["kind", "key", "problem"]
    context = {
        "listing": Listing(request, "work", "Work that failed", failing, columns, search, empty="None is failing."),
        "is_failing": failing.exists(),
        "has_stopped_notices": stopped().filter(kind__in=notices.KINDS).exists(),
    }
    return render_page(request, "operations/background_work.html", context)


@require_POST
def discard_notices(request: HttpRequest) -> HttpResponseBase:
    messages.success(request, f"Discarded {counted(actions.discard_notices(actor=signed_in(request)), 'notice')}.")
    return redirect("background-work")


urlpatterns = [
    path("healthz", ready, name="health"),
    path("healthz/live", live, name="liveness"),
    path("background-work", background_work, name="background-work"),
    path("background-work/discard-notices", discard_notices, name="discard-notices"),
]
