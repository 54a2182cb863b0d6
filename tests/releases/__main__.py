"""Records this release's fixtures: python -m tests.releases"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import django

from tests.releases import FOLDER, stored
from tests.support.services import postgresql, postgresql_programs
from tieout_engine.versions import RELEASE


def main():
    parser = argparse.ArgumentParser("python -m tests.releases", description=f"Records the fixtures of {RELEASE}.")
    parser.add_argument("--replace", action="store_true", help="only while that version has not been released")
    if not parser.parse_args().replace and (FOLDER / RELEASE).exists():
        sys.exit(f"{RELEASE} has its fixtures. Raise the version, or add --replace if it has not been released.")
    if not (programs := postgresql_programs()):
        sys.exit("PostgreSQL is not installed, and the fixtures include its data.")
    with tempfile.TemporaryDirectory(prefix="tieout-release-") as folder, postgresql(programs) as server:
        (draft := Path(folder, RELEASE)).mkdir()
        for name, url in {"sqlite": "", "postgresql": server}.items():
            (scratch := Path(folder, name)).mkdir()
            with patch.dict(os.environ, TEST_DATABASE_URL=url):
                stored.run("recording", draft, scratch)
        _describe_interfaces(draft)
        shutil.rmtree(FOLDER / RELEASE, ignore_errors=True)
        shutil.copytree(draft, FOLDER / RELEASE)
    print(f"Recorded tests/releases/{RELEASE}.")


def _describe_interfaces(folder):
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", TEST_DATABASE_URL="")
    django.setup()
    from tests.releases.interfaces import INTERFACES

    for name, interface in INTERFACES.items():
        (folder / f"{name}.json").write_text(json.dumps(interface.describe(), indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
