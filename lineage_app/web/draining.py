"""Lets a client finish sending a body that has been refused.

Most clients read the reply only once they have sent everything. If the server stopped reading, they would see a broken
connection instead of the reason.
"""

import threading
from collections.abc import Iterable
from contextlib import suppress
from wsgiref.types import InputStream, StartResponse, WSGIApplication, WSGIEnvironment

from lineage_app.web.bodies import MB, PIECE

MAX_DISCARDED = 512 * MB
PATIENCE_SECONDS = 1
_at_once = threading.BoundedSemaphore(16)


def finishing_refused_uploads(application: WSGIApplication) -> WSGIApplication:
    def wrapped(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        response = application(environ, start_response)
        is_refused = getattr(response, "status_code", 200) >= 400 and environ["REQUEST_METHOD"] in ("POST", "PUT")
        if is_refused and _at_once.acquire(blocking=False):
            # In a thread, because a read has no timeout and the body may never come.
            reader = threading.Thread(target=_discard, args=[environ["wsgi.input"]], daemon=True)
            reader.start()
            reader.join(PATIENCE_SECONDS)
        return response

    return wrapped


def _discard(body: InputStream) -> None:
    try:
        with suppress(OSError):
            for _ in range(MAX_DISCARDED // PIECE):
                if not body.read(PIECE):
                    return
    finally:
        _at_once.release()
