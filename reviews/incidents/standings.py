"""Works out where each filing of an incident stands, from its figures, the decisions and its amendments."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from django.db import models
from django.db.models import Exists, OuterRef, QuerySet, Subquery

from lineage_app.core.batches import grouped
from reviews.filings.models import ATTESTED, Filing
from reviews.filings.queries import is_replaced
from reviews.incidents.materiality import Judgement, bases_of, judge
from reviews.incidents.models import NAMED_ROWS, AmendmentDecision, Materiality, Measurement, ReachedFiling, State
from reviews.proposals.models import Policy
from tieout_engine.digests import digest_of


class Stage(models.TextChoices):
    MEASURING = "measuring"
    UNDECIDED = "undecided", "Awaiting a decision"
    # A draft that was to correct the error, and does not yet.
    TO_CORRECT = "to_correct", "Still rests on the error"
    AMENDING = "amending", "Being amended"
    AMENDMENT_DISCARDED = "amendment_discarded", "Amendment discarded"
    AMENDED = "amended"
    ACCEPTED = "accepted", "Not to be amended"
    UNAFFECTED = "unaffected", "Not misstated"
    # A draft that was discarded, or that another has replaced.
    REPLACED = "replaced"
    WITHDRAWN = "withdrawn"


SETTLED = (Stage.AMENDED, Stage.ACCEPTED, Stage.UNAFFECTED, Stage.REPLACED, Stage.WITHDRAWN)
TO_DECIDE = (Stage.UNDECIDED, Stage.AMENDMENT_DISCARDED)


@dataclass
class Standing:
    reached: ReachedFiling
    is_replaced: bool
    # A later filing for its period is attested.
    is_amended: bool
    # The latest filing for its period, if that is another.
    successor: Filing | None
    # Oldest first, with those on earlier figures.
    decisions: Sequence[AmendmentDecision]
    # It amends a filing that was decided to be amended, in this incident.
    is_the_amendment: bool
    # Any of its measurements has found a misstatement, or could not rule one out.
    was_affected: bool
    by_todays_policy: Judgement | None

    def get_absolute_url(self) -> str:
        return self.reached.get_absolute_url()

    @property
    def filing(self) -> Filing:
        return self.reached.filing

    @property
    def measurement(self) -> Measurement | None:
        return self.reached.measurement

    @property
    def decision(self) -> AmendmentDecision | None:
        """The last decision, unless the figures have changed since."""
        last = self.decisions[-1] if self.decisions else None
        return last if last and last.measurement_id == self.reached.measurement_id else None

    @property
    def judgement(self) -> Judgement | None:
        decision = self.decision
        return Judgement(Materiality(decision.materiality), decision.rule) if decision else self.by_todays_policy

    @property
    def digest(self) -> str:
        """Of all that a decision on it is made on."""
        return digest_of(self.reached.measurement_id, self.by_todays_policy, len(self.decisions))

    @property
    def in_words(self) -> str:
        return self.measurement.in_words(self.filing.currency) if self.measurement else ""

    @property
    def stage(self) -> Stage:
        filing, decision = self.filing, self.decision
        if self.reached.incident.state == State.WITHDRAWN:
            return Stage.WITHDRAWN
        if self.is_replaced and not filing.is_frozen:
            return Stage.REPLACED
        if self.measurement is None or (filing.progress.pending and self.reached.incident.is_open):
            return Stage.MEASURING
        if not self.measurement.is_affected:
            return Stage.UNAFFECTED
        if self.is_amended:
            return Stage.AMENDED
        if self.is_replaced and self.reached.incident.is_open:
            return Stage.AMENDING
        if decision and not decision.amend:
            return Stage.ACCEPTED
        if not filing.is_frozen:
            is_told_to = self.is_the_amendment or any(each.amend for each in self.decisions)
            return Stage.TO_CORRECT if is_told_to else Stage.UNDECIDED
        if decision is None:
            return Stage.UNDECIDED
        return Stage.AMENDING if self.successor else Stage.AMENDMENT_DISCARDED

    @property
    def is_reached(self) -> bool:
        """Whether it has a line that rests on the fault, had one, or has yet to be measured."""
        return self.measurement is None or bool(self.measurement.lines_reached) or self.was_affected

    @property
    def is_settled(self) -> bool:
        return self.stage in SETTLED


def standings_of(reached: QuerySet[ReachedFiling]) -> list[Standing]:
    """Returns their standings, by period and entity."""
    if not reached.exists():  # the usual answer, and the query below is slow to build
        return []
    same = {name: OuterRef(f"filing__{name}") for name in ("report", "entity", "period")}
    later = Filing.objects.filter(pk__gt=OuterRef("filing"), **same)
    to_amend = AmendmentDecision.objects.filter(amend=True, measurement__reached__incident=OuterRef("incident"))
    affected = Measurement.objects.filter(reached=OuterRef("pk")).exclude(lines_misstated=0, why_unmeasured="")
    rows = list(
        reached.select_related("incident__opened_by", "filing__progress", "measurement")
        .defer("measurement__figures_json", *(f"incident__{name}" for name in NAMED_ROWS))
        .annotate(
            is_replaced=is_replaced("filing__"),
            is_amended=Exists(later.filter(progress__signed_as=ATTESTED)),
            successor=Subquery(later.filter(~is_replaced()).order_by("-pk").values("pk")[:1]),
            was_affected=Exists(affected),
            is_the_amendment=Exists(to_amend.filter(measurement__reached__filing=OuterRef("filing__amends"))),
        )
        .order_by("filing__period", "filing__entity", "filing", "incident")
    )
    successors = Filing.objects.select_related("progress").in_bulk({row.successor for row in rows} - {None})
    made = AmendmentDecision.objects.filter(measurement__reached__among=[row.pk for row in rows])
    made = made.select_related("made_by").annotate(row=models.F("measurement__reached"))
    decisions, policy = grouped(made, attrgetter("row")), Policy.current()
    bases = bases_of((row.filing_id for row in rows), policy)

    def judged(row: ReachedFiling) -> Judgement | None:
        last = row.measurement
        return judge(last, row.filing, bases.get(row.filing_id), policy) if last and last.is_affected else None

    return [
        Standing(
            reached=row,
            is_replaced=row.is_replaced,
            is_amended=row.is_amended,
            successor=successors.get(row.successor),
            decisions=decisions[row.pk],
            is_the_amendment=row.is_the_amendment,
            was_affected=row.was_affected,
            by_todays_policy=judged(row),
        )
        for row in rows
    ]
