"""Finds a proof whose rows were worked out from the same evidence, so that it only has to be judged again."""

from msgspec import structs

from lineage_app.snapshots import store
from reviews.filings import queries
from reviews.filings.models import Filing, LaterProof, LineProof, Proof
from reviews.filings.traced_files import add_traced_files
from tieout_engine.checks.periods import subsidiary_reads
from tieout_engine.tags import TagKey
from tieout_engine.traces import Ending, Table, Trace
from tieout_engine.verdicts import Fault

_TAGS_NOT_ABOUT_ROWS = (TagKey.SYSTEM_OF_RECORD, TagKey.SCOPE, TagKey.REFERENCE)


def what_rows_depend_on(trace: Trace) -> list[object]:
    """Returns the trace without what only `judgement` reads: confirmations, declarations, and who made them.

    The reads that rest on the group stay, since the rows behind those are tested for being counted twice.
    """
    tables = [(key, _without_confirmations(table)) for key, table in trace.tables.items()]
    return [*tables, *sorted(subsidiary_reads(trace))]


def _without_confirmations(table: Table) -> Table:
    return structs.replace(
        table,
        tags=[structs.replace(tag, declared_by="") for tag in table.tags if tag.key not in _TAGS_NOT_ABOUT_ROWS],
        hop=table.hop and structs.replace(table.hop, declared=[], job_names_entities=False),
        ending=Ending.SYSTEM_OF_RECORD if table.ending and table.ending.is_source else table.ending,
        reconciliation_pk=table.reconciliation_pk if table.hop else None,
        completeness="",
    )


def earlier_proofs(filing: Filing, rows_digests: set[str]) -> dict[str, Proof]:
    """Returns, by digest, finished proofs of this filing or of another of the same report, entity and period.

    Their files become this filing's too, so that they do not expire with the other.
    """
    wanted = queries.same_as(filing, "line__filing__")
    found: dict[str, Proof] = {}
    for model in (LineProof, LaterProof) if rows_digests else ():
        finished = model.objects.filter(wanted, rows_digest__among=rows_digests).exclude(cell_json="")
        for proof in (
            finished.filter(line__filing__progress__expired_at=None).prefetch_related("hops_document").order_by("pk")
        ):
            # A limit of time or memory may not be reached the next time.
            verdicts = [*proof.cell.verdicts, *(hop.tested for hop in proof.cell.hops.values() if hop.tested)]
            if not any(verdict.fault == Fault.LIMIT for verdict in verdicts):
                found[proof.rows_digest] = proof
    files = {digest: proof.cell.files for digest, proof in found.items()}
    add_traced_files([filing.pk], every := set().union(*files.values()))
    present = {name for name in every if store.derived_path(name).exists()}
    return {digest: proof for digest, proof in found.items() if files[digest] <= present}
