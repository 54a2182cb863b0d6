"""A page that needs more or fewer queries has its line in query_counts.toml changed on purpose."""

import tomllib
from pathlib import Path

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.config.test_access import ALLOWED, FOR_AN_AMENDMENT, address_of  # noqa: F401
from tests.support.bank import settle


def test_every_page_makes_the_queries_that_are_pinned(address_of, people):  # noqa: F811
    found = {}
    address_of["search"] += "?q=report"
    address_of["transaction"] += "?key=e1&namespace=warehouse&name=entries"
    for (method, name), roles in ALLOWED.items():
        if method == "GET" and not name.startswith("api-"):
            browser = getattr(people, max(roles)).browser
            browser.get(address_of[name])  # a first visit may start work
            settle()
            with CaptureQueriesContext(connection) as captured:
                assert browser.get(address_of[name]).status_code == (404 if name in FOR_AN_AMENDMENT else 200), name
            found[name] = len(captured)
    pinned = tomllib.loads(Path(__file__).with_name("query_counts.toml").read_text())
    assert found == pinned, "\n".join(
        f"{name} = {found[name]}" for name in sorted(found) if found[name] != pinned.get(name)
    )
