"""Tieout's WSGI application with short time limits, and views that need no database."""

from itertools import count

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from lineage_app.config.wsgi import application
from lineage_app.core.web import idle_clients
from lineage_app.core.web.bodies import whole_body
from lineage_app.core.web.exports import csv_response, xlsx_response

__all__ = ["application"]
idle_clients.SENDER_SECONDS = idle_clients.READER_SECONDS = 3
settings.ROOT_URLCONF = __name__
under_way = set()


def numbers(fail_at):
    under_way.add(export := object())
    try:
        for number in count():
            yield [f"{number:x}" * 100, 1 // (number - fail_at)]
    finally:
        under_way.remove(export)


@login_not_required
def table(request):
    rows = numbers(int(request.GET.get("fail-at", -1)))
    if request.GET.get("rows-export") == "xlsx":
        return xlsx_response("rows", ["a", "b"], rows, count=1)
    return csv_response("rows", ["a", "b"], rows)


@login_not_required
@csrf_exempt
def measure(request):
    return HttpResponse(len(whole_body(request, limit_mb=10, what="A body")))


urlpatterns = [
    path("table", table),
    path("under-way", login_not_required(lambda request: HttpResponse(len(under_way)))),
    path("api/v1/lineage", measure),
]
