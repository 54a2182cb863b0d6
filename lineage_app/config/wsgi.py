"""The web server's entry point."""

import gc
import multiprocessing
import os
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections
from django.http import HttpResponse
from django.urls import get_resolver

from lineage_app.config import garbage_collection
from lineage_app.config.operations.load_limits import THREADS
from lineage_app.core.web.bodies import PIECE, content_length
from lineage_app.core.web.idle_clients import dropping_idle_clients
from lineage_app.core.web.unread_bodies import finishing_refused_uploads

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lineage_app.config.settings")

with garbage_collection.pause_gc():
    _django = finishing_refused_uploads(dropping_idle_clients(get_wsgi_application(), ThreadPoolExecutor(THREADS)))
    get_resolver().check()  # loads every view now, so that the first request is not the slow one
garbage_collection.relax_gc()


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if environ["PATH_INFO"].endswith("/batch") or content_length(environ) > PIECE:
        gc.collect()  # cycles hold earlier large bodies, which are too few objects to start the collector
    response = _django(environ, start_response)
    if not isinstance(response, HttpResponse):
        close_old_connections()  # or a slow download would keep one from the pool
    return response


def _exit_with_parent(parent: multiprocessing.process.BaseProcess) -> None:
    """Exits once granian's main process has gone. After a kill -9 this one would keep the port, unsupervised."""
    parent.join()
    os._exit(1)


if _parent := multiprocessing.parent_process():
    threading.Thread(target=_exit_with_parent, args=[_parent], daemon=True).start()
