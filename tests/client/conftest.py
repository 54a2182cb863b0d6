import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tieout_client import Client


@pytest.fixture
def offline():
    """A client without a server, so that all stays in its spool."""
    return Client()


def spooled(client):
    return [
        json.loads(each.read_bytes()) for each in client._destination.outbox.spool.entries() if each.suffix == ".event"
    ]


@pytest.fixture
def faulty_server():
    """Starts a server that answers every request with `reply(path, body)`: a status and bytes. Gives its address."""
    servers = []

    def start(reply):
        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                status, content = reply(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
                with suppress(ConnectionError):  # the pipeline may have gone
                    self.send_response(status)
                    self.send_header("Location", "/sign-in")
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_POST = do_PUT = answer  # noqa: N815

            def log_message(self, *arguments):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
