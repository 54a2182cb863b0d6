"""Proposes a declaration: a constant in a version's SQL, or its read of another period or entity."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from lineage_app.accounts.limits import require_within
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.hooks import flow
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, TransformVersion
from lineage_app.journal import actions as journal
from reviews.filings import declarations, queries
from reviews.filings.declarations import DeclarationKind, find_version, inputs_of
from reviews.filings.models import FiledLine, TracedRun
from reviews.filings.steps import HopStep
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind, State
from reviews.proposals.uploads import Upload
from tieout_engine import money
from tieout_engine.checks.periods import Relation
from tieout_engine.errors import BadInput
from tieout_engine.names import Name
from tieout_engine.text import counted, quoted, shortened

MAX_SQL_SHOWN = 4000


class _Description(NamedTuple):
    title: str
    details: list[str]
    effect: Decimal | None = None
    currency: str = money.DOLLAR


def propose_declaration(
    version: TransformVersion,
    *,
    kind: str,
    subject: str,
    value: str,
    reason: str,
    uploads: Sequence[Upload] = (),
    actor: User,
) -> Proposal:
    """Proposes a declaration about a version of a job.

    For a constant, `subject` is its SQL and `value` its name. For a read, they are the input and what it is for.
    """
    actor.require(Ability.DECLARE)
    job = version.job
    require_within(actor.namespaces, job.full_name, "declare something of")
    if kind == DeclarationKind.CONSTANT:
        described = _describe_constant(version, subject, value)
    else:
        source = _find_input(version, subject)
        subject, described = source.key, _describe_read(version, source, kind, value)
    content = declarations.content_of(job.full_name, version.fingerprint, kind, subject, value)
    with transaction.atomic():
        lock_decisions()
        if earlier := declarations.proposals_of(content).filter(state=State.APPROVED).first():
            raise WrongState(f"{earlier} has declared this already.")
        return propose(
            ProposalKind.DECLARATION,
            declarations.subject_of(content),
            title=described.title,
            reason=reason,
            about=job.get_absolute_url(),
            details=[*described.details, f"It holds for version {version.fingerprint[:12]} of the job, and no other."],
            content=content,
            effect=described.effect,
            currency=described.currency,
            uploads=uploads,
            actor=actor,
        )


def _find_input(version: TransformVersion, key_or_name: str) -> Dataset:
    inputs = inputs_of(version)
    for each in inputs:
        names = each, *aliases.other_names(each)
        if any(key_or_name in (name.key, f"{name.namespace}/{name.name}") for name in names):
            return each
    listed = ", ".join(quoted(f"{each.namespace}/{each.name}") for each in inputs[:10]) or "nothing"
    raise BadInput(f"This version does not read {quoted(key_or_name)}. It reads {listed}.", field="subject")


def _describe_read(version: TransformVersion, source: Dataset, kind: str, value: str) -> _Description:
    if kind == DeclarationKind.PERIOD and value not in set(Relation):
        raise BadInput(f"Use one of {', '.join(Relation)}.", field="value")
    other = Relation(value).label if kind == DeclarationKind.PERIOD else f"the entity {quoted(value)}"
    details = [
        f"{quoted(version.job)} reads {quoted(source)} in {quoted(source.namespace)} for {other}.",
        f"The runs behind that input then have to be for that {kind}, instead of the filing's.",
    ]
    for line in _lines_resting_on(version).iterator(chunk_size=50):
        if _hops_of(version, line):
            details.append(f"One line that rests on it is {line.label} in {line.filing}.")
            break
    return _Description(f"{quoted(version.job)} reads {quoted(source)} for {other}", details)


def _describe_constant(version: TransformVersion, sql: str, name: str) -> _Description:
    """Describes a constant. Its effect is the most that it adds to one line, if all are amounts in one currency."""
    steps = [(line, step) for line in _lines_resting_on(version).iterator(50) for step in _hops_of(version, line)]
    uses = [(line, each.amount) for line, step in steps for each in step.proof.constants if each.sql == sql]
    added = [(line, amount) for line, amount in uses if amount is not None and line.is_amount]
    details = [f"In {quoted(version.job)}, the amounts from `{sql}` come from no row. They are named {quoted(name)}."]
    effect, currency = None, money.DOLLAR
    currencies = sorted({line.filing.currency for line, _ in added})
    for currency in currencies:
        own = [use for use in added if use[0].filing.currency == currency]
        line, amount = max(own, key=lambda use: use[1].copy_abs())
        effect = amount.copy_abs() if len(currencies) == 1 else None
        details.append(
            f"It is in the bridge of {counted(len({each.pk for each, _ in own}), 'line')}. The most that it adds "
            f"is {line.scale.text(amount)}, to {line.label} in {line.filing}."
        )
    if len(added) < len(uses):
        effect = None
        details.append("It goes into a ratio or a rate, or into a count, where its effect in money is not known.")
    if steps and (hop := steps[0][1].hop).sql:
        details.append(f"The version's {'stated rule' if hop.rule else 'SQL'} is: {shortened(hop.sql, MAX_SQL_SHOWN)}")
    if not uses:
        details.append("No filed line has a constant with exactly this SQL, so its effect is not known.")
    return _Description(f"{quoted(name)} is a constant in {quoted(version.job)}", details, effect, currency)


def _hops_of(version: TransformVersion, line: FiledLine) -> list[HopStep]:
    steps = (line.since_signing or line.proof).steps.hops
    return [each for each in steps if (each.hop.job_pk, each.hop.fingerprint) == (version.job_id, version.fingerprint)]


def _lines_resting_on(version: TransformVersion) -> QuerySet[FiledLine]:
    filings = TracedRun.objects.filter(run__version=version).values("filing")
    lines = FiledLine.objects.filter(~queries.is_replaced("filing__"), filing__in=filings)
    return lines.numbers().with_proofs().select_related("filing")


def _judge_again(declaration: Proposal, actor: User) -> None:
    """Has the lines that rest on the job judged again, even those that are being traced at this moment."""
    job = find_version(Name(**declaration.content["job"]), declaration.content["fingerprint"]).job
    facts = {"proposal": declaration.pk, **declaration.content}
    journal.record(f"declaration_{declaration.state}", facts, actor=actor, about=[job])
    written = job.writes.values_list("dataset__key", flat=True)
    flow.evidence_changed(aliases.with_other_names(written))


RULES[ProposalKind.DECLARATION] = Rules(_judge_again, on_revocation=_judge_again)
