"""`tieout backup` and `restore` as real commands."""

import io
import os
import shutil
import subprocess
import tarfile
import threading
from contextlib import contextmanager
from hashlib import sha256
from itertools import count

import pytest
from django.db import connection

from lineage_app.journal.sealing import external_checkpoints
from reviews.evidence.integrity import archives, backups, dumps
from tests.evidence.integrity.superuser import ALL_IS_WELL, verdict
from tests.journal.sealing.test_sealing import sealed
from tests.support.live import Live, installation
from tieout_engine.errors import Refused

DATABASE = dumps.FILE_NAMES["sqlite"]
LINE = {"code": "L1", "title": "Deposits", "dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}


def said(command, status=0):
    assert command.returncode == status, command.stdout + command.stderr
    return command.stdout + command.stderr


@contextmanager
def at_work(live, token):
    """Someone who uploads, defines and files without a pause. Each filing has a checkpoint signed."""
    stopped, failures = threading.Event(), []

    def act(number):
        content = b"id\n%d\n" % number
        live.send("PUT", f"/snapshots/sha256:{sha256(content).hexdigest()}", token, content)
        live.send("PUT", "/reports/form", token, {"title": f"Form {number}", "lines": [LINE]})
        filing = {"entity": f"bank {number}", "period": "2026-09-30", "rounding": "1", "values": {"L1": "1"}}
        live.send("POST", "/reports/form/filings", token, filing)

    def keep_acting():
        try:
            for number in count(1):
                act(number)
                if stopped.wait(0.1):
                    return
        except Exception as failure:
            failures.append(failure)

    act(0)
    live.settle(token)
    (worker := threading.Thread(target=keep_acting)).start()
    try:
        yield
    finally:
        stopped.set()
        worker.join()
    assert failures == []


@pytest.mark.slow
def test_a_backup_taken_while_the_server_works_is_restored_and_verifies(tmp_path):
    archive, home = tmp_path / "backup.tar.gz", tmp_path / "new" / "home"
    with installation(tmp_path) as live, installation(tmp_path / "new") as restored:
        with at_work(live.start(), live.token("maker", "engineer", "preparer")):
            assert ALL_IS_WELL in said(live.run("verify"))
            said(live.run("backup", archive))
        live.kill()
        assert archive.stat().st_mode & 0o777 == 0o600
        output = said(restored.run("restore", archive))
    assert (ALL_IS_WELL in output, "Snapshots, byte for byte: 0" in output) == (True, False)
    for name in ("secret-key", "journal-key"):
        assert (home / name).read_bytes() == (tmp_path / "home" / name).read_bytes()
        assert (home / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.needs_postgresql
def test_through_pipes_with_the_checkpoints_apart_as_under_compose(tmp_path):
    def piped(server, command, content=None):
        return subprocess.run([server.program, command, "-"], env=server.env, input=content, capture_output=True)

    kept = {"TIEOUT_CHECKPOINTS": str(tmp_path / "checkpoints")}
    with (
        installation(tmp_path, **kept) as live,
        installation(tmp_path / "beside", **kept) as beside,
        installation(tmp_path / "elsewhere", TIEOUT_CHECKPOINTS=str(tmp_path / "empty")) as elsewhere,
    ):
        live.token("maker", "engineer")
        said(live.run("rotate-key"))
        archive = piped(live, "backup").stdout
        said(live.run("rotate-key"))  # a checkpoint that the backup does not have

        assert b"cut short" in piped(elsewhere, "restore", archive[:-100]).stderr
        assert ALL_IS_WELL.encode() in piped(elsewhere, "restore", archive).stdout
        elsewhere.env["TIEOUT_HOME"] += "-again"
        assert b"has tables" in piped(elsewhere, "restore", archive).stderr
        elsewhere.env["DATABASE_URL"] = ""
        assert b"a backup of PostgreSQL" in piped(elsewhere, "restore", archive).stderr

        assert piped(beside, "restore", archive).returncode == 1  # the later checkpoint was not replaced
        said(beside.run("rotate-key", "--after-loss", "An older backup was restored."))
        assert ALL_IS_WELL in said(beside.run("verify"))
        assert "pg_dump is not on the PATH" in said(live.run("backup", tmp_path / "backup", PATH=""), 1)


def test_a_checkpoint_that_is_signed_between_the_first_two_copies_joins_those_outside(db, tmp_path, settings):
    sealed(3)
    shutil.copytree(external_checkpoints.folder(), copied := tmp_path / "checkpoints")
    last, settings.TIEOUT_CHECKPOINTS = sealed(2), str(copied)
    assert "is not kept outside" in verdict()
    settings.TIEOUT_CHECKPOINTS = ""
    backups._keep_if_signed_meanwhile(last, copied)
    settings.TIEOUT_CHECKPOINTS = str(copied)
    assert verdict() == ALL_IS_WELL


@pytest.fixture
def embedded(monkeypatch):
    """These refusals come before any database is opened, whichever the tests run on."""
    monkeypatch.setattr(connection, "vendor", "sqlite")


def archive_of(path, *members):
    with archives.create(path) as archive:
        for name, kind in members:
            member = tarfile.TarInfo(name)
            member.type, member.size, member.linkname = kind, 5000 * (kind == tarfile.REGTYPE), ".."
            archive.addfile(member, io.BytesIO(os.urandom(member.size)))
    return path


def is_refused(path, words, home):
    before = set(home.parent.rglob("*"))
    with pytest.raises(Refused, match=words):
        backups.restore(path)
    return set(home.parent.rglob("*")) == before


def test_a_damaged_or_truncated_archive_is_refused_and_leaves_nothing(embedded, tmp_path, settings):
    path = archive_of(tmp_path / "backup", (DATABASE, tarfile.REGTYPE), ("snapshots/a", tarfile.REGTYPE))
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (0, 3000, 8000, len(whole) - 6)]
    for content in (*flipped, b"", whole[:100], whole[:7000], whole[:-1]):
        path.write_bytes(content)
        assert is_refused(path, "damaged, cut short", settings.TIEOUT_HOME)
    assert is_refused(tmp_path / "nowhere", "No such file", settings.TIEOUT_HOME)
    assert is_refused(archive_of(tmp_path / "other", ("a", tarfile.REGTYPE)), "no database", settings.TIEOUT_HOME)
    path.write_bytes(whole)
    assert backups.restore(path) == (2, False)
    assert is_refused(path, "is not empty: it has snapshots", settings.TIEOUT_HOME)


def test_an_archive_that_would_write_outside_the_home_is_refused(embedded, tmp_path, settings):
    escaping = [(name, tarfile.REGTYPE) for name in ("../../escaped", str(tmp_path / "escaped"), "a/../../escaped")]
    for member in (*escaping, ("link", tarfile.SYMTYPE), ("link", tarfile.LNKTYPE)):
        path = archive_of(tmp_path / "backup", (DATABASE, tarfile.REGTYPE), member)
        assert is_refused(path, "is not a plain file inside", settings.TIEOUT_HOME)


def test_a_backup_replaces_nothing_and_is_not_kept_in_the_home(db, tmp_path, settings):
    for path, words in ((settings.TIEOUT_HOME / "backup", "cannot lie inside"), (tmp_path, "exists already")):
        with pytest.raises(Refused, match=words):
            backups.back_up(path)


def test_an_empty_home_is_not_backed_up(tmp_path):
    assert "There is no journal" in said(Live(tmp_path).run("backup", tmp_path / "backup"), 1)
