"""Requests that wait for the server's answer."""

import json
import os
import urllib.error
import urllib.request
from http.client import HTTPException
from typing import Any

TIMEOUT_SECONDS = 60


class ServerRefused(Exception):
    """The server said no, and the message is its reason."""


class ServerUnreachable(Exception):
    """No answer came from a Tieout server."""


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """Followed, one would take the credentials elsewhere, and turn a POST into a GET that looks like success."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


class Api:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url = (url or os.environ.get("TIEOUT_URL", "")).strip().rstrip("/")
        self._token = (token or os.environ.get("TIEOUT_TOKEN", "")).strip()
        if not self.url.startswith(("https://", "http://")) or not self._token:
            raise ServerUnreachable("Set TIEOUT_URL to the server's address, such as https://…, and TIEOUT_TOKEN.")

    def send(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        content = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1{path}", content, headers, method=method)
        try:
            try:
                with urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT_SECONDS) as response:
                    return json.load(response)
            except urllib.error.HTTPError as refusal:
                if not 400 <= refusal.code < 500:
                    raise
                raise ServerRefused(json.load(refusal)["detail"]) from refusal
        except (OSError, HTTPException, ValueError, KeyError) as error:
            raise ServerUnreachable(f"No answer from Tieout at {self.url}: {error}") from error
