"""The real dbt, on a copy of the small bank in dbt_project/."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

BIN = Path(__file__).parents[2] / ".venv/dbt/bin"
# As dbt-ol names the warehouse in profiles.yml.
NAMESPACE = "duckdb://bank.duckdb"


class DbtProject:
    """Its events go to `server`, as the engineer whose token this is."""

    def __init__(self, folder, server, token):
        if not (BIN / "dbt-ol").exists():
            pytest.skip("dbt is not installed. `make test` installs it.")
        self.folder = shutil.copytree(Path(__file__).with_name("dbt_project"), folder / "bank")
        self.target = self.folder / "target"
        # Settings for someone's own warehouse or lineage server must not reach this project.
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("DBT_", "OPENLINEAGE"))}
        self.env |= {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "DO_NOT_TRACK": "1", "no_proxy": "127.0.0.1"}
        self.env |= {"OPENLINEAGE_URL": server.url, "OPENLINEAGE_API_KEY": token, "DBT_PROFILES_DIR": str(self.folder)}
        self.env |= {"TIEOUT_URL": server.url, "TIEOUT_TOKEN": token, "TIEOUT_SPOOL": str(folder / "spool")}

    def run(self, command, reporting_date=None, *, expect=0):
        """`command` starts with dbt, dbt-ol or tieout-client. Returns what it prints."""
        arguments = command.split() + ["--vars", json.dumps({"reporting_date": reporting_date})] * bool(reporting_date)
        done = subprocess.run(arguments, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=300)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    @property
    def invocation(self):
        return json.loads((self.target / "run_results.json").read_text())["metadata"]["invocation_id"]
