"""A release's stored data. `recording` makes it and `reopening` reads it, each as a process with a home of its own."""

import gzip
import json
import os
import subprocess
import sys

from tests.releases import ROOT
from tests.support.live import installation

PACK, KEY, SPOOL, ANSWERS = "pack.zip", "public-key.txt", "spool.zip", "answers.json.gz"
AUDIT_PACK = "audit-pack.zip"
BACKUP, DUMP, HOME = "backup.tar.gz", "dump.sql.gz", "home.zip"


def database():
    return "postgresql" if os.environ.get("TEST_DATABASE_URL") else "sqlite"


def run(module, fixtures, scratch):
    """On an empty database, and with no setting of whoever runs it."""
    with installation(scratch) as empty:
        env = {name: value for name, value in empty.env.items() if not name.startswith("TIEOUT_")}
        env |= {"TIEOUT_HOME": empty.env["TIEOUT_HOME"], "TIEOUT_SPOOL": str(scratch / "spool"), "REDIS_URL": ""}
        env["DJANGO_SETTINGS_MODULE"] = "lineage_app.config.settings"
        start = f"import django; django.setup(); from tests.releases.stored.{module} import main; main()"
        command = [sys.executable, "-c", start, fixtures / database(), scratch]
        done = subprocess.run(command, env=env, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout


def read_json(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def write_json(path, document):
    path.write_bytes(gzip.compress(json.dumps(document, indent=1).encode(), mtime=0))
