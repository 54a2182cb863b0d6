import json
import os
from unittest import mock

import pytest

from lineage_app.config.environment import is_web_address, switch_to_demo
from tests.support.live import Live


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


@pytest.mark.parametrize(
    "address", ["ftp://a.example", "https://", "https://u:p/w@a.example", "https://u:p#w@a.example"]
)
def test_an_address_that_cannot_be_called_is_no_web_address(address):
    assert (is_web_address(address), is_web_address("https://u:p%2Fw@a.example:8443/hook")) == (False, True)


def settings_under(folder, names, **variables):
    script = f"import json; from django.conf import settings as s; print(json.dumps([getattr(s, n) for n in {names}]))"
    return json.loads(Live(folder, **variables).run("shell", "--verbosity=0", "--command", script).stdout)


def test_a_secret_is_taken_as_written(tmp_path):
    secrets = {"TIEOUT_WEBHOOK_SECRET": "$2b$made.up", "TIEOUT_S3_ACCESS_KEY": "$PATH", "TIEOUT_S3_SECRET_KEY": "$$x"}
    assert settings_under(tmp_path, list(secrets), **secrets) == list(secrets.values())


@pytest.mark.parametrize(("address", "port"), [("smtp+ssl://127.0.0.1", 465), ("smtp+ssl://127.0.0.1:2465", 2465)])
def test_mail_over_ssl_has_its_own_default_port(tmp_path, address, port):
    assert settings_under(tmp_path, ["EMAIL_PORT", "EMAIL_USE_SSL"], TIEOUT_EMAIL_URL=address) == [port, True]
