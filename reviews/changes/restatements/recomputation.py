"""Runs a version in the place of what one filing rested on. It changes nothing."""

from collections.abc import Callable, Iterator

from lineage_app.proofs.replays.models import Replay
from lineage_app.proofs.rows.engine import on_failure
from reviews.changes.logic import RELATIVE_DATES, Logic
from reviews.changes.validation import impact, substitutions
from reviews.changes.validation.outcomes import Impact
from reviews.filings.models import Filing
from tieout_engine.sql.fingerprint import PERIOD, fixed_parameters, with_strings_replaced
from tieout_engine.text import quoted
from tieout_engine.traces import Hop, Table, Trace
from tieout_engine.verdicts import Status, Unproven

_NO_RUN = "No run is known to have written what the line read of the job's output, so the version cannot be run there."


def recompute(filing: Filing, logic: Logic, is_replaced: Callable[[Table], bool] | None = None) -> Impact:
    """Returns each line that rests on the version's job, as the filing computed it and as the version would.

    With `is_replaced`, only the runs of the tables that it chooses are replaced, and only their lines are returned.
    """
    datasets, replaces = substitutions.datasets_of(logic), is_replaced or substitutions.replaced_by(logic, filing)
    assumptions: list[str] = []

    def substitute(filing: Filing, table: Table, trace: Trace) -> Table | None:
        if not (table.run and replaces(table)):
            return None
        _require_dates_to_move(logic, table.run, str(filing.period))
        if other := substitutions.substitute_logic(table, logic, trace, filing):
            assumptions.extend(_other_parameters(logic, table.run))
            return other
        # It reported this very version. If it did something else, the version has still to be run.
        return table if logic.can_run and _failed_a_replay(table.run) else None

    try:
        with on_failure("The filing could not be recomputed."):
            found = impact.measure_filing(filing, datasets, impact.as_filed, substitute, is_reached=replaces)
    except Unproven as unproven:
        found = impact.not_measured(filing, replaces, unproven.verdict.reason)
    assumptions += [substitutions.IS_OF_RULE] if logic.states_rule else []
    found.assumptions = list(dict.fromkeys(found.assumptions + assumptions))
    if is_replaced is None:
        listed = {line.code for line in found.lines}
        cut_short = impact.not_measured(
            filing, lambda table: table.dataset_key in datasets and not (table.run or table.link), _NO_RUN
        )
        found.lines += [line for line in cut_short.lines if line.code not in listed]
    return found


def _failed_a_replay(hop: Hop) -> bool:
    return Replay.objects.filter(run__among=hop.run_pks, status=Status.BROKEN).exists()


def _require_dates_to_move(logic: Logic, hop: Hop, filed_for: str) -> None:
    """Raises Unproven if the version fixes a date, such as its quarter's start, that the run had for its own period."""
    every = Logic(logic.job, "", hop.sql, hop.dialect, [], [], hop.parameters, relative_dates=list(RELATIVE_DATES))
    period = hop.parameters.get(PERIOD)
    if not period and (
        logic.period not in (None, filed_for) or (_has(every, filed_for) and not _has(logic, filed_for))
    ):
        raise Unproven(f"The filing's run names no {PERIOD}, so the version's dates cannot be moved to {filed_for}.")
    written, wanted, moved = every.dates_for(logic.period), every.dates_for(period), logic.for_period(period)
    for name in sorted(written.keys() & wanted.keys()):
        fixed, own = written[name], wanted[name]
        if _has(moved, fixed) and not _has(every, fixed) and _has(every, own) and not _has(moved, own):
            raise Unproven(
                f"The version has the date {fixed}, where this period's run had {own}. Propose it with the dates "
                "that move with the period."
            )


def _has(logic: Logic, text: str) -> bool:
    """Returns whether the text is a parameter's value, or a string in the SQL."""
    is_in_sql = text in logic.sql and with_strings_replaced(logic.sql, logic.dialect, {text: ""}) != logic.sql
    return is_in_sql or text in fixed_parameters(logic.parameters).values()


def _other_parameters(logic: Logic, hop: Hop) -> Iterator[str]:
    for name, value in fixed_parameters(logic.for_period(hop.parameters.get(PERIOD)).parameters).items():
        if (filed := hop.parameters.get(name, value)) != value:
            yield f"The version sets {quoted(name)} to {quoted(value)}. The filing's run had {quoted(filed)}."
