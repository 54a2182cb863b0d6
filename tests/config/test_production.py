import re
from pathlib import Path

import pytest

from tests.support.live import Live


@pytest.mark.slow
def test_djangos_deployment_check_is_clean_behind_https(tmp_path):
    checked = Live(tmp_path, TIEOUT_BEHIND_HTTPS="true").run("check", "--deploy", "--fail-level=WARNING")
    assert (checked.returncode, checked.stdout) == (0, "System check identified no issues (0 silenced).\n")


def test_pages_may_load_only_the_servers_own_files(people):
    def policy(path):
        header = people.auditor.browser.get(path)["Content-Security-Policy"]
        return dict(directive.split(" ", 1) for directive in header.split("; "))

    strict = dict.fromkeys(("default-src", "base-uri", "frame-ancestors"), "'none'")
    strict |= dict.fromkeys(("script-src", "style-src", "img-src", "connect-src", "form-action"), "'self'")
    assert policy("/") == policy("/sign-in") == policy("/no-such-page") == strict
    assert policy("/api/docs") == strict | {"style-src": "'self' 'unsafe-inline'", "img-src": "'self' data:"}


def test_no_template_has_what_the_policy_would_block():
    inline = re.compile(r"<style|\sstyle=|\son[a-z]+=|<script(?![^>]*\ssrc=)|hx-on|javascript:")
    templates = list((Path(__file__).parents[2] / "templates").rglob("*.html"))
    assert templates
    # The workpaper is a file in a pack, and is never served.
    assert [path.name for path in templates if inline.search(path.read_text())] == ["workpaper.html"]
