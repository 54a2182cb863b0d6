"""Selects the snapshots that are past their term. Runs can share one, so it takes the longest term of its users.

A part stays for as long as any list above it does.
"""

from collections.abc import Callable, Collection
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet, Sum

from lineage_app.core.batches import batches
from lineage_app.graph.keys import version_key
from lineage_app.graph.models import Run, RunInput, RunOutput
from lineage_app.proofs.reconciliations.models import Announcement, Reconciliation
from lineage_app.snapshots import models, parts
from lineage_app.snapshots.models import Snapshot
from reviews.evidence.retention.candidates import Ids, Selector, is_ever_in_scope, runs_of_long_term
from reviews.evidence.retention.files import stored_for_others
from reviews.evidence.retention.models import Part
from reviews.filings.models import Filing, TracedFile
from reviews.incidents.evidence_in_use import snapshots_in_use

Names = Collection[str]


class SnapshotSelector(Selector):
    part, number = Part.SNAPSHOTS, "entry"

    def candidates(self) -> QuerySet[Snapshot]:
        return Snapshot.objects.filter(expired=None).exclude(_arrived_since(self.cutoffs.analytics))

    def needed(self, ids: Ids) -> set[int]:
        return _kept_with_their_lists(ids, self._needed)

    def covered(self, ids: Ids) -> set[int]:
        return _kept_with_their_lists(ids, self._covered)

    def _needed(self, names: set[str]) -> set[str]:
        since, known = self.cutoffs.in_scope, Snapshot.objects.values_list("pk", flat=True)
        kept = stored_for_others(names) | _with_counterparts(names, self._in_use)
        kept |= names & {side for pair in _reconciled(names, started_at__gte=since) for side in pair}
        kept |= names & snapshots_in_use()
        kept.update(known.filter(_arrived_since(self.cutoffs.analytics), pk__in=names - kept))  # a list, of an old part
        recent = set(known.filter(_arrived_since(since), pk__in=names - kept))
        return kept | (recent - _only_for_analytics(recent))

    def _covered(self, names: set[str]) -> set[str]:
        # One that no run, filing or list names could be what any hold is about.
        unclaimed = names - _named_by(names, Q()) - _traced_by(names, Filing.objects.all()) - _listed(names)
        return unclaimed | _with_counterparts(names, self._held)

    def size(self, ids: Ids) -> int:
        return Snapshot.objects.filter(entry__in=ids).aggregate(size=Sum("size"))["size"] or 0

    def _in_use(self, names: Names) -> set[str]:
        announced = _announced(names, intake__entry__received_at__gte=self.cutoffs.in_scope)
        return announced | _traced_by(names, self.filings_that_stay) | _named_by(names, _is_of(self.runs_that_stay))

    def _held(self, names: Names) -> set[str]:
        announced = _announced(names, dataset_key__in=self.holds.datasets.values("key"))
        return announced | _traced_by(names, self.holds.filings) | _named_by(names, _is_of(self.holds.runs))


def with_their_lists(ids: Ids) -> set[int]:
    """Returns snapshots that are due with the lists above them, which are due too. No list outlasts a part."""
    lists = Snapshot.objects.filter(name__among=parts.lists_above(_by_name(ids)), expired=None)
    return set(lists.values_list("entry", flat=True))


def _kept_with_their_lists(ids: Ids, kept_among: Callable[[set[str]], set[str]]) -> set[int]:
    links = parts.links_up(by_name := _by_name(ids))
    kept = {name for some in batches(parts.reached(by_name, links), 1000) for name in kept_among(set(some))}
    return {by_name[name] for name in by_name.keys() & parts.reached(kept, parts.turned(links))}


def _listed(names: Names) -> set[str]:
    return set(models.Part.objects.filter(name__among=names).values_list("name", flat=True).distinct())


def _arrived_since(moment: datetime) -> Q:
    return Q(entry__received_at__gte=moment) | Q(offer__made_at__gte=moment)


def _by_name(ids: Ids) -> dict[str, int]:
    return dict(Snapshot.objects.filter(entry__in=ids).values_list("name", "entry"))


def _only_for_analytics(names: set[str]) -> set[str]:
    """Returns the snapshots known to serve only analytics. One that nothing names may await a run in scope."""
    in_scope = _named_by(names, _is_of(Run.objects.filter(runs_of_long_term())) | is_ever_in_scope("dataset__key"))
    reconciled = {side for pair in _reconciled(names) for side in pair}
    claimed = _named_by(names, Q()) | _listed(names)
    return claimed - in_scope - reconciled - _announced(names) - _traced_by(names, Filing.objects.all())


def _with_counterparts(names: set[str], kept_among: Callable[[Names], set[str]]) -> set[str]:
    """Returns the snapshots that are kept, or reconciled with one that is, since completeness rests on both sides."""
    pairs = _reconciled(names)
    kept = {name for some in batches(names.union(*pairs), 1000) for name in kept_among(some)}
    return names & kept.union(*(pair for pair in pairs if not kept.isdisjoint(pair)))


def _reconciled(names: Names, **wanted: object) -> set[tuple[str, str]]:
    either = Reconciliation.objects.filter(Q(left__in=names) | Q(right__in=names), **wanted)
    return set(either.values_list("left", "right").distinct())


def _announced(names: Names, **wanted: object) -> set[str]:
    announcements = Announcement.objects.filter(snapshot__in=names, **wanted)
    return set(announcements.values_list("snapshot", flat=True).distinct())


def _traced_by(names: Names, filings: QuerySet[Filing]) -> set[str]:
    traced = TracedFile.objects.filter(name__in=names, filing__in=filings.values("pk"))
    return set(traced.values_list("name", flat=True).distinct())


def _named_by(names: Names, ports: Q) -> set[str]:
    keys = list(map(version_key, names))
    sides = (model.objects.filter(ports, version_key__in=keys) for model in (RunInput, RunOutput))
    return {name for side in sides for name in side.values_list("version", flat=True).distinct()}


def _is_of(runs: QuerySet[Run]) -> Q:
    """Returns a filter for the inputs or outputs of these runs."""
    return Q(Exists(runs.filter(pk=OuterRef("run"))))
