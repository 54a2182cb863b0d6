"""An installation of 1.0.0 with an authenticator and a deactivated person, restored under today's code."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest

from tests.releases import FOLDER, stored
from tests.support.live import Live

SECRET = "A" * 32
REPORT = """
import json
from lineage_app.accounts import encryption
from lineage_app.accounts.models import Authenticator, Token
secret = Authenticator.objects.get().encrypted_secret
owners = list(Token.objects.exclude(revoked_at=None).values_list("user__username", flat=True))
print(json.dumps([secret, encryption.decrypt(secret), owners]))
"""


@pytest.mark.slow
def test_its_secrets_are_encrypted_under_the_restored_key_and_its_leavers_lose_their_tokens(tmp_path):
    old, archive = tmp_path / "old", tmp_path / "backup.tar.gz"
    with tarfile.open(FOLDER / "1.0.0/sqlite" / stored.BACKUP) as backup:
        names = backup.getnames()
        for name in names:
            (old / name).parent.mkdir(parents=True, exist_ok=True)
            (old / name).write_bytes(backup.extractfile(name).read())
    with closing(sqlite3.connect(old / "tieout.sqlite3")) as database, database:
        columns = "user_id, secret, last_step, recovery_sha256s, created_at"
        database.execute(
            f"INSERT INTO accounts_authenticator ({columns}) VALUES (1, ?, 0, '[]', '2026-01-01')", [SECRET]
        )
        database.execute("UPDATE accounts_user SET is_active = 0 WHERE username = 'auditor'")
    with tarfile.open(archive, "w:gz") as backup:
        for name in names:
            backup.add(old / name, name)

    live = Live(tmp_path)
    assert (restored := live.run("restore", archive)).returncode == 0, restored.stderr
    kept, decrypted, revoked = json.loads(live.run("shell", "--verbosity=0", "--command", REPORT).stdout)
    assert (SECRET in kept, decrypted, revoked) == (False, SECRET, ["auditor"])
