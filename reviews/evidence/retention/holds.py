"""What legal holds cover, as queries."""

from collections.abc import Iterable
from datetime import date, datetime
from functools import reduce
from operator import or_

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Substr

from lineage_app.graph.models import Dataset, Run, RunInput, RunOutput, run_parameter
from reviews.evidence.retention.models import Cover, Hold
from reviews.evidence.retention.nested_runs import is_or_is_within
from reviews.filings.models import Filing, TracedRun
from tieout_engine.sql.fingerprint import ENTITY, PERIOD


def in_force_since(moment: datetime) -> QuerySet[Hold]:
    """Returns the holds not released before this moment. So a release frees nothing until a new dry run."""
    return Hold.objects.exclude(release__made_at__lt=moment)


def with_amendments(filings: QuerySet[Filing]) -> QuerySet[Filing]:
    """Returns these filings, and every other of the same report, entity and period."""
    same = {name: OuterRef(name) for name in ("report", "entity", "period")}
    return Filing.objects.filter(Exists(filings.filter(**same)))


def runs_behind(filings: QuerySet[Filing]) -> Q:
    """Returns a filter for the runs on these filings' traces, and those within them."""
    return is_or_is_within(TracedRun.objects.filter(filing__in=filings.values("pk")), "run")


class HoldCoverage:
    def __init__(self, holds: Iterable[Hold]) -> None:
        self.every = list(holds)
        self.cover_everything = bool(self._on(Cover.EVERYTHING))

    def __bool__(self) -> bool:
        return bool(self.every)

    @property
    def filings(self) -> QuerySet[Filing]:
        """The held filings, including those that rest on a held job's run, which means little without its trace."""
        named = [Q(pk=hold.filing_id) for hold in self._on(Cover.FILING)]
        named += [Q(entity=hold.entity, period__range=_periods(hold)) for hold in self._on(Cover.PERIODS)]
        if self._on(Cover.NAMESPACE):
            is_held = is_or_is_within(Run.objects.filter(self._in_namespaces()), outer="run")
            named.append(Q(Exists(TracedRun.objects.filter(is_held, filing=OuterRef("pk")))))
        return with_amendments(Filing.objects.filter(_any(named)))

    @property
    def runs(self) -> QuerySet[Run]:
        """The held runs. One that names no entity may be any entity's."""
        runs = Run.objects.alias(
            period=Substr(run_parameter(PERIOD), 1, 10),
            entity=run_parameter(ENTITY),
        )
        of_periods = (
            Q(period__range=list(map(str, _periods(hold)))) & (Q(entity=hold.entity) | Q(entity__isnull=True))
            for hold in self._on(Cover.PERIODS)
        )
        named = runs.filter(_any([self._in_namespaces(), *of_periods]))
        return Run.objects.filter(runs_behind(self.filings) | is_or_is_within(named))

    @property
    def datasets(self) -> QuerySet[Dataset]:
        return Dataset.objects.filter(namespace__in=self._whole_namespaces())

    def _in_namespaces(self) -> Q:
        """Returns a filter for the runs in held namespaces, which can be those of jobs, of datasets or of both."""
        wanted = [Q(job__namespace=hold.namespace, job__name=hold.job) for hold in self.every if hold.job]
        if namespaces := self._whole_namespaces():
            wanted.append(Q(job__namespace__in=namespaces))
            for model in (RunInput, RunOutput):
                wanted.append(Q(Exists(model.objects.filter(run=OuterRef("pk"), dataset__namespace__in=namespaces))))
        return _any(wanted)

    def _whole_namespaces(self) -> list[str]:
        return [hold.namespace for hold in self._on(Cover.NAMESPACE) if not hold.job]

    def _on(self, cover: Cover) -> list[Hold]:
        return [hold for hold in self.every if hold.covers == cover]


def _periods(hold: Hold) -> tuple[date, date]:
    return hold.first_period or date.min, hold.last_period or date.max


def _any(conditions: Iterable[Q]) -> Q:
    """Joins conditions with OR. With none it matches nothing, where an empty Q would match everything."""
    return reduce(or_, conditions, Q(pk__in=[]))
