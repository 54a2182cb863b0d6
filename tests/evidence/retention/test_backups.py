import tarfile

import pytest
from django.db import connection

from lineage_app.core.work.actions import NotYet
from reviews.evidence.integrity import backups, dumps
from reviews.evidence.retention.models import Expiry
from tests.support.bank import settle


def test_an_expiry_removes_no_file_while_a_backup_is_made(old, tmp_path, monkeypatch):
    def expire_all():
        for _ in range(10):
            old.one_batch()

    def dump_and_then_expire(folder):
        (folder / dumps.FILE_NAMES[connection.vendor]).touch()
        with pytest.raises(NotYet):
            expire_all()
        assert old.has(old.snapshot)

    old.approve(old.propose())
    monkeypatch.setattr(dumps, "dump", dump_and_then_expire)
    backups.back_up(tmp_path / "backup")
    with tarfile.open(tmp_path / "backup") as archive:
        assert any(name.endswith(old.snapshot.removeprefix("sha256:")) for name in archive.getnames())
    settle()
    assert (old.has(old.snapshot), Expiry.objects.get().finished_at is None) == (False, False)
