import json

from tests.ingest.backfill.test_backfills import upload
from tests.support.bank import settle
from tests.support.events import event


def test_an_earlier_run_does_not_stand_in_for_an_upload_that_cannot_be_read(people):
    def ask_after(content, expect, name="dbt-target.zip"):
        upload(people, content.encode(), name)
        settle()
        return people.engineer.api("GET", "/last-run?name=job&wait=true", expect=expect).json()

    first, second = (json.dumps(event("COMPLETE", "job", f"r{day}", f"2026-10-0{day}T00:00Z")) for day in (1, 2))
    ask_after(first, 200)
    assert ask_after("{cut short", 200, "other.jsonl")["run_id"] == "r1"
    assert "may hold the last run" in ask_after("{cut short", 409)["detail"]
    assert ask_after(second, 200)["run_id"] == "r2"
