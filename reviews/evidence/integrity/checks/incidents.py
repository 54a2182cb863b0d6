"""Checks incidents, the filings that they reached, their measurements and their decisions against the journal."""

from django.db.models import Max

from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks.entry_pairs import MADE, compare, label, with_entries, with_histories
from reviews.evidence.integrity.checks.facts import Stated, consistent_read, require_agreement, values_of
from reviews.incidents.models import AmendmentDecision, Incident, Measurement, ReachedFiling, State

_ENDED = {f"incident_{state}": state for state in (State.CLOSED, State.WITHDRAWN)}
_FIELDS = "state subject about reason finding_id key_columns opened_by_id opened_at searched_at ended_at"
_SUMMARY = "lines_reached lines_misstated largest largest_code other_kinds_changed why_unmeasured"


@consistent_read()
def check_incidents() -> int:
    kinds = ["incident_opened", "incident_searched", "incident_correction_named", *_ENDED]
    for incident, history in with_histories(Incident.objects.all(), kinds):
        _check_incident(incident, history)
    measurements = with_entries(Measurement.objects.prefetch_related("reached"), ["incident_measured"])
    compare(measurements, _SUMMARY, _place_and_figures)
    for row in ReachedFiling.objects.annotate(last=Max("measurements")):
        if row.measurement_id != row.last:
            raise Altered(f"Incident {row.incident_id} does not show its last measurement of filing {row.filing_id}.")
    made = AmendmentDecision.objects.all()
    decisions = with_entries(made, ["incident_decided"], **MADE)
    return Incident.objects.count() + compare(decisions, "amend reason materiality rule measurement_id")


def _place_and_figures(measurement: Measurement) -> dict[str, object]:
    row = measurement.reached
    return {"incident": row.incident_id, "filing": row.filing_id, "figures": measurement.digest}


def _check_incident(incident: Incident, history: list[Stated]) -> None:
    first, last = history[0], history[-1]
    stated: dict[str, object] = {"key_columns": [], "unmatched_digest": incident.salted_digest([]), "state": State.OPEN}
    stated |= {name: value for each in history for name, value in each.facts.items()}
    stated |= {"reason": first.facts["reason"], "opened_by_id": first.actor_id, "why_withdrawn": ""}
    for each in (each for each in history if each.kind in _ENDED):
        stated |= {"state": _ENDED[each.kind], "withdrawn_by_id": each.actor_id}
        stated["why_withdrawn"] = each.facts.get("reason", "")
    shown = values_of(incident, f"{_FIELDS} withdrawn_by_id why_withdrawn")
    shown["fault_digest"] = incident.salted_digest(incident.fault_json)
    shown["unmatched_digest"] = incident.salted_digest(incident.unmatched_keys)
    require_agreement(label(incident), shown, stated, last.entry_id)
    listed = {filing["id"] for each in history for filing in each.facts.get("filings", ())}
    if lost := listed.difference(incident.reached.values_list("filing", flat=True)):
        raise Altered(f"Filing {min(lost)} has been taken out of incident {incident.pk}.")
