import sqlite3
from contextlib import closing

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError

from lineage_app.config.databases import databases
from lineage_app.config.operations.load_limits import outage_response
from lineage_app.core.database import outages


def test_an_old_sqlite_is_refused_unless_postgresql_is_used(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(ImproperlyConfigured, match=r"SQLite 3\.34\.1, and Tieout needs 3\.35"):
        databases("", "", home=tmp_path, pool_size=1)
    assert databases("postgresql://127.0.0.1/tieout", "", home=tmp_path, pool_size=1)


def test_a_full_database_is_named_and_fails_readiness_for_a_while(db, client, rf, monkeypatch):
    monkeypatch.setattr(outages, "_last_disk_fault", (0, ""))
    with closing(sqlite3.connect(":memory:")) as small, pytest.raises(sqlite3.Error) as caught:
        small.executescript("PRAGMA max_page_count = 2; CREATE TABLE t AS SELECT zeroblob(100000)")
    (error := OperationalError()).__cause__ = caught.value  # as Django wraps it

    assert outages.FULL.encode() in outage_response(rf.post("/api/v1/lineage"), error).content
    ready = client.get("/healthz")
    assert (ready.status_code, ready.text.strip(), client.get("/healthz/live").status_code) == (503, outages.FULL, 200)
    monkeypatch.setattr(outages, "REMEMBERED_SECONDS", 0)
    outages.note_outage(error)
    assert client.get("/healthz").status_code == 200
