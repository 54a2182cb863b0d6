"""Who gets an audit pack, and how."""

import json

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.journal.models import Entry
from lineage_app.snapshots import store
from reviews.evidence.audit.models import AuditPack
from reviews.evidence.audit.tasks import discard_old_packs
from tests.evidence.audit.packs import ALWAYS
from tests.support.bank import settle


def test_an_auditor_asks_on_the_page_and_each_download_is_journalled(people):
    browser = people.auditor.browser
    assert "before the first" in browser.post("/audit", {"first": "2027-01-01", "last": "2026-01-01"}).text
    address = browser.post("/audit", ALWAYS).url
    assert browser.post("/audit", ALWAYS).url == address
    assert "Being built" in people.auditor.page(address)
    settle()
    assert "What the proof does not cover" in people.auditor.page(address)
    assert address in people.auditor.page("/audit")
    assert not Entry.objects.filter(kind="audit_pack_exported").exists()

    reply = browser.get(f"{address}?download")
    assert ("audit-2020-01-01-to-2099-12-31.zip" in reply["Content-Disposition"], reply.getvalue()[:2]) == (True, b"PK")
    entry, manifest = Entry.objects.get(kind="audit_pack_exported"), AuditPack.objects.get().manifest_sha256
    assert entry.actor == people.auditor.user
    assert json.loads(entry.payload.content) == ALWAYS | {"manifest_sha256": manifest}


def test_an_auditor_who_has_since_been_limited_gets_nothing(people, audit_of):
    pack, auditor = audit_of(), people.auditor
    limit_access(auditor.user.pk, entities=["north"], actor=people.admin.user)
    auditor.api("GET", pack.path, expect=403)
    auditor.api("POST", "/audit/packs", ALWAYS, expect=403)
    auditor.api("GET", "/audit/changes.csv?first=2020-01-01&last=2099-01-01", expect=403)
    for address in ("/audit", f"{pack.path.removesuffix('.zip')}?download"):
        assert auditor.browser.get(address).status_code == 403


def test_a_pack_is_kept_for_a_week(people, audit_of, go_to):
    go_to("2030-01-01")
    pack, manifest = audit_of(), AuditPack.objects.get().manifest_sha256
    go_to("2030-01-07")
    discard_old_packs()
    assert store.has_pack(manifest)
    go_to("2030-01-09")
    discard_old_packs()
    assert not store.has_pack(manifest)
    assert "ask for another" in people.auditor.api("GET", pack.path, expect=404).text
