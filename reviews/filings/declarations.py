"""Finds the declarations that a trace has, those that would complete it, and what can be declared."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db import models
from django.db.models import QuerySet

from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, RunInput, TransformVersion
from lineage_app.graph.writers import last_writes
from reviews.filings.models import Proof
from reviews.proposals.models import Proposal, ProposalKind, State
from tieout_engine.checks.periods import Mismatch
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.judgement import undeclared_constants
from tieout_engine.names import Name
from tieout_engine.text import quoted
from tieout_engine.traces import Declared, Hop, Trace


class DeclarationKind(models.TextChoices):
    CONSTANT = "constant"
    PERIOD = "period"
    ENTITY = "entity"


class Offer(NamedTuple):
    """A declaration that has not been made, with all that is known of it filled in."""

    label: str
    # The tables whose hops it bears on.
    tables: tuple[str, ...]
    content: dict[str, Any]


def find_version(job: Name, fingerprint: str) -> TransformVersion:
    versions = TransformVersion.objects.filter(job__key=name_key(job), fingerprint=fingerprint).select_related("job")
    if (version := versions.first()) is None:
        raise BadInput(
            f"No run of {quoted(job.name)} in {quoted(job.namespace)} has this version.", field="fingerprint"
        )
    return version


def inputs_of(version: TransformVersion) -> list[Dataset]:
    """Returns what the version reads, each under the name that its writer uses, as traces have it."""
    read = Dataset.objects.filter(pk__in=RunInput.objects.filter(run__version=version).values("dataset"))
    writes = last_writes(read := read.order_by("name"))
    return [writes[each.pk].dataset if each.pk in writes else each for each in read]


def content_of(job: Name, fingerprint: str, kind: str, subject: str, value: str) -> dict[str, Any]:
    """Returns a declaration as its proposal holds it, which is also how the API takes it."""
    return {"job": job._asdict(), "fingerprint": fingerprint, "kind": kind, "subject": subject, "value": value}


def subject_of(content: dict[str, Any]) -> tuple[str, ...]:
    """Returns what its proposal is for. A constant has one name, but an input can have several periods or entities."""
    kind, job = content["kind"], name_key(Name(**content["job"]))
    return job, content["fingerprint"], kind, content["subject"], "" if kind == "constant" else content["value"]


def proposals_of(content: dict[str, Any]) -> QuerySet[Proposal]:
    return Proposal.objects.filter(key=digest_of(ProposalKind.DECLARATION, subject_of(content)))


def attach_to(trace: Trace) -> None:
    """Gives each hop the approved declarations of its version."""
    by_version = defaultdict(list)
    for each in Proposal.objects.filter(kind=ProposalKind.DECLARATION, state=State.APPROVED).order_by("pk"):
        said = each.content
        declared = Declared(said["kind"], said["subject"], said["value"], each.reason, each.pk, each.approved_by)
        by_version[Name(**said["job"]), said["fingerprint"]].append(declared)
    for hop in (table.hop for table in trace.tables.values() if table.hop):
        hop.declared = by_version[Name(hop.job_namespace, hop.job), hop.fingerprint]


def offers(proof: Proof) -> list[Offer]:
    reads = (offer_for(mismatch, proof.trace) for mismatch in proof.mismatches)
    return [*filter(None, reads), *constant_offers(proof)]


def offer_for(mismatch: Mismatch, trace: Trace) -> Offer | None:
    """Returns the declaration that would settle a read of another period or entity, if any could."""
    if not (mismatch.reader and mismatch.declarable):
        return None
    source, reader = trace.tables[mismatch.table], trace.tables[mismatch.reader].hop
    assert reader
    if reader.link:  # it has no version to declare anything
        return None
    content = of_hop(reader, mismatch.kind, source.dataset_key, mismatch.declarable)
    return Offer(f"Declare the {mismatch.kind} of {quoted(source.name)}", (mismatch.table, mismatch.reader), content)


def constant_offers(proof: Proof) -> Iterator[Offer]:
    for step in proof.steps.hops:
        for sql in (each.sql for each in undeclared_constants(step.proof, step.hop)):
            yield Offer(f"Declare the constant {quoted(sql)}", (step.key,), of_hop(step.hop, "constant", sql, ""))


def of_hop(hop: Hop, kind: str, subject: str, value: str) -> dict[str, Any]:
    return content_of(Name(hop.job_namespace, hop.job), hop.fingerprint, kind, subject, value)
