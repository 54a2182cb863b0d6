"""Finds the incidents that a reader may see, who may decide on each, and what they keep from being signed."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.http import Http404

from lineage_app.accounts.limits import visible, within_limit
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.batches import grouped
from reviews.filings.models import Filing
from reviews.filings.queries import visible_filings
from reviews.incidents.figures import Misstatement
from reviews.incidents.models import NAMED_ROWS, Incident, Measurement, ReachedFiling, State
from reviews.incidents.standings import TO_DECIDE, Stage, Standing, standings_of
from reviews.proposals.queries import Writer, writers_of
from reviews.signoff.blockers import ACCEPTED, Blocker, blocks_filings
from tieout_engine.errors import BadInput
from tieout_engine.text import counted

# The entries that say what was wrong, and what is right.
_WORDINGS = ("incident_opened", "incident_correction_named")


@within_limit(ReachedFiling)
def _of_their_filings(reader: User) -> Q:
    return Q(filing__in=visible_filings(reader))


@within_limit(Incident)
def _reaching_their_filings(reader: User) -> Q:
    measured = Measurement.objects.filter(reached__in=visible(ReachedFiling, reader))
    return Q(pk__in=measured.exclude(lines_reached=0, why_unmeasured="").values("reached__incident"))


def visible_incidents(reader: User, *, state: str = "") -> QuerySet[Incident]:
    """Returns the reader's incidents, newest first. Every list and look-up starts here."""
    if state not in ("", *State.values):
        raise BadInput(f"Use one of {', '.join(State.values)}.", field="state")
    incidents = visible(Incident, reader).select_related("opened_by", "withdrawn_by").defer(*NAMED_ROWS)
    return (incidents.filter(state=state) if state else incidents).order_by("-pk")


def find_incident(reader: User, incident_id: int) -> Incident:
    if (incident := visible_incidents(reader).filter(pk=incident_id).first()) is None:
        raise Http404(f"There is no incident {incident_id}.")
    return incident


def standings(reader: User, **wanted: object) -> list[Standing]:
    """Returns the reader's filings that were reached. Others only read the same dataset, and were checked."""
    return [each for each in standings_of(visible(ReachedFiling, reader).filter(**wanted)) if each.is_reached]


def misstating(reader: User, **wanted: object) -> list[Standing]:
    """Returns the standings in which an incident misstates its filing, or may."""
    quiet = (Stage.UNAFFECTED, Stage.REPLACED, Stage.WITHDRAWN)
    return [each for each in standings(reader, **wanted) if each.stage not in quiet]


def find_standing(reader: User, incident_id: int, filing_id: int) -> Standing:
    for standing in standings(reader, incident=incident_id, filing=filing_id):
        return standing
    raise Http404(f"Incident {incident_id} has not reached filing {filing_id}.")


def filings_named(incident: Incident) -> list[dict[str, Any]]:
    """Returns the filings that rest on it, or may, as the journal names them."""
    rows = incident.reached.exclude(measurement__lines_reached=0, measurement__why_unmeasured="")
    filings = Filing.objects.filter(pk__in=rows.values("filing")).order_by("pk")
    return [dict(each) for each in filings.values("id", "title", "entity", "period")]


def lines_of(some: list[Standing]) -> list[Misstatement]:
    """Returns the lines reached in these filings. A draft that was replaced has none."""
    return [line for _, measurement in with_figures(some) for line in measurement.figures.lines]


def with_figures(some: list[Standing]) -> list[tuple[Standing, Measurement]]:
    """Returns those that have lines, each with its whole measurement. A standing leaves the figures unread."""
    by_id = {each.measurement.pk: each for each in some if each.measurement and each.stage != Stage.REPLACED}
    measurements = Measurement.objects.in_bulk(by_id)
    return [(each, measurements[pk]) for pk, each in by_id.items()]


class Progress(NamedTuple):
    """How far an incident has got with the filings that one reader sees."""

    is_searching: bool
    reached: int
    measured: int
    undecided: int
    unsettled: int

    @property
    def is_measuring(self) -> bool:
        return self.is_searching or self.measured < self.reached

    @property
    def in_words(self) -> str:
        if self.is_measuring:
            return "Its filings are being measured."
        if not self.reached:
            return "It has reached no filing."
        left = {"to decide on": self.undecided, "being corrected": self.unsettled - self.undecided}
        parts = [f"{counted(self.reached, 'filing')} reached", *(f"{n:,} {what}" for what, n in left.items() if n)]
        return f"{', '.join(parts)}."


def progress_of(incident: Incident, some: list[Standing]) -> Progress:
    stages = [each.stage for each in some]
    return Progress(
        is_searching=incident.is_open and not incident.searched_at,
        reached=len(stages),
        measured=sum(stage != Stage.MEASURING for stage in stages),
        undecided=sum(stage in TO_DECIDE for stage in stages),
        unsettled=sum(not each.is_settled for each in some),
    )


def with_progress(reader: User, incidents: Iterable[Incident]) -> dict[Incident, Progress]:
    if not (incidents := list(incidents)):
        return {}
    some = standings(reader, incident__among=[each.pk for each in incidents])
    by_incident = grouped(some, lambda each: each.reached.incident_id)
    return {each: progress_of(each, by_incident[each.pk]) for each in incidents}


def why_not_second_person(incident: Incident, person: User) -> str:
    """Returns why this person cannot decide on the incident's filings or withdraw it, or "" if they can."""
    if reason := person.why_not(Ability.DECIDE_INCIDENTS):
        return reason
    return _why_involved(incident, person, writers_of([incident], _WORDINGS)[incident])


def _why_involved(incident: Incident, person: User, writers: list[Writer]) -> str:
    if incident.opened_by_id == person.pk:
        return "You opened this incident, so another risk officer has to decide."
    if any(each.user_id == person.pk for each in writers):
        return "You named its correction, so another risk officer has to decide."
    if any(each.password_chooser_id == person.pk for each in writers):
        return "You chose the password of an account that wrote this incident, so someone else has to decide."
    return ""


def to_decide(person: User) -> list[Standing]:
    """Returns the filings on which this person could decide now."""
    if not person.can(Ability.DECIDE_INCIDENTS):
        return []
    waiting = [each for each in standings(person, incident__state=State.OPEN) if each.stage in TO_DECIDE]
    writers = writers_of({each.reached.incident for each in waiting}, _WORDINGS)
    theirs = {incident for incident, its in writers.items() if not _why_involved(incident, person, its)}
    return [each for each in waiting if each.reached.incident in theirs]


def deciders(incident: Incident) -> list[User]:
    writers, officers = writers_of([incident], _WORDINGS)[incident], User.objects.able_to(Ability.DECIDE_INCIDENTS)
    return [each for each in officers if not _why_involved(incident, each, writers)]


@blocks_filings
def _resting_on_an_error(filings: list[Filing]) -> Iterator[tuple[int, Blocker]]:
    """Keeps a known error from being signed, unless a risk officer has accepted it with these figures."""
    ids = [filing.pk for filing in filings]
    for each in standings_of(ReachedFiling.objects.filter(filing__among=ids, incident__state=State.OPEN)):
        if not each.is_settled and each.stage != Stage.MEASURING:  # the work on it blocks until then
            way = "Run the pipeline again and refresh the draft, or have a risk officer accept it."
            if each.filing.is_frozen:
                way = "It awaits a decision whether to amend." if each.stage in TO_DECIDE else "It is being amended."
            what = f"It rests on the error in {str(each.reached.incident).lower()}"
            yield each.filing.pk, Blocker(what, f"{each.in_words}. {way}", each.get_absolute_url())


def _accepted_errors(reader: User, filing: Filing) -> Iterator[Blocker]:
    for each in standings(reader, filing=filing):
        if each.stage == Stage.ACCEPTED and (decision := each.decision):
            why = f"{decision.made_by} decided not to amend: “{decision.reason}”"
            yield Blocker(f"{each.reached.incident}: {each.in_words}", why, each.get_absolute_url())


ACCEPTED.append(_accepted_errors)
