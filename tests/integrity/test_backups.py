"""`tieout backup` and `restore` as real commands, and the procedure for PostgreSQL."""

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

from lineage_app.journal import actions as journal
from lineage_app.sealing import outside
from reviews.integrity import archives, backups
from tests.integrity.superuser import ALL_IS_WELL, verdict
from tests.sealing.test_sealing import sealed
from tests.support.live import Live, installation
from tests.support.services import postgresql_programs
from tieout_engine.errors import Refused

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


def test_a_backup_taken_while_the_server_works_is_restored_and_verifies(tmp_path):
    live, archive, restored = Live(tmp_path), tmp_path / "backup.tar.gz", tmp_path / "restored"
    try:
        with at_work(live.start(), live.token("maker", "engineer", "preparer")):
            assert ALL_IS_WELL in said(live.run("verify"))
            said(live.run("backup", archive))
    finally:
        live.kill()
    assert archive.stat().st_mode & 0o777 == 0o600
    output = said(live.run("restore", archive, TIEOUT_HOME=str(restored)))
    assert (ALL_IS_WELL in output, "Snapshots, byte for byte: 0" in output) == (True, False)
    for name in ("secret-key", "journal-key"):
        assert (restored / name).read_bytes() == (tmp_path / "home" / name).read_bytes()
        assert (restored / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.needs_postgresql
def test_the_procedure_for_postgresql_and_for_a_backup_that_is_older_than_the_checkpoints(tmp_path):
    programs, dump = postgresql_programs(), tmp_path / "tieout.dump"
    kept = {"TIEOUT_CHECKPOINTS": str(tmp_path / "checkpoints")}
    with installation(tmp_path, **kept) as live, installation(tmp_path / "new", **kept) as restored:
        with at_work(live.start(), live.token("maker", "engineer", "preparer")):
            assert ALL_IS_WELL in said(live.run("verify"))
            subprocess.run(
                [programs / "pg_dump", "--format=custom", f"--file={dump}", live.env["DATABASE_URL"]], check=True
            )
        said(live.run("rotate-key"))  # a checkpoint that the dump does not have
        live.kill()
        shutil.copytree(live.env["TIEOUT_HOME"], restored.env["TIEOUT_HOME"], ignore=shutil.ignore_patterns("broker"))
        options = ["--no-owner", "--single-transaction", f"--dbname={restored.env['DATABASE_URL']}"]
        subprocess.run([programs / "pg_restore", *options, dump], check=True)

        assert "Its end was cut off" in said(restored.run("verify"), 1)
        said(restored.run("rotate-key", "--after-loss", "An older backup was restored."))
        assert ALL_IS_WELL in said(restored.run("verify"))


def test_a_checkpoint_that_is_signed_between_the_first_two_copies_joins_those_outside(db, tmp_path, settings):
    sealed(3)
    shutil.copytree(outside.default_folder(), copied := tmp_path / "checkpoints")
    last, settings.TIEOUT_CHECKPOINTS = sealed(2), str(copied)
    assert "is not kept outside" in verdict()
    settings.TIEOUT_CHECKPOINTS = ""
    backups._keep_if_signed_meanwhile(last.size, last.note, tmp_path)
    settings.TIEOUT_CHECKPOINTS = str(copied)
    assert verdict() == ALL_IS_WELL


@pytest.fixture
def embedded(monkeypatch):
    """These refusals come before any database is opened, whichever the tests run on."""
    monkeypatch.setattr(connection, "vendor", "sqlite")


def archive_of(path, *members):
    with archives.writing(path) as archive:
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
    path = archive_of(tmp_path / "backup", (backups.DATABASE, tarfile.REGTYPE), ("snapshots/a", tarfile.REGTYPE))
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (0, 3000, 8000, len(whole) - 6)]
    for content in (*flipped, b"", whole[:100], whole[:7000], whole[:-1]):
        path.write_bytes(content)
        assert is_refused(path, "damaged, cut short", settings.TIEOUT_HOME)
    assert is_refused(tmp_path / "nowhere", "No such file", settings.TIEOUT_HOME)
    assert is_refused(archive_of(tmp_path / "other", ("a", tarfile.REGTYPE)), "no database", settings.TIEOUT_HOME)
    path.write_bytes(whole)
    assert backups.restore(path) == 2
    assert is_refused(path, "is not empty: it has snapshots", settings.TIEOUT_HOME)


def test_an_archive_that_would_write_outside_the_home_is_refused(embedded, tmp_path, settings):
    escaping = [(name, tarfile.REGTYPE) for name in ("../../escaped", str(tmp_path / "escaped"), "a/../../escaped")]
    for member in (*escaping, ("link", tarfile.SYMTYPE), ("link", tarfile.LNKTYPE)):
        path = archive_of(tmp_path / "backup", (backups.DATABASE, tarfile.REGTYPE), member)
        assert is_refused(path, "is not a plain file inside", settings.TIEOUT_HOME)


def test_a_backup_replaces_nothing_and_is_not_kept_in_the_home(embedded, tmp_path, settings):
    with pytest.raises(Refused, match="There is no database"):
        backups.back_up(tmp_path / "backup")
    (settings.TIEOUT_HOME / backups.DATABASE).touch()
    for path, words in ((settings.TIEOUT_HOME / "backup", "cannot lie inside"), (tmp_path, "exists already")):
        with pytest.raises(Refused, match=words):
            backups.back_up(path)


def test_no_backup_is_made_if_a_filing_expires_meanwhile(db, tmp_path, settings, monkeypatch):
    """The copy of the database would still ask for the files of its proven rows."""
    (settings.TIEOUT_HOME / backups.DATABASE).touch()
    monkeypatch.setattr(backups, "_embedded_home", lambda: settings.TIEOUT_HOME)
    monkeypatch.setattr(backups, "_copy_database", lambda *paths: journal.record("filing_expired", {}, actor=None))
    with pytest.raises(Refused, match="expired while it was being copied"):
        backups.back_up(tmp_path / "backup")
    assert not (tmp_path / "backup").exists()


def test_on_postgresql_both_commands_point_to_the_procedure(monkeypatch, tmp_path):
    monkeypatch.setattr(connection, "vendor", "postgresql")
    for command in (backups.back_up, backups.restore):
        with pytest.raises(Refused, match=r"docs/backup\.md"):
            command(tmp_path / "backup")
