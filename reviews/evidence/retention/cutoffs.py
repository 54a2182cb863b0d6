"""How old evidence has to be before one dry run, and its expiry, may take it."""

from datetime import datetime, timedelta
from typing import NamedTuple, Self

from reviews.evidence.retention.models import DryRun, Term


class Cutoffs(NamedTuple):
    in_scope: datetime
    analytics: datetime

    @classmethod
    def of(cls, dry_run: DryRun) -> Self:
        """Returns the cutoffs of the longest terms since the dry run, so a shorter policy needs a new review."""
        terms = [dry_run.policy, *Term.objects.filter(pk__gt=dry_run.term_id or 0)]
        return cls(
            in_scope=years_before(dry_run.made_at, max(term.years for term in terms)),
            analytics=dry_run.made_at - timedelta(days=max(term.analytics_days for term in terms)),
        )


def years_before(moment: datetime, years: int) -> datetime:
    """Returns the same day so many years earlier. February 29 goes to the 28th, which keeps more."""
    is_leap_day = (moment.month, moment.day) == (2, 29)
    return moment.replace(year=moment.year - years, day=28 if is_leap_day else moment.day)
