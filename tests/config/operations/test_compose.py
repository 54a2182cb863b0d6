import json
import tomllib

import pytest

from tests.config.operations.stack import ROOT, SECRETS, compose_config

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    refused = compose_config(**SECRETS | {missing: ""})
    assert (refused.returncode, missing in refused.stderr) == (1, True)


def test_only_the_web_port_is_published_and_only_on_loopback():
    services = json.loads(compose_config(**SECRETS).stdout)["services"]
    ports = [
        (name, port["host_ip"], port["target"]) for name, each in services.items() for port in each.get("ports", ())
    ]
    assert ports == [("web", "127.0.0.1", 8000)]
    assert [name for name, each in services.items() if "test" not in each["healthcheck"]] == ["migrate"]


def test_the_image_is_built_from_what_the_wheel_needs_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {*project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"], project["project"]["readme"]}
    first, *rules = (ROOT / ".dockerignore").read_text().split()
    assert (first, {rule[1:] for rule in rules if rule.startswith("!")}) == ("*", needed | {"pyproject.toml"})
