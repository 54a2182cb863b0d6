"""Records which filings the files in the store belong to, so that they expire together and no sooner."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from lineage_app.snapshots import store
from reviews.filings.models import TracedFile


def note_files(filing_ids: Collection[int], names: Collection[str]) -> None:
    rows = [TracedFile(filing_id=filing, name=name) for filing in sorted(filing_ids) for name in sorted(names)]
    TracedFile.objects.bulk_create(rows, batch_size=1000, ignore_conflicts=True)


@contextmanager
def worked_out_from(filing_ids: Collection[int]) -> Iterator[None]:
    """Every file that the block derives is these filings', those made on the way to its answer included."""
    with store.noting_derived() as digests:
        try:
            yield
        finally:
            note_files(filing_ids, digests)
