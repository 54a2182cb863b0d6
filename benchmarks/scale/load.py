"""An HTTP client for loopback that takes little of the two cores from the server."""

import re
import socket
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec

from lineage_app.core.batches import batches

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: (\d+)")


class Connection:
    def __init__(self, port: int, credentials: str) -> None:
        """`credentials` is a header."""
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=300)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies, self._credentials = self._socket.makefile("rb"), credentials

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def send(self, method: str, path: str, body: bytes = b"") -> bytes:
        """Waits and asks again when the server sheds it, as the client does."""
        headers = f"Host: localhost\r\n{self._credentials}\r\nContent-Type: application/json\r\n"
        self._socket.sendall(
            f"{method} {path} HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body
        )
        head = b"".join(iter(lambda: self._replies.readline() or b"\r\n", b"\r\n"))
        length = _LENGTH.search(head)
        reply = self._replies.read(int(length[1])) if length else b""
        if head[9:12] == b"503":
            time.sleep(1)
            return self.send(method, path, body)
        assert head[9:10] == b"2", (path, head[:12], reply[:500])
        return reply

    def json(self, method: str, path: str, document: object = None) -> Any:
        reply = self.send(method, f"/api/v1{path}", b"" if document is None else msgspec.json.encode(document))
        return msgspec.json.decode(reply) if reply else None


def in_batches(events: Iterable[bytes]) -> list[bytes]:
    return [b"[%b]" % b",".join(some) for some in batches(events, 500)]


def post_all(port: int, credentials: str, path: str, bodies: Sequence[bytes], *, senders: int) -> float:
    """The seconds until the last is acknowledged."""

    def post_some(first: int) -> None:
        connection = Connection(port, credentials)
        for body in bodies[first::senders]:
            connection.send("POST", path, body)
        connection.close()

    started = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(post_some, range(senders)))
    return time.perf_counter() - started
