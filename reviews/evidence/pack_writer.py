"""Writes a pack's members. docs/packs.md is the format."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from django.utils import timezone

from lineage_app.core.web.exports import csv_pieces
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
from reviews.evidence.snapshots import PackSnapshots
from reviews.evidence.workpaper import workpaper
from reviews.filings.digests import as_signed
from reviews.filings.models import FiledLine
from reviews.filings.queries import source_rows
from reviews.proposals.models import Proposal
from tieout_client import packs
from tieout_client.proofs.notes import encoded
from tieout_engine.versions import ENGINE

Document = dict[str, Any]


def write_members(
    archive: PackArchive, contents: PackContents, snapshots: PackSnapshots, step: Callable[[], None]
) -> None:
    """Writes all of a pack but its manifest, and calls `step` after each line and each snapshot."""
    checkpoint, filing = _write_journal(archive, contents), contents.filing
    lines = []
    for number, line in enumerate(contents.lines(), 1):
        lines.append(_write_line(archive, contents, line, f"lines/{number}"))
        step()
    for snapshot in snapshots.listed.values():
        if snapshot.member:
            archive.add_file(snapshot.member, store.path_of(snapshot.name))
        step()
    runs, approvals = contents.run_entries, {run: each.proposal_id for run, each in contents.approvals.items()}
    described = {
        "id": filing.pk,
        "entry": filing.entry_id,
        "report": filing.report.slug,
        **{name: getattr(filing, name) for name in ("title", "entity", "period", "rounding")},
        "is_whole": not contents.code,
        "is_replaced": contents.is_replaced,
        "engine": ENGINE,
        "built_at": timezone.now(),
        "built_for": contents.reader.username,
        "signatures": [{"entry": s.entry_id, "meaning": s.meaning, "name": s.name} for s in contents.signatures],
        "findings": [{"id": each.pk, "kind": each.kind, "state": each.state} for each in contents.findings],
        "proposals": {each.pk: _proposal(each, contents.histories[each]) for each in contents.proposals},
        "runs": {run: {"entries": entries, "approval": approvals.get(run)} for run, entries in runs.items()},
        "snapshots": {s.name: {"member": s.member, "left_out": s.left_out} for s in snapshots.listed.values()},
        "lines": lines,
    }
    archive.add_json(packs.FILING, described)
    sections = workpaper(contents, snapshots, checkpoint, described["built_at"])
    archive.add(packs.WORKPAPER, map(StoredSecrets().redaction(), sections))


def _write_journal(archive: PackArchive, contents: PackContents) -> Checkpoint:
    entries = dict(contents.entries)  # read first, so that the checkpoint covers them
    seal_entries()
    checkpoint = sign_checkpoint()
    archive.add(packs.CHECKPOINT, [checkpoint.note])
    archive.add(packs.ENTRIES, _proofs(list(entries), checkpoint.size))
    payloads = Payload.objects.filter(pk__among=[entry for entry, is_shown in entries.items() if is_shown])
    for payload in payloads.select_related("entry").order_by("pk").iterator(chunk_size=20):
        shown = content = payload.content
        if payload.entry.kind in (EVENT, RUN_LOG):
            shown = masked_content(content, contents.reader)
        elif payload.entry.kind in packs.MASKABLE_KINDS:
            shown = masker().stored(content, is_event=False)
        archive.add(packs.payload_member(payload.pk, is_masked=shown != content), [shown])
    return checkpoint


def _proofs(entries: list[int], size: int) -> Iterator[str]:
    for each in Tree().inclusions(entries, size):
        proof = list(map(encoded, each.proof))
        yield json.dumps({"envelope": each.envelope, "index": each.leaf_index, "proof": proof}) + "\n"


def _write_line(archive: PackArchive, contents: PackContents, line: FiledLine, folder: str) -> Document:
    rows, later = source_rows(contents.reader, line), line.since_signing
    mask = cache(masker().text)  # as in the line's own member, which the verifier compares them with
    listed = (
        (
            mask(row.table.namespace),
            mask(row.table.name),
            row.table.snapshot and mask(row.table.snapshot),
            row.number,
            row.key,
            row.occurred_at,
            row.contribution,
        )
        for row in rows or ()
    )
    for shared in (line.proof.trace_document, line.proof.hops_document) if line.proof.hops_document else ():
        if shared and not any(packs.document_member(shared.pk, is_masked=m) in archive.members for m in (True, False)):
            copy = masker().stored(text := shared.text.encode(), is_event=False)
            archive.add(packs.document_member(shared.pk, is_masked=copy != text), [copy])
    shown = masker().stored(signed := as_signed(line), is_event=False)
    return {
        "code": line.code,
        "member": archive.add(f"{folder}/line{packs.MASKED if shown != signed else '.json'}", [shown]),
        "rows": None if rows is None else archive.add(f"{folder}/rows.csv", csv_pieces(packs.ROW_COLUMNS, listed)),
        "bridge": [{"kind": p.kind, "amount": p.amount, "description": mask(p.description)} for p in line.proof.bridge],
        "since_signing": later and {"status": later.status, "reason": later.reason},
    }


def _proposal(proposal: Proposal, history: list[int]) -> Document:
    approvals = list(proposal.approvals)
    said = ((each.pk, json.loads(each.content)) for each in Payload.objects.filter(pk__in=history).order_by("pk"))
    wordings = (entry for entry, facts in said if "title" in facts and facts.get("digest") == proposal.digest)
    return {
        "kind": proposal.kind,
        "state": proposal.state,
        "proposed": next(iter(history), None),
        "as_approved": next(wordings, None),
        "approvals": [each.entry_id for each in approvals],
        "approved_by": [each.made_by.username for each in approvals],
    }
