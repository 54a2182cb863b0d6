import gzip
import hashlib

import pytest

from lineage_app.proofs.reconciliations.sides import table_of
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Snapshot

CONTENT = b"id,amount\n1,2.50\n"
NAME = "sha256:" + hashlib.sha256(CONTENT).hexdigest()


def test_a_snapshot_is_stored_once_under_its_hash(people):
    people.engineer.api("PUT", f"/snapshots/{NAME}", CONTENT, expect=201)
    people.engineer.api("PUT", f"/snapshots/{NAME}", gzip.compress(CONTENT), expect=200, **{"Content-Encoding": "gzip"})
    assert (store.path_of(NAME).read_bytes(), Snapshot.objects.get().size) == (CONTENT, len(CONTENT))


@pytest.mark.parametrize(
    ("name", "content", "status", "message"),
    [
        (NAME, CONTENT + b"2,0\n", 400, "The bytes that arrived are sha256:"),
        ("sha256:..", CONTENT, 400, "64 hex digits"),
        (NAME, b"x" * (1024 * 1024 + 1), 413, "1 MB at most"),
    ],
    ids=["another hash", "not a name", "too large"],
)
def test_a_refused_upload_leaves_nothing_behind(people, settings, name, content, status, message):
    settings.TIEOUT_MAX_SNAPSHOT_MB = 1
    assert message in people.engineer.api("PUT", f"/snapshots/{name}", content, expect=status).json()["detail"]
    assert ([path for path in settings.TIEOUT_HOME.rglob("*") if path.is_file()], Snapshot.objects.count()) == ([], 0)


def put(people, content, charset=None, **expected):
    name = f"sha256:{hashlib.sha256(content).hexdigest()}"
    kind = {"Content-Type": f"text/csv; charset={charset}"} if charset else {}
    return people.engineer.api("PUT", f"/snapshots/{name}", content, **kind, **expected).json()


@pytest.mark.parametrize(
    ("content", "charset", "encoding"),
    [
        (CONTENT, None, "utf-8"),
        ("id,name\n1,Петров Сергей\n".encode("cp1251"), None, "cp1251"),
        ("id,name\n1,Győr\n".encode("cp1250"), "windows-1250", "cp1250"),
        ("id,name\n1,Müller\n".encode("mac-roman"), None, "unknown"),
        (b"PAR1\x15\x00", "binary", None),
    ],
)
def test_the_encoding_is_chosen_once_and_goes_into_traces(people, content, charset, encoding):
    reply = put(people, content, charset)
    assert reply["encoding"] == put(people, content, "koi8-r")["encoding"] == encoding
    assert table_of(reply["snapshot"]).csv_encoding == (encoding or "")


def test_an_unknown_charset_is_refused(people):
    assert "not a known encoding" in put(people, CONTENT, "ansi-ish", expect=400)["detail"]
