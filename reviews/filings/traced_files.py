"""Records which filings the files in the store belong to, so that they expire together and no sooner."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from lineage_app.proofs.rows.engine import workspace
from reviews.filings.models import TracedFile
from tieout_engine.workspace import Workspace


def add_traced_files(filing_ids: Collection[int], names: Collection[str]) -> None:
    rows = [TracedFile(filing_id=filing, name=name) for filing in sorted(filing_ids) for name in sorted(names)]
    TracedFile.objects.bulk_create(rows, batch_size=1000, ignore_conflicts=True)


@contextmanager
def filing_workspace(*filing_ids: int) -> Iterator[Workspace]:
    """Gives a workspace whose kept files belong to these filings, even if the block fails before its answer."""
    with workspace() as space:
        try:
            yield space
        finally:
            add_traced_files(filing_ids, space.kept)
