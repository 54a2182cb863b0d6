"""A page that needs more or fewer queries has its line in query_counts.toml changed on purpose."""

import tomllib
from pathlib import Path

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.config.test_access import ALLOWED, address_of  # noqa: F401


def test_every_page_makes_the_queries_that_are_pinned(address_of, people):  # noqa: F811
    found = {}
    for (method, name), roles in ALLOWED.items():
        if method == "GET" and not name.startswith("api-"):
            browser = getattr(people, max(roles)).browser
            browser.get(address_of[name])  # a first visit may start work
            with CaptureQueriesContext(connection) as captured:
                browser.get(address_of[name])
            found[name] = len(captured)
    pinned = tomllib.loads(Path(__file__).with_name("query_counts.toml").read_text())
    assert found == pinned, "\n".join(
        f"{name} = {found[name]}" for name in sorted(found) if found[name] != pinned.get(name)
    )
