"""Opens, withdraws and closes incidents."""

import secrets
from typing import Any

import msgspec
from django.db import transaction
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone

from lineage_app.accounts.actions.passwords import require_password
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.findings.models import Finding, FindingKind
from lineage_app.findings.models import State as FindingState
from lineage_app.findings.notifications.actions import notify
from lineage_app.graph.models import Job, Run
from lineage_app.graph.name_lookup import as_shown
from lineage_app.journal import actions as journal
from reviews.incidents import corrections, named_rows, queries, reach
from reviews.incidents.faults import BadRows, BadRun, BadVersion, Fault
from reviews.incidents.models import Incident, State
from reviews.incidents.reach.sources import BadSource
from reviews.incidents.work import MEASURE, SEARCH, SETTLE_FINDINGS, measure_unfinished_filings
from reviews.proposals.actions.proposals import lock_decisions, require_reason
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

_CORRECTION: dict[type[Fault], str] = {BadRun: "corrected_run_pk", BadVersion: "change_pk"}


def open_incident(fault: Fault, *, reason: str, actor: User) -> Incident:
    """Opens an incident, and has the filings that it reached found and measured in the background."""
    actor.require(Ability.OPEN_INCIDENTS)
    require_reason(reason)
    if isinstance(fault, BadRows):
        named_rows.require_may_name(fault, actor)
    reach.check(fault)
    with transaction.atomic():
        lock_decisions()
        if same := _open_for(fault):
            raise WrongState(f"{same} is already open for this.")
        return _open(fault, reason, None, actor)


def open_from_finding(finding: Finding, *, actor: User) -> list[Incident]:
    """Returns an incident for each source that the finding says was corrected. One that is already open is used."""
    actor.require(Ability.OPEN_INCIDENTS)
    if finding.kind != FindingKind.SOURCE_CORRECTED or finding.state == FindingState.CLOSED:
        raise WrongState("Only a finding of a corrected source, which has not closed, can become an incident.")
    if not (faults := corrections.faults_of(finding)):
        raise WrongState("The correction that this finding tells of no longer stands.")
    reason = f"An amendment corrected these rows, and other filings still rest on them. See {str(finding).lower()}."
    with transaction.atomic():
        lock_decisions()
        return [_open_for(fault) or _open(fault, reason, finding, actor) for fault in faults]


def _open_for(fault: Fault) -> Incident | None:
    return next((each for each in Incident.objects.filter(state=State.OPEN) if each.fault == fault), None)


def _open(fault: Fault, reason: str, finding: Finding | None, actor: User) -> Incident:
    (subject, about), plain = _subject_of(fault), msgspec.json.decode(msgspec.json.encode(fault))
    facts: dict[str, Any] = {"subject": subject, "about": about, "reason": reason, "finding_id": finding and finding.pk}
    if isinstance(fault, BadRows) and fault.keys:
        facts["key_columns"] = BadSource(fault).key
    incident = Incident.objects.create(**facts, fault_json=plain, salt=secrets.token_hex(16), opened_by=actor)
    facts |= {"incident": incident.pk, "opened_at": incident.opened_at, "fault_digest": incident.salted_digest(plain)}
    journal.record("incident_opened", facts | {"fault": named_rows.without_rows(fault)}, actor=actor, about=[incident])
    request_work(SEARCH, [incident.pk])
    measure_unfinished_filings()
    text = f"{actor} opened {str(incident).lower()}: {subject}"
    notify("incident_opened", text, incident.get_absolute_url(), queries.deciders(incident))
    return incident


def _subject_of(fault: Fault) -> tuple[str, str]:
    """Returns what was wrong, in words that quote no row, and the address of its page."""
    match fault:
        case BadRows():
            address = BadSource(fault).dataset.get_absolute_url()
            return f"Rows of {quoted(as_shown(fault.dataset).name)}", address
        case BadRun():
            run = get_object_or_404(Run, pk=fault.run_pk)
            return f"Run {quoted(run.run_id)} of {quoted(as_shown(run.job.full_name).name)}", run.get_absolute_url()
        case BadVersion():
            job = get_object_or_404(Job, pk=fault.job_pk)
            address = reverse("job", args=[job.pk], query={"version": fault.fingerprint})
            return f"Version {fault.fingerprint[:10]} of {quoted(as_shown(job.full_name).name)}", address


def why_not_name_correction(incident: Incident, person: User) -> str:
    """Returns why this person cannot add the run or the change that puts the error right, or "" if they can."""
    fault = incident.fault
    if isinstance(fault, BadRows) or getattr(fault, _CORRECTION[type(fault)]) or not incident.is_open:
        return "Only an open incident about a run or a version, which names no correction yet, can be given one."
    if not queries.why_not_second_person(incident, person):
        return "You may decide on this incident, so someone else has to choose what its figures are measured against."
    return person.why_not(Ability.OPEN_INCIDENTS)


def name_correction(incident: Incident, correction_pk: int | None, *, actor: User) -> Incident:
    """Adds the run or the change that puts the error right, and has each filing measured with it."""
    actor.require(Ability.OPEN_INCIDENTS)
    if reason := why_not_name_correction(incident, actor):
        raise WrongState(reason)
    if correction_pk is None:
        raise BadInput("Name the run that puts a run right, or the change that puts a version right.")
    fault = msgspec.structs.replace(incident.fault, **{_CORRECTION[type(incident.fault)]: correction_pk})
    reach.check(fault)
    with transaction.atomic():
        lock_decisions()
        if reason := why_not_name_correction(incident := Incident.objects.get(pk=incident.pk), actor):
            raise WrongState(reason)
        incident.fault, incident.fault_json = fault, msgspec.to_builtins(fault)
        incident.save(update_fields=["fault_json"])
        facts = {"incident": incident.pk, "subject": incident.subject, "fault": incident.fault_json}
        facts["fault_digest"] = incident.salted_digest(incident.fault_json)
        journal.record("incident_correction_named", facts, actor=actor, about=[incident])
        request_work(MEASURE, incident.reached.values_list("filing", flat=True))
    return incident


def locked_for_second_person(incident: Incident, actor: User) -> Incident:
    """Returns the incident as it is now, if it is open and the actor may decide on it. Call it in a transaction."""
    lock_decisions()
    incident = queries.find_incident(actor, incident.pk)
    if reason := queries.why_not_second_person(incident, actor):
        raise NotAllowed(reason)
    if not incident.is_open:
        raise WrongState(f"{incident} is {incident.state}.")
    return incident


def withdraw_incident(incident: Incident, *, reason: str, password: str, actor: User) -> Incident:
    """Ends an incident that was a mistake. Its decisions lapse, and the drafts that they started stay."""
    actor.require(Ability.DECIDE_INCIDENTS)
    require_password(actor, password)
    with transaction.atomic():
        incident = locked_for_second_person(incident, actor)
        require_reason(reason)
        incident.withdrawn_by, incident.why_withdrawn = actor, reason
        _end(incident, State.WITHDRAWN, actor, reason=reason)
        filings = list(incident.reached.values_list("filing", flat=True))
        request_work(SETTLE_FINDINGS, filings)
        request_work(MEASURE, filings)  # in case that work has stopped on this incident, and blocks a signature
    return incident


def close_incident(incident: Incident) -> None:
    """Closes an incident whose filings are all settled. The caller has checked that, under `lock_decisions`."""
    _end(incident, State.CLOSED, None)


def _end(incident: Incident, state: State, actor: User | None, **facts: object) -> None:
    incident.state, incident.ended_at = state, timezone.now()
    incident.save(update_fields=["state", "ended_at", "withdrawn_by", "why_withdrawn"])
    facts |= {"incident": incident.pk, "subject": incident.subject, "ended_at": incident.ended_at}
    facts["filings"] = queries.filings_named(incident)
    journal.record(f"incident_{state}", facts, actor=actor, about=[incident])
    people = {incident.opened_by, *queries.deciders(incident)} - {actor}
    notify(f"incident_{state}", f"{incident} is {state}: {incident.subject}", incident.get_absolute_url(), people)
