"""The limit: DRF views with no middleware and no credentials. It lies outside the package, which sets up Tieout."""

import gc
import hashlib
import os

import environ
import msgspec
from django.conf import settings
from django.core.wsgi import get_wsgi_application

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["localhost"],
    DATABASES={"default": environ.Env.db_url_config(os.environ["DATABASE_URL"]) | {"CONN_MAX_AGE": None}},
    REST_FRAMEWORK={"DEFAULT_AUTHENTICATION_CLASSES": [], "UNAUTHENTICATED_USER": None},
)
application = get_wsgi_application()

from django.db import connection  # noqa: E402
from django.urls import path  # noqa: E402
from rest_framework.decorators import api_view  # noqa: E402
from rest_framework.request import Request  # noqa: E402
from rest_framework.response import Response  # noqa: E402


@api_view(["POST"])
def one(request: Request) -> Response:
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO bare_event (content) VALUES (%s)", [request.body])
    return Response(status=201, headers={"Content-Length": "0"})


@api_view(["POST"])
def batch(request: Request) -> Response:
    with connection.cursor() as cursor, cursor.copy("COPY bare_event (sha256, content) FROM STDIN BINARY") as copy:
        for content in map(bytes, msgspec.json.decode(request._request.read(), type=list[msgspec.Raw])):
            msgspec.json.decode(content)
            copy.write_row((hashlib.sha256(content).digest(), content))
    return Response(status=204)


urlpatterns = [path("one", one), path("batch", batch)]
gc.freeze()  # as Tieout does
gc.set_threshold(50_000)
