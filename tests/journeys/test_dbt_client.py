"""A real dbt project, from `tieout-client dbt` to a proven line, and then through the gate."""

import csv
import os
import uuid
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support import PASSWORD
from tests.support.dbt import NAMESPACE, DbtProject
from tests.support.live import installation

DEPOSITS = {"E01": "182400.10", "E02": "45210.55", "E04": "-12999.99", "E05": "903118.42", "E08": "113.03"}
TOTAL = "1117842.11"


def on_postgresql(project, server):
    """Moves the warehouse there, and returns its namespace and its database."""
    address, name = urlsplit(server), f"bank_{uuid.uuid4().hex[:8]}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    profile = f"type: postgres, host: {address.hostname}, port: {address.port}, user: postgres, password: ''"
    (project.folder / "profiles.yml").write_text(
        f"bank: {{target: test, outputs: {{test: {{{profile}, dbname: {name}, schema: main}}}}}}"
    )
    return f"postgres://{address.hostname}:{address.port}", name


@pytest.mark.uses_database
def test_from_one_command_to_a_proven_line_and_through_the_gate(tmp_path):
    """With PostgreSQL, that is the warehouse too."""
    with installation(tmp_path) as live:
        engineer, officer = live.start().token("pipeline", "engineer", "preparer"), live.token("risk", "risk_officer")
        project, server = DbtProject(tmp_path, live, engineer), os.environ.get("TEST_DATABASE_URL")
        namespace, database = on_postgresql(project, server) if server else (NAMESPACE, "bank")

        def approve(proposal):
            decision = {"decision": "approve", "comment": "Read it.", "password": PASSWORD}
            live.send("POST", f"/proposals/{proposal}/decisions", officer, decision)
            live.settle(officer)

        for period in ("2026-06-30", "2026-09-30"):  # the second adds to the incremental model
            project.run("tieout-client dbt build", period)
        project.run("tieout-client flush")
        table = {"namespace": namespace, "name": f"{database}.main.call_report_rc"}
        lines = [{"code": "RCON2200", "title": "Deposits", "dataset": table, "column": "total_deposits"}]
        live.send("PUT", "/reports/rc", engineer, {"title": "RC", "lines": lines})
        live.settle(engineer)
        filed = {"entity": "bank", "period": "2026-09-30", "rounding": "0.01", "values": {"RCON2200": TOTAL}}
        path = f"/filings/{live.send('POST', '/reports/rc/filings', engineer, filed)['id']}/lines/RCON2200"
        live.settle(engineer)
        line = live.get(path, officer)
        assert (line["status"], line["computed"]) == ("proven", TOTAL), line
        rows = csv.DictReader(live.request("GET", f"/api/v1{path}/rows.csv", officer)[1].decode().splitlines())
        assert {row["key"]: row["contribution"] for row in rows if float(row["contribution"])} == DEPOSITS

        approve(live.send("POST", "/baselines", engineer, {"reason": "Adoption."})["id"])
        assert "0 stopped, 3 approved" in project.run("tieout-client gate target")

        model = project.folder / "models/call_report_rc.sql"
        model.write_text(model.read_text().replace("('checking', 'savings')", "('checking')"))
        project.run("dbt compile", "2026-09-30")
        summary = project.run("tieout-client gate target --propose Reclassified", expect=1)
        assert "1 stopped, 2 approved" in summary
        assert "| RCON2200 | 1,117,842.11 | 1,072,518.53 | -45,323.58 |" in summary
        approve(live.get("/changes", officer)["results"][0]["id"])
        assert "0 stopped, 3 approved" in project.run("tieout-client gate target")

        manifest = project.target / "manifest.json"
        manifest.write_text(manifest.read_text().replace('"line":', '"note":'))
        assert "lost its regulatory_scope tag" in project.run("tieout-client gate target", expect=1)
        live.kill()
        assert "No answer from Tieout" in project.run("tieout-client gate target", expect=3)
