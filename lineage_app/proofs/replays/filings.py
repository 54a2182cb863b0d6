"""What this app needs to know of filings. They are an app higher up, which registers the look-up."""

from collections.abc import Callable
from dataclasses import dataclass

from django.dispatch import Signal

from lineage_app.accounts.models import User

# Sent with `filing_id`, in the transaction that stores the request.
filing_replay_requested = Signal()


@dataclass(frozen=True)
class FilingRuns:
    filing_id: int
    title: str
    export_prefix: str
    address: str
    run_ids: set[int]
    is_pending: bool


Finder = Callable[[User, int], FilingRuns]
_finders: list[Finder] = []


def finds_filings(finder: Finder) -> Finder:
    _finders.append(finder)
    return finder


def find_filing(reader: User, filing_id: int) -> FilingRuns:
    """Raises Http404 for one that the reader cannot see."""
    return _finders[-1](reader, filing_id)
