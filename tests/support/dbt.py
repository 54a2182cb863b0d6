"""The real dbt, on a copy of the small bank in dbt_project/."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

BIN = Path(__file__).parents[2] / ".venv/dbt/bin"
# As dbt-ol names the warehouse in profiles.yml.
NAMESPACE = "duckdb://bank.duckdb"
DEPOSITS = {"E01": "182400.10", "E02": "45210.55", "E04": "-12999.99", "E05": "903118.42", "E08": "113.03"}
TOTAL = "1117842.11"


def with_dbt(environment, folder):
    if not (BIN / "dbt-ol").exists():
        pytest.skip("dbt is not installed. `make test-all` installs it.")
    # Settings for someone's own warehouse or lineage server must not reach the project.
    kept = {name: value for name, value in environment.items() if not name.startswith(("DBT_", "OPENLINEAGE"))}
    quiet = {"DO_NOT_TRACK": "1", "no_proxy": "127.0.0.1", "TIEOUT_SPOOL": str(folder / "spool")}
    return kept | quiet | {"PATH": f"{BIN}{os.pathsep}{environment['PATH']}"}


class DbtProject:
    """Its events go to `server`, as the engineer whose token this is."""

    def __init__(self, folder, server, token):
        self.env = with_dbt(os.environ, folder)
        self.folder = shutil.copytree(Path(__file__).with_name("dbt_project"), folder / "bank")
        self.target = self.folder / "target"
        self.env |= {"OPENLINEAGE_URL": server.url, "OPENLINEAGE_API_KEY": token, "DBT_PROFILES_DIR": str(self.folder)}
        self.env |= {"TIEOUT_URL": server.url, "TIEOUT_TOKEN": token}

    def run(self, command, reporting_date=None, *, expect=0):
        """`command` starts with dbt, dbt-ol or tieout-client. Returns what it prints."""
        arguments = command.split() + ["--vars", json.dumps({"reporting_date": reporting_date})] * bool(reporting_date)
        done = subprocess.run(arguments, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=300)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    @property
    def invocation(self):
        return json.loads((self.target / "run_results.json").read_text())["metadata"]["invocation_id"]


def file_deposits(server, token, namespace=NAMESPACE, database="bank"):
    """For 2026-09-30, with a preparer's token. Returns the filing's path."""
    table = {"namespace": namespace, "name": f"{database}.main.call_report_rc"}
    lines = [{"code": "RCON2200", "title": "Deposits", "dataset": table, "column": "total_deposits"}]
    server.send("PUT", "/reports/rc", token, {"title": "RC", "lines": lines})
    server.settle(token)
    filed = {"entity": "bank", "period": "2026-09-30", "rounding": "0.01", "values": {"RCON2200": TOTAL}}
    filing = server.send("POST", "/reports/rc/filings", token, filed)["id"]
    server.settle(token)
    return f"/filings/{filing}"


def proven_rows(server, token, filing):
    line = server.get(f"{filing}/lines/RCON2200", token)
    assert (line["status"], line["computed"]) == ("proven", TOTAL), line
    content = server.request("GET", f"/api/v1{filing}/lines/RCON2200/rows.csv", token)[1]
    rows = csv.DictReader(content.decode().splitlines())
    return {row["key"]: row["contribution"] for row in rows if float(row["contribution"])}
