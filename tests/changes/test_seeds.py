import pytest

from lineage_app.formats.dbt import Artifacts
from reviews.changes.models import ReferenceContent
from tests.ingest.backfill.test_dbt import TIMES, node
from tieout_engine.formats.nodes import Node

pytestmark = pytest.mark.one_database

SEED, REPORT = "seed.bank.signs", "model.bank.report"


def test_an_edited_seed_is_known_by_its_checksum_where_there_are_no_snapshots(bank, desk, people):
    bank.define("db.main.report")
    for invocation, checksum in enumerate("aab"):
        assert desk.open_findings("reference_changed") == []
        seed = node(SEED, checksum={"name": "sha256", "checksum": checksum * 64})
        model = node(REPORT, [SEED], name="report", compiled_code="select sum(sign) as value from db.main.signs")
        results = [{"unique_id": REPORT, "status": "success", "timing": [TIMES]}]
        built = {"metadata": {"invocation_id": str(invocation)}, "args": {"which": "build"}, "results": results}
        manifest = {"metadata": {"adapter_type": "duckdb"}, "nodes": dict([seed, model])}
        bank.send(*Artifacts(Node(manifest), Node(built), namespace="warehouse", job_namespace="dbt").events())
    line = bank.file("1", dataset="db.main.report", runs=[f"{REPORT}@2"])
    assert "Mapping table changed: db.main.signs" in desk.blockers(line)
    [finding] = desk.open_findings("reference_changed")
    assert "could not be measured" in people.auditor.page(f"/findings/{finding['id']}")
    assert "db.main.signs" in people.auditor.page(ReferenceContent.objects.last().get_absolute_url())
