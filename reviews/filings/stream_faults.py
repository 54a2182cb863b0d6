"""Names the messages that broke a stream, for a reader who may see rows."""

from collections.abc import Sequence

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.proofs.rows.differences import Differences, open_differences
from lineage_app.proofs.rows.pii_in_graph import personal_columns
from lineage_app.proofs.rows.trusted_queries import column_names
from lineage_app.snapshots import store
from reviews.filings.models import FiledLine
from reviews.filings.steps import Step
from tieout_engine.backends import values
from tieout_engine.text import MASK


def faulty_rows(line: FiledLine, step: Step, *, reader: User) -> tuple[Sequence[str], Differences] | None:
    """Returns the names of the key's columns, and rows of a fault, a run and a key. A personal key is masked."""
    digest = step.verdict.differences if step.table.is_streamed else None
    if not (digest and reader.can(Ability.READ_ROWS)) or reader.is_limited:
        return None
    if not (path := store.derived_path(digest)).exists():  # it expired with the filing
        return None
    fault, run, *key = column_names(path)
    masked = personal_columns(step.table.dataset_pk, key)
    shown = [values.literal(MASK) if name in masked else values.name(name) for name in key]
    columns = [values.name(fault), values.name(run), *shown]
    return key, open_differences(digest, columns, {"filing": line.filing_id}, reader=reader)
