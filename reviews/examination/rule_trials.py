"""Tries a rule on a run of code before anyone proposes it, and shows the rows on which the two disagree."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.graph.models import Run
from lineage_app.graph.traces import trace_of_run
from lineage_app.proofs.rows.differences import Differences, masked_except, open_differences
from lineage_app.proofs.rows.pii_in_rules import RuleColumns
from lineage_app.proofs.rows.trusted_queries import column_names
from lineage_app.snapshots.queries import derived_file
from reviews.examination.models import Study
from reviews.examination.outcomes import Question, Topic
from reviews.examination.studies import digest_for, outcome_of
from tieout_engine.text import quoted
from tieout_engine.traces import Rule, Trace
from tieout_engine.verdicts import Check, HopProof, Status


class Trial(NamedTuple):
    """What a rule gives for one of a run's outputs."""

    trace: Trace
    key: str
    proof: HopProof

    @property
    def output(self) -> str:
        return self.trace.tables[self.key].name

    @property
    def was_compared(self) -> bool:
        return Check.OUTPUT in self.proof.checks

    @property
    def agrees(self) -> bool:
        return self.proof.verdict.status == Status.PROVEN

    @property
    def in_words(self) -> str:
        found = "The code's output agrees with the rule." if self.agrees else self.proof.verdict.reason
        return f"For {quoted(self.output)}: {found}"

    def differing_rows(self, reader: User) -> tuple[Sequence[str], Differences] | None:
        """Returns the column names and the rows that disagree. Whoever may not see rows gets only their keys.

        Of a rule that tests personal data, only a reader with a clearance gets any.
        """
        if (digest := self.proof.verdict.differences) is None:
            return None
        names, hop = column_names(derived_file(digest, "differences")), self.trace.tables[self.key].hop
        assert hop
        columns = RuleColumns(self.trace, self.key, names[1:])
        if columns.tests_personal_data and not reader.can(Ability.UNMASK):
            return None
        shown, subject = masked_except(columns.clear_for(reader), names), {"run": hop.run_pk}
        return names, open_differences(digest, shown, subject, reader=reader, needs=Ability.FOLLOW_ITEMS)


def trials_of(run: Run, sql: str, dialect: str) -> list[Trial]:
    """Returns a trial for each of the run's outputs. Raises InProgress until a worker has made them."""
    question = _question(run, sql, dialect)
    assert question.trace
    return [Trial(question.trace, key, proof) for key, proof in outcome_of(question).hops.items()]


def name_of_trial(run: Run, sql: str, dialect: str) -> str:
    return digest_for(_question(run, sql, dialect))


def rule_in_trial(name: str, run: Run) -> tuple[str, str] | None:
    """Returns the SQL and the dialect that were tried on the run under this name, while that is remembered."""
    study = Study.objects.filter(pk=name).first()
    tables = study.question.trace.tables.values() if study and study.question.trace else ()
    return next(((hop.sql, hop.dialect) for each in tables if (hop := each.hop) and hop.run_pk == run.pk), None)


def _question(run: Run, sql: str, dialect: str) -> Question:
    trace = trace_of_run(run)
    for table in trace.tables.values():
        if table.hop:
            table.hop = structs.replace(table.hop, sql=sql, dialect=dialect, rule=Rule(), carried=[], items=None)
    return Question(Topic.RULE, [], trace=trace)
