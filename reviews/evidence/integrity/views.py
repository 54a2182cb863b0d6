from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path
from django.utils import timezone

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import Column, Listing, render_page
from reviews.evidence.integrity import actions, queries, tasks
from reviews.evidence.integrity.models import Verification


def integrity(request: HttpRequest) -> HttpResponseBase:
    if request.method == "POST":
        actions.request_verification(actor=signed_in(request))
        return redirect("integrity")
    columns = [
        Column("Ended", "ended_at", "time"),
        Column("Result", "result", "status"),
        Column("Trigger", Verification.get_occasion_display, sort="occasion"),
        Column("What was wrong", "problem"),
    ]
    earlier, search = Verification.objects.order_by("-pk"), ["result", "problem"]
    status = queries.status()
    context = {
        "integrity": status,
        # Twice the interval, so that one which is merely slow raises no alarm.
        "is_overdue": status.last and status.last.ended_at < timezone.now() - 2 * tasks.EVERY,
        "is_kept_at_home": not settings.TIEOUT_CHECKPOINTS,
        "listing": Listing(request, "verifications", "Verifications", earlier, columns, search, 10, "None yet."),
    }
    return render_page(request, "integrity/integrity.html", context)


urlpatterns = [path("integrity", integrity, name="integrity")]
