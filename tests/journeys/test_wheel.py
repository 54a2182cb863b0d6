import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.live import Live

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_the_wheel_serves_its_own_pages_away_from_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    shipped = {path.name for path in (tmp_path / "site").iterdir() if not path.name.endswith(".dist-info")}
    assert shipped == {"lineage_app", "reviews", "tieout_client", "tieout_engine"}
    (tmp_path / "site/lineage_app/static/web/tieout.css").write_text("/* the wheel's */")
    assert (tmp_path / "site/lineage_app/templates/base.html").exists()

    server = Live(tmp_path, PYTHONPATH=str(tmp_path / "site"))
    try:
        assert b"Sign in" in server.start().request("GET", "/sign-in", "")[1]
        assert server.request("GET", "/static/web/tieout.css", "") == (200, b"/* the wheel's */")
    finally:
        server.kill()
