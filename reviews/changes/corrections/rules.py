"""Adds a rule to a version of a job that is code: first a trial on one of its runs, and then a correction."""

from collections.abc import Sequence
from contextlib import suppress

from lineage_app.accounts.limits import require_within
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.secrets import masker
from lineage_app.formats.corrections import RULE
from lineage_app.graph.models import Run, RunState
from lineage_app.graph.traces import trace_of_run
from lineage_app.journal import actions as journal
from reviews.changes.corrections.actions import label, propose_correction
from reviews.changes.corrections.queries import rules_of
from reviews.examination import rule_trials
from reviews.examination.studies import InProgress
from reviews.proposals.models import Proposal
from reviews.proposals.uploads import Upload
from tieout_engine.backends import values
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted


def why_no_rule(run: Run) -> str:
    """Returns why no rule can be tried on the run, or an empty string if one can."""
    if run.script_id:
        return "The run sends its own SQL. Change that in the job, and propose it as a change."
    if run.version.workbook:
        return "The run wrote a workbook, which is tested by its own formulas."
    if run.is_manual:
        return "This step was done by hand, so it has no code for a rule to describe."
    if run.state != RunState.COMPLETE or not run.outputs.exists():
        return "Choose a run that has succeeded and written something, so that the rule can be tried on it."
    return ""


def try_rule(run: Run, *, sql: str, dialect: str, actor: User) -> str:
    """Has a worker try a rule on a run, and returns the trial's name. A rule can probe data, so each is journalled."""
    actor.require(Ability.CORRECT_LINEAGE)
    require_within(actor.namespaces, run.job.full_name, "correct")
    if why_not := why_no_rule(run):
        raise WrongState(why_not)
    sql = masker().text(sql)
    journal.record("rule_tried", {"run_id": run.run_id, "sql": sql, "dialect": dialect}, actor=actor, about=[run.job])
    with suppress(InProgress):
        rule_trials.trials_of(run, sql, dialect)
    return rule_trials.name_of_trial(run, sql, dialect)


def propose_rule(
    run: Run, *, sql: str, dialect: str = "", reason: str, uploads: Sequence[Upload] = (), actor: User
) -> Proposal:
    """Proposes a rule for every run of this run's version. Raises InProgress until it has been tried on this one."""
    try_rule(run, sql=sql, dialect=dialect, actor=actor)
    sql, fingerprint = masker().text(sql), run.version.fingerprint
    trials = rule_trials.trials_of(run, sql, dialect)
    if not any(each.was_compared for each in trials):
        raise BadInput(f"The rule could not be compared with the output. {trials[0].proof.verdict.reason}", field="sql")
    content = {
        "job": run.job.full_name._asdict(),
        "fingerprint": fingerprint,
        "transform_version": run.declared_version,
        "sql": sql,
        "dialect": dialect,
        "tried_on": run.pk,
    }
    details = [
        f"The rule below states what the code of {label(run.job)} is meant to do.",
        f"It holds for version {fingerprint[:12]} of the job, and no other. Each run of that is tested against it, "
        "and the filings that rest on one are proved again.",
        f"It was tried on the run {quoted(run.run_id)}.",
        *(each.in_words for each in trials),
    ]
    title = f"State the rule of {quoted(run.job)}"
    return propose_correction(RULE, content, [run.job], title, details, reason, uploads, actor, needs_approval=True)


def first_draft(run: Run) -> tuple[str, str]:
    """Returns SQL and a dialect to start from: the job's last rule, or else the columns of its output."""
    if last := rules_of(run.job.full_name).last():
        return last.content["sql"], last.content["dialect"]
    tables = trace_of_run(run).tables.values()
    output, inputs = next(each for each in tables if each.hop), [each.name for each in tables if not each.hop]
    columns = ", ".join(map(_spelled, (each.name for each in output.fields))) or "*"
    return f"SELECT {columns}\nFROM {', '.join(_spelled(name.rpartition('.')[2]) for name in inputs)}\nWHERE ", ""


def _spelled(name: str) -> str:
    return name if name.isidentifier() else values.name(name)
