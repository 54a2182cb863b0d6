"""Receives pipelines' reports and item records."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.work.actions import request_work
from lineage_app.graph.keys import run_key
from lineage_app.ingest.namespace_limits import foreign_runs
from lineage_app.journal import actions as journal
from lineage_app.proofs.items.models import Pipeline, RecordFile
from lineage_app.snapshots import store
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.formats import json_text
from tieout_engine.formats.items import Record, read_report, records_in
from tieout_engine.text import quoted

SUMMARISE = "items.summarise"
MAX_REPORT_MB, MAX_RECORDS_MB = 4, 64
MAX_PIPELINES_A_FILE, MAX_PROBLEMS_SHOWN = 100, 20


@dataclass
class Receipt:
    id: str
    kept: int = 0
    bad: int = 0
    problems: list[str] = field(default_factory=list)


def receive_report(content: bytes, *, actor: User) -> Pipeline:
    actor.require(Ability.SEND_LINEAGE)
    report = read_report(json_text.read_object(content))
    stated = msgspec.json.decode(msgspec.json.encode(report))
    with transaction.atomic():
        pipeline = _lock_pipeline(report.pipeline_id, actor, report.run_id)
        if pipeline.report_json != stated:
            journal.record("pipeline_reported", stated, actor=actor, about=[pipeline])
            if pipeline.report_json:
                pipeline.is_reported_twice = True
            else:
                pipeline.report_json, pipeline.name, pipeline.run_key = stated, report.pipeline, run_key(report.run_id)
            pipeline.save()
            request_work(SUMMARISE, [pipeline.pk])
    return pipeline


def receive_records(pieces: Iterable[bytes], *, actor: User) -> Receipt:
    """Stores a file of item records, and returns a receipt that counts the good lines and names the bad."""
    actor.require(Ability.SEND_LINEAGE)
    stored_as, _ = store.add(pieces)
    receipt, counts = Receipt(stored_as), Counter[str]()
    with store.path_of(stored_as).open("rb") as file:
        for line, record in records_in(file):
            if isinstance(record, Record):
                counts[record.pipeline_id] += 1
                continue
            receipt.bad += 1
            if receipt.bad <= MAX_PROBLEMS_SHOWN:
                receipt.problems.append(f"line {line}: {record}")
    if not counts:
        raise BadInput(" ".join(["It has no item record.", *receipt.problems[:1]]))
    if len(counts) > MAX_PIPELINES_A_FILE:
        raise TooLarge(f"A file can have the records of {MAX_PIPELINES_A_FILE} pipelines at most.")
    receipt.kept = counts.total()
    with transaction.atomic():
        pipelines = [_lock_pipeline(pipeline_id, actor) for pipeline_id in sorted(counts)]
        if new := [each for each in pipelines if not each.files.filter(stored_as=stored_as).exists()]:
            entry_id = journal.record("item_records_received", {"stored_as": stored_as, "counts": counts}, actor=actor)
            RecordFile.objects.bulk_create(
                RecordFile(pipeline=each, stored_as=stored_as, count=counts[each.pipeline_id], entry_id=entry_id)
                for each in new
            )
        # Also for a file that is known, which may have been sent to repair a damaged one.
        request_work(SUMMARISE, [each.pk for each in pipelines])
    return receipt


def _lock_pipeline(pipeline_id: str, actor: User, run_id: str | None = None) -> Pipeline:
    """Returns the pipeline, locked. A new one takes the namespaces of the token that sent it, as it names none."""
    rows = Pipeline.objects.select_for_update()
    new = {"pipeline_id": pipeline_id, "namespaces": list(actor.namespaces)}
    pipeline, _ = rows.get_or_create(key=digest_of(pipeline_id), defaults=new)
    # Bad input, since the client would try a 403 again for ever, ahead of the snapshots in its spool.
    if actor.namespaces and not (pipeline.namespaces and set(pipeline.namespaces) <= set(actor.namespaces)):
        raise BadInput(f"The pipeline {quoted(pipeline.pipeline_id)} was begun outside this token's namespaces.")
    if actor.namespaces and run_id and foreign_runs([run_id], actor.namespaces):
        raise BadInput(f"The run {quoted(run_id)} belongs to a job outside this token's namespaces.")
    return pipeline
