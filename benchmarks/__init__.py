"""Speed, as ratios within one run. docs/performance.md has the current figures."""

import os
import tempfile

import django

_home = tempfile.TemporaryDirectory(prefix="tieout-benchmark-")
os.environ |= {"TIEOUT_HOME": _home.name, "DATABASE_URL": "", "DJANGO_SETTINGS_MODULE": "lineage_app.config.settings"}
django.setup()
