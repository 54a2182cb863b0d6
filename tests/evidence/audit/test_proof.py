"""That an audit pack is complete, and that its reader can tell. Each forgery is signed with the server's own key."""

import json
import re
import tracemalloc
import uuid
from hashlib import sha256

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from lineage_app.journal import actions as journal
from lineage_app.journal.drafts import Draft
from lineage_app.journal.models import Entry, Payload
from lineage_app.journal.sealing.keys import load_keys
from reviews.evidence.audit import writer
from reviews.proposals.actions.proposals import propose
from reviews.proposals.models import ProposalKind
from tests.evidence.audit.packs import ALWAYS
from tests.evidence.integrity.superuser import drop_triggers, erase, seal
from tests.evidence.packs import members_of, zipped
from tests.support.bank import settle
from tests.support.desk import TOTAL
from tests.support.sharing import shared
from tieout_client import packs
from tieout_client.audit import ENVELOPES, PAYLOADS, RANGE, WORKBOOK
from tieout_client.proofs import merkle, notes

PROPOSALS = "xl/worksheets/sheet2.xml"


def without(word):
    return lambda lines: [line for line in lines if word.encode() not in line]


def replacing(old, new):
    return lambda lines: [line.replace(old.encode(), new.encode()) for line in lines]


def last_row(change):
    return lambda xml: re.sub(r"<row>(?!.*<row>).*</row>", lambda row: change(row[0]), xml)


def test_an_entry_or_a_row_that_is_dropped_altered_or_added_is_caught(desk, audit_of):
    desk.in_scope()
    desk.decide(desk.propose("report", TOTAL), "reject", comment="Too risky.")
    pack = audit_of()
    said = pack.verify()
    assert f"envelopes of all {len(pack.members[ENVELOPES].splitlines())} entries" in said
    for words in ("none of those is left out", "Proposals 1,", "The last day was not over", "This does not cover:"):
        assert words in said
    assert pack.verify(content=pack.forged({})) == said

    decision = Entry.objects.get(kind="proposal_rejected")
    kinder = decision.payload.content.decode().replace("Too risky", "Fine")
    altered = pack.with_lines(PAYLOADS, replacing("Too risky", "Fine"))
    rehashed = replacing(decision.payload_sha256, sha256(kinder.encode()).hexdigest())
    dropped = pack.with_lines(PAYLOADS, without("Too risky"))
    as_masked = json.dumps({"entry": decision.pk, "content": kinder.replace("Fine", "***"), "is_masked": True})
    masked = pack.with_lines(PAYLOADS, lambda lines: [f"{as_masked}\n".encode() if b"risky" in e else e for e in lines])
    forgeries = [
        (dropped, f"entry {decision.pk}, proposal_rejected, is not in its place"),
        (dropped | pack.with_lines(ENVELOPES, without("proposal_rejected")), "was signed for"),
        (dropped | pack.with_lines(ENVELOPES, replacing("proposal_rejected", "event")), "are not those for which"),
        (pack.with_lines(ENVELOPES, lambda lines: lines[:-1]), "was signed for"),
        (pack.with_lines(ENVELOPES, lambda lines: [*lines, lines[0]]), "was signed for"),
        (pack.with_lines(ENVELOPES, replacing('"risk_officer"', '"admin"')), "are not those for which"),
        (altered, "is not the one that was sealed"),
        (altered | pack.with_lines(ENVELOPES, rehashed), "are not those for which"),
        (masked, "is not the one that was sealed"),
        (pack.with_lines(PAYLOADS, lambda lines: [*lines, lines[0]]), "belongs to no entry"),
        (pack.with_part(PROPOSALS, last_row(lambda row: "")), "Row 2 of the sheet Proposals"),
        (pack.with_part(PROPOSALS, last_row(lambda row: row * 2)), "Row 3 of the sheet Proposals"),
        (pack.with_part(PROPOSALS, lambda xml: xml.replace("Rejected", "Approved")), "Row 2 of the sheet Proposals"),
        (pack.with_part(PROPOSALS, last_row(lambda row: row.replace("<row", '<row hidden="1"'))), "Row 2 of"),
        (pack.with_part("xl/workbook.xml", lambda xml: xml.replace('"Roles"', '"Roles" state="hidden"')), "sheets"),
        (pack.with_part("xl/vbaProject.bin", lambda nothing: "macro"), "sheets and styles"),
        (pack.editing(RANGE, {("first",): "2019-01-01"}), "Row 2 of the sheet About"),
        (pack.editing(RANGE, {("format",): 99}), "Use a later release"),
        ({PAYLOADS: None}, "its content is not a pack's"),
    ]
    said = [(words, pack.verify(content=pack.forged(changes), expect=1)) for changes, words in forgeries]
    assert [each for each in said if each[0] not in each[1]] == []
    unsigned = zipped(pack.members | pack.with_part(PROPOSALS, last_row(lambda row: "")))
    assert f"{WORKBOOK} has been changed" in pack.verify(content=unsigned, expect=1)
    assert "no lines to prove" in pack.verify("--prove", expect=1)


def test_a_kept_checkpoint_shows_a_journal_that_was_rewritten(people, audit_of, tmp_path):
    assert people.engineer
    (kept := tmp_path / "kept.txt").write_text(seal().note)
    pack, keys = audit_of(), load_keys()
    assert "continues the kept checkpoint of 2 entries" in pack.verify("--checkpoint", str(kept))

    rewritten, tree = pack.with_lines(ENVELOPES, lambda lines: lines[2:]), merkle.Frontier()
    for line in rewritten[ENVELOPES].splitlines():
        tree.append(merkle.leaf_hash(line))
    rewritten[packs.CHECKPOINT] = keys.current.sign(notes.Checkpoint(keys.name, tree.size, tree.root).text).encode()
    assert "has been rewritten" in pack.verify("--checkpoint", str(kept), content=pack.forged(rewritten), expect=1)
    kept.write_text(seal().note)
    assert "later than the pack's" in pack.verify("--checkpoint", str(kept), expect=1)


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["payload", "entry"])
def test_a_journal_that_was_tampered_with_gets_no_pack(people, damage):
    assert people.engineer
    seal()
    drop_triggers()
    entry = Entry.objects.filter(kind="token_added")
    erase(Payload.objects.filter(entry__in=entry)) if damage == "payload" else entry.update(kind="event")
    pack = people.auditor.api("POST", "/audit/packs", ALWAYS).json()["id"]
    settle()
    assert "not as it was sealed" in people.auditor.api("GET", f"/audit/packs/{pack}.zip", expect=409).text
    assert people.auditor.browser.get(f"/audit/packs/{pack}?download").status_code == 409


@pytest.mark.slow
def test_it_has_no_event_and_no_row_and_masks_a_secret_that_an_earlier_release_journalled(desk, people, audit_of):
    shared(desk.ready_line)
    stored = "It read postgresql://etl:hunter2secret@db/ledger."
    propose(
        ProposalKind.POLICY,
        None,
        title="Join",
        reason="Same.",
        details=[stored],
        about="",
        actor=people.engineer.user,
    )
    pack = audit_of()
    everything = b"".join([*pack.members.values(), *members_of(pack.members[WORKBOOK]).values()])
    assert [
        each for each in (b"hunter2secret", b"eventType", b"30.25") if each in re.sub(rb"T[\d:.]+", b"", everything)
    ] == []
    masked = Entry.objects.get(kind="policy_proposed").pk
    assert f"secrets in them are masked: entries {masked}." in pack.verify()
    assert pack.rows("About", "Details", **{"Audit pack": "Masked entries"}) == [str(masked)]


def add_events(count):
    journal.append([Draft.of("event", b"{}", identity=uuid.uuid4().bytes) for _ in range(count)], actor=None)
    seal()


@pytest.mark.slow
def test_the_bodies_of_events_are_not_read(people, audit_of, monkeypatch):
    monkeypatch.setattr(writer, "LEAVES_AT_ONCE", 100)
    add_events(450)
    drop_triggers()
    Payload.objects.filter(entry__kind="event").update(compressed=b"This would not decompress.")
    with CaptureQueriesContext(connection) as queries:
        pack = audit_of()
    assert pack.rows("Journal", "In these days", "Drawn on", **{"Kind of entry": "event"}) == [(450, "No")]
    assert sum('FROM "journal_payload"' in each["sql"] for each in queries) == 1


@pytest.mark.slow
def test_its_memory_does_not_grow_with_the_events(people, monkeypatch):
    monkeypatch.setattr(writer, "LEAVES_AT_ONCE", 500)

    def peak_after(count):
        add_events(count)
        people.auditor.api("POST", "/audit/packs", ALWAYS)
        tracemalloc.start()
        try:
            settle()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    fewer, more = peak_after(10_000), peak_after(30_000)
    assert more < fewer + 30_000 * 20  # an envelope has nearly 300 bytes
