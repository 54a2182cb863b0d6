"""Request bodies, read in pieces and refused as soon as they pass a limit."""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, Any, cast

from django.http import HttpRequest

from lineage_app.core.errors import UnsupportedEncoding
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.sizes import MB
from tieout_engine.text import quoted

PIECE = 256 * 1024
BROKEN_OFF = "The connection broke before the whole body arrived."


def content_length(environ: dict[str, Any]) -> int:
    """Returns the length that a request declares for its body, or 0."""
    return int(declared) if (declared := environ.get("CONTENT_LENGTH") or "").isdecimal() else 0


def body_pieces(request: HttpRequest, *, limit_mb: int, what: str) -> Iterator[bytes]:
    """Yields the decompressed body in pieces, or raises TooLarge. `what` names it in that refusal: "An event"."""
    too_large = TooLarge(f"{what} can be {limit_mb:,} MB at most, after decompression.")
    if content_length(request.META) > limit_mb * MB:
        raise too_large
    raw: Any = request.META["wsgi.input"] if _is_chunked(request) else request
    stream = _decompressed(request, _Capped(raw, limit_mb * MB, too_large))
    capped = _Capped(stream, limit_mb * MB, too_large)
    try:
        while piece := capped.read(PIECE):
            yield piece
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInput(f"The body is not whole gzip, although Content-Encoding says so: {error}.") from error
    except OSError as error:
        raise BadInput(BROKEN_OFF) from error


def whole_body(request: HttpRequest, *, limit_mb: int, what: str) -> bytes:
    return b"".join(body_pieces(request, limit_mb=limit_mb, what=what))


def read_ahead(request: HttpRequest, size: int) -> bool:
    """Waits for a body of up to that size. Returns False if its connection breaks."""
    try:
        if 0 < content_length(request.META) <= size:
            _ = request.body
        elif request.method in ("POST", "PUT") and _is_chunked(request):
            request.META["wsgi.input"] = _Prefetched(request.META["wsgi.input"], size)
    except OSError:
        return False
    return True


def _is_chunked(request: HttpRequest) -> bool:
    """Returns whether the body has no declared length, as the Java emitter's. Django reads such a body as empty."""
    return not request.META.get("CONTENT_LENGTH") and bool(request.META.get("wsgi.input_terminated"))


def _decompressed(request: HttpRequest, stream: "_Capped") -> Any:
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    if encoding in ("", "identity"):
        return stream
    if encoding in ("gzip", "x-gzip"):
        return gzip.GzipFile(fileobj=cast(IO[bytes], stream), mode="rb")
    raise UnsupportedEncoding(f"{quoted(encoding)} is not supported; send gzip or nothing.", field="Content-Encoding")


class _Prefetched:
    def __init__(self, stream: IO[bytes], size: int) -> None:
        self.start, self.rest = io.BytesIO(stream.read(size)), stream

    def read(self, size: int) -> bytes:
        return self.start.read(size) or self.rest.read(size)


class _Capped:
    def __init__(self, stream: IO[bytes], limit: int, refusal: TooLarge) -> None:
        self.stream, self.left, self.refusal = stream, limit, refusal

    def read(self, size: int) -> bytes:
        piece = self.stream.read(size)
        self.left -= len(piece)
        if self.left < 0:
            raise self.refusal
        return piece
