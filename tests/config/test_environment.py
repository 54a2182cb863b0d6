import os
from unittest import mock

from lineage_app.config.environment import switch_to_demo


def test_the_demo_takes_no_setting_that_leads_to_anything_real(tmp_path):
    real = (
        "DATABASE_URL",
        "REDIS_URL",
        "TIEOUT_STORE",
        "TIEOUT_WEBHOOK_URL",
        "TIEOUT_OIDC_ISSUER",
        "TIEOUT_REPLICA_URL",
    )
    harmless = {"TIEOUT_LOG_LEVEL": "info", "PATH": "/bin"}
    with mock.patch.dict(os.environ, dict.fromkeys(real, "x") | harmless | {"TIEOUT_HOME": str(tmp_path)}, clear=True):
        switch_to_demo()
        assert dict(os.environ) == harmless | {"TIEOUT_HOME": str(tmp_path / "demo")}
