"""Long exports and idle clients, on the real web server."""

import http.client
import os
import time
from contextlib import ExitStack, closing

import pytest

from lineage_app.config import processes
from lineage_app.config.operations.load_limits import LANES
from tests.config.operations.stack import ROOT
from tests.support.services import background, eventually, free_port, is_listening
from tieout_engine.sizes import MB

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    *command, _ = processes.web_command("127.0.0.1", port := free_port())
    given = {"TIEOUT_HOME": str(tmp_path_factory.mktemp("home")), "DATABASE_URL": "", "REDIS_URL": ""}
    with background(
        [*command, f"--working-dir={ROOT}", "tests.config.operations.impatient:application"], env=os.environ | given
    ):
        eventually(lambda: is_listening(port), "the web server")
        yield port


@pytest.fixture
def ask(port):
    """Sends a request, or the start of one, and returns its connection."""
    with ExitStack() as connections:

        def send(method, path, body=None, **headers):
            connection = connections.enter_context(closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)))
            connection.request(method, path, body, headers)
            return connection

        yield send


def under_way(ask):
    return int(ask("GET", "/under-way").getresponse().read())


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_endless_exports_all_start_beside_the_pages_and_stop_when_their_readers_leave(ask, kind):
    readers = [ask("GET", f"/table?rows-export={kind}") for _ in range(LANES["pages"].at_once + 2)]
    replies = [each.getresponse() for each in readers]
    assert {(each.status, len(each.read(1000))) for each in replies} == {(200, 1000)}
    assert under_way(ask) > 0
    for each in (*replies, *readers):
        each.close()
    eventually(lambda: under_way(ask) == 0, "the exports to stop")


def test_a_reader_that_takes_nothing_is_dropped(ask):
    reply = ask("GET", "/table?rows-export=csv").getresponse()
    eventually(lambda: under_way(ask) == 0, "the export to stop")
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        reply.read()


def test_an_export_that_fails_halfway_breaks_its_connection(ask):
    reply = ask("GET", "/table?rows-export=csv&fail-at=5000").getresponse()
    assert reply.status == 200
    with pytest.raises(http.client.IncompleteRead):
        reply.read()


@pytest.mark.parametrize("sent", [1, 2 * MB])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_idle_senders_are_dropped_and_the_next_is_served(ask, sent, is_chunked):
    framing = {"Transfer-Encoding": "chunked"} if is_chunked else {"Content-Length": sent + 1}
    start = b"%x\r\n%b\r\n" % (sent, bytes(sent)) if is_chunked else bytes(sent)
    idle = [ask("POST", "/api/v1/lineage", start, **framing) for _ in range(LANES["events"].at_once)]
    assert ask("POST", "/api/v1/lineage", bytes(3 * MB)).getresponse().read() == b"%d" % (3 * MB)
    for connection in idle:
        with pytest.raises(http.client.IncompleteRead):
            (reply := connection.getresponse()).read()
        assert reply.status == 408
    assert under_way(ask) == 0


def test_a_slow_sender_is_served(ask):
    def slowly():
        for _ in range(8):
            time.sleep(0.5)
            yield bytes(100_000)

    assert ask("POST", "/api/v1/lineage", slowly()).getresponse().read() == b"800000"
