"""Drops clients that stop sending a body or reading a download. Granian has no time limit for either."""

import io
import socket
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from wsgiref.types import InputStream, StartResponse, WSGIApplication, WSGIEnvironment

from django.http import HttpResponseBase

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# A sender has this long for each piece. It is less than a request waits for a turn, so the next in line gets one.
SENDER_SECONDS = 15
PIECE_BYTES = 64 * 1024
READER_SECONDS = 60


class SenderIdle(TimeoutError):
    def __init__(self) -> None:
        super().__init__(f"Under {PIECE_BYTES // 1024} kB of the body arrived in {SENDER_SECONDS} seconds.")


class _TimedBody(io.RawIOBase):
    """A request body whose reads time out. They run in another thread, since a read cannot be interrupted."""

    def __init__(self, stream: InputStream, readers: Executor) -> None:
        self.stream, self.readers, self.has_timed_out = stream, readers, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        if not self.has_timed_out:
            with suppress(TimeoutError):
                piece = self.readers.submit(self.stream.read, min(len(view), PIECE_BYTES)).result(SENDER_SECONDS)
                view[: len(piece)] = piece
                return len(piece)
        self.has_timed_out = True
        raise SenderIdle


def dropping_idle_clients(application: WSGIApplication, readers: Executor) -> WSGIApplication:
    """Wraps the application with time limits. `readers` needs a thread for each request that can be under way."""

    def wrapped(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] in ("GET", "HEAD"):
            environ["wsgi.input"] = io.BytesIO()  # these have no use for a body
            response = application(environ, start_response)
            if isinstance(response, HttpResponseBase) and response.has_header("Content-Disposition"):
                _time_out_readers(int(environ["SERVER_PORT"]))
            return response
        body, head = _TimedBody(environ["wsgi.input"], readers), list[Any]()
        environ["wsgi.input"] = io.BufferedReader(body)
        response = application(environ, cast(StartResponse, lambda *given: head.extend(given)))
        if body.has_timed_out:
            cast(HttpResponseBase, response).close()
            start_response("408 Request Timeout", [("Content-Type", "text/plain")])
            return _breaking_off()
        start_response(*head)
        return response

    return wrapped


def _breaking_off() -> Iterator[bytes]:
    """Yields the reply and then fails, so that granian closes the connection. Otherwise the read would freeze it."""
    yield f"{SenderIdle()}\n".encode()
    time.sleep(0.5)  # or the reply would be discarded with the connection
    raise SenderIdle


def _time_out_readers(port: int) -> None:
    """Has Linux close a connection that takes no data. Granian does not say which is the request's, so all get it."""
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            # Borrowed, not duplicated: closing a duplicate of SQLite's file would drop this process's locks on it.
            borrowed = socket.socket(fileno=int(descriptor.name))
            try:
                if borrowed.getsockname()[1:2] == (port,):
                    borrowed.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * READER_SECONDS)
            finally:
                borrowed.detach()
