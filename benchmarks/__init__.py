"""Speed, as ratios within one run. docs/performance.md has the current figures."""

import os
import tempfile

import django

_home = tempfile.TemporaryDirectory(prefix="tieout-benchmark-")
os.environ |= {"TIEOUT_HOME": _home.name, "DJANGO_SETTINGS_MODULE": "lineage_app.config.settings"}
# Never a real database, broker, key or place for checkpoints. tests.support.services starts a throwaway PostgreSQL.
os.environ |= dict.fromkeys(("REDIS_URL", "TIEOUT_REPLICA_URL", "TIEOUT_JOURNAL_KEY", "TIEOUT_CHECKPOINTS"), "")
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
django.setup()
