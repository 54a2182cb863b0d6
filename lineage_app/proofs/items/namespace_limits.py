"""A pipeline names no namespace, so it takes those of the token that first sent anything of it."""

from lineage_app.accounts.models import User
from lineage_app.ingest.namespace_limits import foreign_runs
from lineage_app.proofs.items.models import Pipeline
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted


def check_pipeline(pipeline: Pipeline, run_id: str | None = None, *, actor: User) -> None:
    """It refuses as bad input. The client would try a 403 again for ever, ahead of the snapshots in its spool."""
    if not actor.namespaces:
        return
    if not pipeline.namespaces or not set(pipeline.namespaces) <= set(actor.namespaces):
        raise BadInput(f"The pipeline {quoted(pipeline.pipeline_id)} was begun outside this token's namespaces.")
    if run_id and foreign_runs([run_id], actor.namespaces):
        raise BadInput(f"The run {quoted(run_id)} belongs to a job outside this token's namespaces.")
