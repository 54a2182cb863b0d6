"""The product's settings, in a throwaway home. Only servers that tests/support/services.py started are used."""

import atexit
import os
import shutil
import tempfile

os.environ["TIEOUT_HOME"] = tempfile.mkdtemp(prefix="tieout-tests-")
atexit.register(shutil.rmtree, os.environ["TIEOUT_HOME"], ignore_errors=True)
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
os.environ["REDIS_URL"] = os.environ["TIEOUT_REPLICA_URL"] = ""

from lineage_app.config.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or every test client would list the static files again
