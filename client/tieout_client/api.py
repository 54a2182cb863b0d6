"""Makes the requests that wait for the server's answer."""

import json
import os
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from typing import IO, Any

TIMEOUT_SECONDS = 60
BLOCK_BYTES = 64 * 1024
# How slowly a server may hash a file, or move it to or from its store.
SLOWEST_BYTES_A_SECOND = 10_000_000


class ServerRefused(Exception):
    """The server said no, and the message is its reason."""

    def __init__(self, reason: str, status: int) -> None:
        super().__init__(reason)
        self.status = status


class ServerUnreachable(Exception):
    """No answer came from a Tieout server."""


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """Refuses redirects, which would take the token elsewhere, and turn a POST into a GET that looks like success."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


class Api:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url = (url or os.environ.get("TIEOUT_URL", "")).strip().rstrip("/")
        self._token = (token or os.environ.get("TIEOUT_TOKEN", "")).strip()
        # By the monotonic clock: when the server last answered, and when it last answered or took part of a file.
        self.answered_at = self.active_at = -1e9
        # How much longer than usual the answer to the request under way may take.
        self.extra_seconds = 0.0

    @contextmanager
    def allowing_for(self, size: int) -> Iterator[None]:
        """Gives the server time to read a file of so many bytes before it answers."""
        self.extra_seconds = size / SLOWEST_BYTES_A_SECOND
        try:
            yield
        finally:
            self.extra_seconds = 0.0

    def send(self, method: str, path: str, body: object = None) -> Any:
        """Sends bytes as they are, and any other body as JSON. Returns the reply's JSON, or None for a 204."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        return self._exchange(method, path, content, {"Content-Type": "application/json"})

    def text(self, path: str) -> str:
        return str(self._exchange("GET", path, None, {}, read=lambda reply: reply.read().decode()))

    def upload(self, method: str, path: str, file: Path) -> Any:
        with file.open("rb") as content:
            length = str(os.fstat(content.fileno()).st_size)
            headers = {"Content-Type": "application/octet-stream", "Content-Length": length}
            return self._exchange(method, path, self._blocks(content), headers)

    def _blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        while block := file.read(BLOCK_BYTES):
            yield block
            self.active_at = time.monotonic()

    def _exchange(
        self,
        method: str,
        path: str,
        content: bytes | Iterator[bytes] | None,
        headers: dict[str, str],
        read: Callable[[Any], Any] | None = None,
    ) -> Any:
        if not self.url.startswith(("https://", "http://")) or not self._token:
            raise ServerUnreachable("Set TIEOUT_URL to the server's address, such as https://…, and TIEOUT_TOKEN.")
        if not (self._token.isascii() and self._token.isprintable()):  # http.client's own complaint would quote it
            raise ServerUnreachable("TIEOUT_TOKEN has a character that no token has.")
        headers |= {"Authorization": f"Bearer {self._token}"}
        try:
            request = urllib.request.Request(f"{self.url}/api/v1{path}", content, headers, method=method)
            timeout = TIMEOUT_SECONDS + self.extra_seconds
            try:
                with urllib.request.build_opener(NoRedirects).open(request, timeout=timeout) as response:
                    self.answered_at = self.active_at = time.monotonic()
                    return None if response.status == 204 else (read or _object_in)(response)
            except urllib.error.HTTPError as refusal:
                if refusal.code == 413:  # perhaps from a proxy, and not in JSON
                    raise ServerRefused("It is larger than the server accepts.", refusal.code) from refusal
                if not 400 <= refusal.code < 500:
                    raise
                self.answered_at = self.active_at = time.monotonic()
                raise ServerRefused(_object_in(refusal)["detail"], refusal.code) from refusal
        except (OSError, HTTPException, ValueError, KeyError) as error:
            raise ServerUnreachable(f"No answer from Tieout at {self.url}: {error}") from error


def _object_in(reply: Any) -> dict[str, Any]:
    """Returns a reply's JSON object, or raises ValueError. A proxy's sign-in page can come with a 200."""
    with suppress(ValueError):
        if isinstance(document := json.load(reply), dict):
            return document
    raise ValueError(f"the reply, with status {reply.status}, is not Tieout's")
