"""How far a filing is from its last signature, for the home page."""

from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from django.db.models import Count, Exists, OuterRef, Q
from django.utils import timezone

from lineage_app.accounts.models import User
from reviews.filings import queries
from reviews.filings.models import ATTESTED, LaterProof
from reviews.pages.trends import Trends, trends_of
from reviews.proposals.models import Policy
from reviews.signoff import queries as signoff
from reviews.signoff.blockers import Blocker, Blockers
from reviews.signoff.models import Meaning
from tieout_engine.verdicts import Status

FILINGS_SHOWN, LINES_SHOWN = 3, 5


class Share(NamedTuple):
    """The lines of one status, and their place on a bar from 0 to 100."""

    status: str
    lines: int
    start: float
    width: float


@dataclass
class Readiness:
    # With its status counts.
    filing: Any
    due_on: date
    blockers: list[Blocker]
    signers: dict[str, str]
    trends: Trends
    waivers: int
    # Signed as proven, and no longer so on later evidence.
    lines_in_doubt: int

    @property
    def next_meaning(self) -> Meaning | None:
        return next((meaning for meaning in Meaning if meaning not in self.signers), None)

    @property
    def is_overdue(self) -> bool:
        return self.next_meaning is not None and self.due_on < timezone.localdate()

    @property
    def steps(self) -> list[tuple[Meaning, str | None]]:
        return [(meaning, self.signers.get(meaning)) for meaning in Meaning]

    @property
    def shares(self) -> list[Share]:
        found: list[Share] = []
        for status in reversed(Status):
            if count := getattr(self.filing, status):
                start = found[-1].start + found[-1].width if found else 0
                found.append(Share(status, count, start, 100 * count / self.filing.line_count))
        return found


def current_filings(reader: User, blockers: Blockers) -> list[Readiness]:
    """Returns those not yet attested, and then each report's latest for an entity. The latest period is first."""
    visible = queries.visible_filings(reader)
    later = visible.filter(report=OuterRef("report"), entity=OuterRef("entity"), period__gt=OuterRef("period"))
    later = later.filter(discard=None)
    is_attested = Q(progress__signed_as=ATTESTED)
    current = queries.live_filings(reader).filter(~is_attested | ~Exists(later))
    chosen = current.alias(is_attested=is_attested).order_by("is_attested", "-period", "-id")
    ids = list(chosen.values_list("pk", flat=True)[:FILINGS_SHOWN])
    filings = queries.with_status_counts(visible).select_related("progress").prefetch_related("signatures").in_bulk(ids)
    weaker = LaterProof.objects.filter(status__in=[Status.BROKEN, Status.RECORDED], line__proof__status=Status.PROVEN)
    signed = [pk for pk in ids if filings[pk].progress.signed_as]
    in_doubt = dict(weaker.filter(line__filing__among=signed).values_list("line__filing").annotate(Count("pk")))
    policy, waivers = Policy.current() if ids else Policy(), signoff.waiver_counts(ids)
    blockers.load(filings.values())
    return [
        Readiness(
            filing=filing,
            due_on=signoff.due_on(filing, policy),
            blockers=blockers[filing.pk],
            signers={each.meaning: each.name for each in filing.signatures.all()},
            trends=trends_of(reader, filing, largest=LINES_SHOWN),
            waivers=waivers[filing.pk],
            lines_in_doubt=in_doubt.get(filing.pk, 0),
        )
        for filing in (filings[pk] for pk in ids)
    ]
