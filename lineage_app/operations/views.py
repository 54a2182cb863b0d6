from django.contrib.auth.decorators import login_not_required
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import path


@login_not_required
def live(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


@login_not_required
def ready(request: HttpRequest) -> HttpResponse:
    """Whether it can take events, which needs neither the broker nor the store."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT NOT pg_is_in_recovery()" if connection.vendor == "postgresql" else "SELECT 1")
        if not cursor.fetchone()[0]:
            return HttpResponse("The database is a standby.\n", content_type="text/plain", status=503)
    return live(request)


urlpatterns = [path("healthz", ready, name="health"), path("healthz/live", live, name="liveness")]
