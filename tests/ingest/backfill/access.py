"""The part of tests/config/test_access.py for gaps and backfills."""

from lineage_app.accounts.roles import Role
from lineage_app.ingest.backfill.models import Backfill, Source

ALLOWED = {
    **{("GET", name): set(Role.values) for page in ("gaps", "backfills", "backfill") for name in (page, f"api-{page}")},
    **{("POST", name): {"engineer"} for name in ("backfills", "api-backfills", "try-source", "retry-event")},
    ("POST", "dismiss-event"): {"engineer"},
    **{("POST", name): {"admin"} for name in ("add-source", "remove-source")},
}


def route_arguments(bank, people, line):
    source = Source.objects.create(address=str(bank.folder), added_by=people.admin.user)
    return {"source_id": source.pk, "backfill_id": Backfill.objects.create(kind="upload", origin="a.jsonl").pk}
