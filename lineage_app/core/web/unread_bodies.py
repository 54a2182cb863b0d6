"""Lets a client finish sending a body that has been refused.

Most clients read the reply only once they have sent everything. If the server stopped reading, they would see a broken
connection instead of the reason.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any, cast
from wsgiref.types import InputStream, StartResponse, WSGIApplication, WSGIEnvironment

from django.http import HttpResponse

from lineage_app.core.locks import try_lock
from lineage_app.core.web.bodies import PIECE
from tieout_engine.sizes import MB

MAX_DISCARDED = 512 * MB
# Once the reply is sent, granian cannot be made to close the connection. So each can keep a thread for as long as
# its sender stays connected.
AT_ONCE = 16
_places = threading.BoundedSemaphore(AT_ONCE)


def finishing_refused_uploads(application: WSGIApplication) -> WSGIApplication:
    def wrapped(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        body, head = environ["wsgi.input"], list[Any]()
        response = application(environ, cast(StartResponse, lambda *given: head.extend(given)))
        has_a_body = environ["REQUEST_METHOD"] in ("POST", "PUT")
        if has_a_body and isinstance(response, HttpResponse) and response.status_code >= 400:
            if not response.has_header("Content-Length"):  # or the reply would end only when the body has come
                head[1].append(("Content-Length", str(len(response.content))))
            response = _replying_first(response, body)
        start_response(*head)
        return response

    return wrapped


def _replying_first(response: HttpResponse, body: InputStream) -> Iterator[bytes]:
    """Yields the reply, and then discards the body. Granian would freeze if another thread's read outlasted this."""
    with closing(response):
        yield response.content
    with try_lock(_places, 0) as has_place, suppress(OSError):
        for _ in range(MAX_DISCARDED // PIECE if has_place else 0):
            if not body.read(PIECE):
                return
