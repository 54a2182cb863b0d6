"""Writes a pack's members. docs/packs.md is the format."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.web.secrets import masker
from lineage_app.graph.stored_secrets import StoredSecrets
from lineage_app.ingest.masking import masked_content
from lineage_app.ingest.models import EVENT, RUN_LOG
from lineage_app.journal.models import Payload
from lineage_app.journal.sealing.actions import seal_entries, sign_checkpoint
from lineage_app.journal.sealing.models import Checkpoint
from lineage_app.journal.sealing.tree import Tree
from lineage_app.snapshots import store
from reviews.evidence.archive import PackArchive
from reviews.evidence.contents import PackContents
from reviews.evidence.lines import PackLines
from reviews.evidence.snapshots import PackSnapshots
from reviews.evidence.workpaper import Workpaper
from reviews.proposals.models import Choice, Proposal
from tieout_client import packs
from tieout_client.proofs.notes import encoded
from tieout_engine.threads import second_thread
from tieout_engine.versions import ENGINE
from tieout_engine.workspace import Workspace

Document = dict[str, Any]
# The last is the server's own check of the pack.
STAGES = 5


def write_members(
    archive: PackArchive, contents: PackContents, space: Workspace, progress: Callable[[int], object]
) -> PackSnapshots:
    """Writes all of a pack but its manifest, and tells `progress` how many of its `STAGES` are done."""
    filing, lines, paper = contents.filing, PackLines(contents), Workpaper(contents)
    # DuckDB, zlib and the hash do not hold the interpreter, so large members are zipped while the rest is worked out.
    with second_thread() as pool:
        writing = [pool.submit(archive.add, packs.ROWS, lines.rows())]
        with (signed := space.new_file(".jsonl")).open("wb") as file:
            file.writelines(lines.as_signed(paper.add))
        writing.append(pool.submit(archive.add_file, packs.LINES, signed))
        progress(1)
        entries = dict(contents.entries)  # read first, so that the checkpoint covers them
        seal_entries()
        checkpoint, built_at = sign_checkpoint(), timezone.now()
        snapshots = PackSnapshots(contents.reader, lines.replayed_traces, space)
        page = StoredSecrets().redaction()(paper.render(snapshots, checkpoint, built_at))
        writing.append(pool.submit(archive.add, packs.WORKPAPER, [page]))
        progress(2)
        for digest, text in lines.documents.items():
            shown = masker().stored(text.encode(), is_event=False)
            member = packs.document_member(digest, is_masked=shown != text.encode())
            writing.append(pool.submit(archive.add, member, [shown]))
        for each in writing:
            each.result()
    _write_journal(archive, entries, checkpoint, contents.reader)
    for name, member in snapshots.members.items():
        archive.add_file(member, store.path_of(name))
    progress(3)
    runs, approvals = contents.run_entries, {run: each.proposal_id for run, each in contents.approvals.items()}
    described = {
        "id": filing.pk,
        "entry": filing.entry_id,
        "report": filing.report.slug,
        **{name: getattr(filing, name) for name in ("title", "entity", "period", "rounding", "currency")},
        "is_whole": not contents.code,
        "is_replaced": contents.is_replaced,
        "engine": ENGINE,
        "built_at": built_at,
        "built_for": contents.reader.username,
        "signatures": [{"entry": s.entry_id, "meaning": s.meaning, "name": s.name} for s in contents.binder.signatures],
        "findings": [{"id": each.pk, "kind": each.kind, "state": each.state} for each in contents.binder.findings],
        "proposals": _proposals(contents),
        "runs": {run: {"entries": entries, "approval": approvals.get(run)} for run, entries in runs.items()},
        "snapshots": {s.name: {"member": s.member, "left_out": s.left_out} for s in snapshots.listed.values()},
        "tests": contents.tests,
        "sources": lines.sources,
        "lines": lines.listed,
    }
    archive.add_json(packs.FILING, described)
    progress(4)
    return snapshots


def _write_journal(archive: PackArchive, entries: dict[int, bool], checkpoint: Checkpoint, reader: User) -> None:
    archive.add(packs.CHECKPOINT, [checkpoint.note])
    archive.add(packs.ENTRIES, _proofs(list(entries), checkpoint.size))
    payloads = Payload.objects.filter(pk__among=[entry for entry, is_shown in entries.items() if is_shown])
    for payload in payloads.select_related("entry").order_by("pk").iterator(chunk_size=20):
        shown = content = payload.content
        if payload.entry.kind in (EVENT, RUN_LOG):
            shown = masked_content(content, reader)
        elif payload.entry.kind in packs.MASKABLE_KINDS:
            shown = masker().stored(content, is_event=False)
        archive.add(packs.payload_member(payload.pk, is_masked=shown != content), [shown])


def _proofs(entries: list[int], size: int) -> Iterator[str]:
    for each in Tree().inclusions(entries, size):
        proof = list(map(encoded, each.proof))
        yield json.dumps({"envelope": each.envelope, "index": each.leaf_index, "proof": proof}) + "\n"


def _proposals(contents: PackContents) -> dict[int, Document]:
    histories = {each: contents.histories[each] for each in contents.proposals}
    payloads = Payload.objects.filter(pk__among={entry for history in histories.values() for entry in history})
    said = ((each.pk, json.loads(each.content)) for each in payloads.iterator(100))
    wordings = {entry: facts.get("digest") for entry, facts in said if "title" in facts}
    return {proposal.pk: _proposal(proposal, history, wordings) for proposal, history in histories.items()}


def _proposal(proposal: Proposal, history: list[int], wordings: dict[int, str]) -> Document:
    approvals = [each for each in proposal.decisions.all() if each.choice == Choice.APPROVE and not each.is_void]
    return {
        "kind": proposal.kind,
        "state": proposal.state,
        "proposed": next(iter(history), None),
        "as_approved": next((entry for entry in history if wordings.get(entry) == proposal.digest), None),
        "approvals": [each.entry_id for each in approvals],
        "approved_by": [each.made_by.username for each in approvals],
    }
