"""Every reader refuses what a later release wrote, and says why."""

import argparse
import io
import json
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from django.db import connection

from lineage_app.core.errors import WrongState
from lineage_app.journal.sealing.keys import load_keys
from reviews.evidence.integrity import archives, backups, dumps
from tests.evidence.integrity.superuser import verdict
from tests.evidence.packs import Downloaded, zipped
from tests.journal.sealing.test_sealing import sealed
from tests.support.live import TIEOUT
from tests.support.sharing import shared
from tieout_client import flush, packs
from tieout_engine import versions
from tieout_engine.errors import BadInput
from tieout_engine.formats.items import read_report, records_in
from tieout_engine.versions import RELEASE, Format

ROOT = Path(__file__).parents[2]
USE_ANOTHER = f"which is later than Tieout {RELEASE} reads. Use a later release."


@pytest.fixture
def by_a_later_release(monkeypatch):
    def write(kind, writer):
        with monkeypatch.context() as patch:
            patch.setitem(versions._LATEST, kind, 99)
            return writer()

    return write


@pytest.mark.parametrize(("program", "folder"), [("tieout", "."), ("tieout-client", "client")])
def test_a_command_gives_the_version_of_its_package(program, folder):
    stated = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]["version"]
    assert subprocess.check_output([TIEOUT.with_name(program), "--version"], text=True) == f"{program} {stated}\n"


def test_a_later_journal_is_neither_verified_nor_signed(db, by_a_later_release):
    assert "\ntieout-journal-1\n\n— " in sealed(1).note
    by_a_later_release(Format.JOURNAL, lambda: sealed(1))
    assert verdict().endswith(f"is in format 99 of the journal, {USE_ANOTHER}")
    with pytest.raises(WrongState, match="format 99 of the journal"):
        sealed(1)


@pytest.mark.one_database
def test_a_later_pack_is_refused_and_its_version_is_signed(bank, tmp_path):
    line = shared(bank.simple_line)
    pack = Downloaded(bank.people.auditor, f"/filings/{line.filing}", tmp_path)
    key = load_keys().current

    def signed_as_later(name, stated):
        text = pack.members[name].decode().rpartition("\n\n")[0]
        return {name: key.sign(re.sub(rf"{stated}-\d+", f"{stated}-99", f"{text}\n")).encode()}

    for content, words in [
        (zipped(pack.members | signed_as_later(packs.SIGNATURE, "pack")), f"99 of evidence packs, {USE_ANOTHER}"),
        (pack.forged(signed_as_later(packs.CHECKPOINT, "journal")), f"99 of the journal, {USE_ANOTHER}"),
        (pack.forged(pack.replacing(packs.ENTRIES, r"format\":1", r"format\":99")), "entries is in format 99"),
        (zipped(pack.members | pack.replacing(packs.SIGNATURE, packs.FORMAT, "tieout-pack-0")), "has been changed"),
        (zipped(pack.members | {packs.SIGNATURE: pack.members[packs.CHECKPOINT]}), "not the signature of a pack"),
    ]:
        assert words in pack.verify(content=content, expect=1)


def test_a_later_backup_is_not_restored(tmp_path, settings, monkeypatch, by_a_later_release):
    def back_up():
        with archives.create(tmp_path / "backup") as archive:
            archives.add(archive, Path(__file__), dumps.FILE_NAMES["sqlite"])

    by_a_later_release(Format.BACKUP, back_up)
    monkeypatch.setattr(connection, "vendor", "sqlite")
    with pytest.raises(BadInput, match=f"format 99 of backups, {USE_ANOTHER}"):
        backups.restore(tmp_path / "backup")
    assert not list(settings.TIEOUT_HOME.iterdir())


def test_what_a_later_client_spooled_is_kept_aside_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setenv("TIEOUT_URL", "http://127.0.0.1:0")
    (queue := tmp_path / "spool/queue").mkdir(parents=True)
    (queue / "1.event-99").write_bytes(b"later")
    assert flush.run(argparse.Namespace(wait=0)) == 1
    assert (tmp_path / "spool/refused/1.event-99").read_bytes() == b"later"
    assert f"99 of the spool, {USE_ANOTHER}" in (tmp_path / "spool/refused/1.event-99.txt").read_text()


def test_later_item_records_and_reports_are_refused():
    record = {"correlationId": "1", "nodeId": "read", "pipelineId": "p", "outcome": 0}
    lines = "\n".join(json.dumps(record | stated) for stated in ({}, {"format": 1}, {"format": 99}))
    unstated, first, later = (found for _, found in records_in(io.BytesIO(lines.encode())))
    assert (unstated, first.node) == (first, "read")
    assert str(later) == f"It is in format 99 of item lineage, {USE_ANOTHER}"
    with pytest.raises(BadInput, match="format 99 of item lineage"):
        read_report({"format": 99})
