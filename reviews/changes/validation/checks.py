"""The four checks on a change: provenance, version, reproducibility and impact."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import structs

from lineage_app.graph.models import Run
from lineage_app.proofs.rows.engine import workspace
from reviews.changes import workbooks
from reviews.changes.logic import Logic
from reviews.changes.validation import provenance, substitutions
from reviews.changes.validation.outcomes import Check, Impact, LineImpact, Provenance, Result, most_in_each_currency
from tieout_engine.hops.single_hop import check_hop, is_faulty, run_hop
from tieout_engine.report_lines import LineKind
from tieout_engine.sql.descriptions import in_words
from tieout_engine.sql.fingerprint import fixed_parameters
from tieout_engine.sql.parser import dialect_named
from tieout_engine.text import counted, quoted
from tieout_engine.verdicts import Fault, Status, Unproven


def check_provenance(new: Provenance, old: Provenance | None, *, is_approved: bool) -> Check:
    """Describes how the inputs, sources, columns, tags and symlinks differ, since an approval covers them all."""
    notes = [] if is_approved else ["No version of this job is approved, so none of its inputs is."]
    if old is None:
        notes += [f"It reads {name}." for name in new.inputs] + [f"It rests on the source {n}." for n in new.sources]
    else:
        notes += set_changes(old.inputs, new.inputs, "It now reads {}.", "It no longer reads {}.")
        notes += set_changes(old.sources, new.sources, "It now rests on the source {}.", "It no longer rests on {}.")
        notes += set_changes(old.columns, new.columns, "It now uses {}.", "It no longer uses {}.")
        for name in sorted(new.tags.keys() & old.tags.keys()):
            notes += provenance.tag_changes(name, old.tags[name], new.tags[name])
    notes += [f"Unknown lineage: {reason}" for reason in new.unknown]
    approved_names = old.symlinks if old and is_approved else {}
    for name, others in new.symlinks.items():
        notes += provenance.name_changes(name, approved_names.get(name, ()), others)
    if notes:
        return Check("provenance", Result.ATTENTION, notes)
    return Check("provenance", Result.PASSED, ["Its inputs, sources, columns and tags are the approved ones."])


def check_version(new: Logic, old: Logic | None) -> Check:
    """Describes how the SQL, dialect, parameters and outputs differ from the old version's."""
    new, old = new.masked, old and old.masked
    if old is None:
        return Check("version", Result.ATTENTION, ["There is no other version to compare it with.", *_clauses(new)])
    if old.fingerprint == new.fingerprint:
        return Check("version", Result.PASSED, ["Its logic is that of the approved version."])
    notes = list(set_changes(_clauses(old), _clauses(new), "New: {}", "Gone: {}"))
    if old.sql and new.sql and not notes and old.sql.split() != new.sql.split():
        notes.append("Its filters, joins and groupings are the same. The rest of the SQL is compared below.")
    if old.states_rule and new.states_rule and old.label != new.label:
        notes.append(f"Its code goes from {quoted(old.label)} to {quoted(new.label)}.")
        notes += ["Its stated rule is the same."] if old.sql.split() == new.sql.split() else []
    if old.workbook and new.workbook:
        notes += workbooks.in_words(new, old)
    elif not (old.sql and new.sql) or old.states_rule != new.states_rule:
        notes.append(f"It goes from {_sql_or_code(old)} to {_sql_or_code(new)}.")
    elif dialect_named(old.dialect) != dialect_named(new.dialect):
        notes.append(f"Its dialect goes from {dialect_named(old.dialect)} to {dialect_named(new.dialect)}.")
    before, after = fixed_parameters(old.parameters), fixed_parameters(new.parameters)
    for name in sorted(name for name in before | after if before.get(name) != after.get(name)):
        was, becomes = (quoted(side[name]) if name in side else "nothing" for side in (before, after))
        notes.append(f"The parameter {quoted(name)} goes from {was} to {becomes}.")
    wrote, writes = (map(provenance.label, side.outputs) for side in (old, new))
    notes += set_changes(wrote, writes, "It now writes {}.", "It no longer writes {}.")
    return Check("version", Result.ATTENTION, notes or ["Its inputs differ, and nothing else."])


def check_reproducibility(logic: Logic, run: Run | None) -> Check:
    """Checks that the SQL or the workbook gives the same rows when it is run twice.

    It uses the run's inputs, or else the latest, since a job upstream may have gained a column.
    """
    if not logic.can_run:
        return Check("reproducibility", Result.NOT_RUN, [substitutions.IS_CODE])
    if not (logic.inputs and logic.outputs):
        return Check("reproducibility", Result.NOT_RUN, ["It names no inputs, or no outputs."])
    try:
        try:
            doubts = _run_twice(logic, run)
        except Unproven as unproven:
            if not (run and is_faulty(unproven)):
                raise
            doubts = _run_twice(logic, None)
    except Unproven as unproven:
        is_unstable = unproven.verdict.fault in (Fault.NONDETERMINISM, Fault.LOGIC)
        # Where the SQL that runs today fails in the same way, it is Tieout that cannot read the bank's SQL.
        has_failed = is_unstable or (is_faulty(unproven) and not (run and _fails_too(run)))
        note = f"{unproven} {unproven.verdict.detail}".strip()
        return Check("reproducibility", Result.FAILED if has_failed else Result.NOT_RUN, [note])
    if doubts:
        warning = f"A line that uses these {'cells' if logic.workbook else 'columns'} cannot be proven."
        return Check("reproducibility", Result.ATTENTION, [warning, *doubts])
    what = "its stated rule" if logic.states_rule else "it"
    return Check("reproducibility", Result.PASSED, [f"Run twice on frozen inputs, {what} gives the same rows."])


def _run_twice(logic: Logic, run: Run | None) -> list[str]:
    """Returns what is in doubt about single columns. Raises Unproven for anything worse."""
    trace, doubts = substitutions.standalone_trace(logic, run), []
    for key in [key for key, table in trace.tables.items() if table.hop]:
        with workspace() as space:
            trace.tables[key] = structs.replace(trace.tables[key], snapshot=run_hop(trace, key, space), is_stored=True)
            proof = check_hop(trace, key, space)
            # A workbook's test has no saved values to compare here.
            is_other = logic.workbook and run_hop(trace, key, space) != trace.tables[key].snapshot
        verdict = proof.verdict
        if is_other or (verdict.status == Status.BROKEN and verdict.fault == Fault.LOGIC):
            raise Unproven("Run twice on the same inputs, it gives other rows.", fault=Fault.NONDETERMINISM)
        if verdict.status != Status.PROVEN:
            raise Unproven(verdict.reason, fault=verdict.fault if verdict.fault != Fault.LOGIC else None)
        if logic.workbook:
            doubts += [f"{each.kind.label}. {each.reason}" for each in proof.faults]
        else:
            doubts += [f"{quoted(column)}: {reason}" for column, reason in proof.doubted_columns.items()]
    return doubts


def _fails_too(run: Run) -> bool:
    try:
        if (logic := Logic.of_run(run)).can_run:
            _run_twice(logic, run)
    except Unproven as unproven:
        return is_faulty(unproven)
    return False


def check_impact(impact: Impact, *, is_measured_against_approved: bool, is_of_rule: bool = False) -> Check:
    if impact.failures:
        return Check("impact", Result.FAILED, list(dict.fromkeys(impact.failures)))
    if not impact.lines:
        return Check("impact", Result.NOT_RUN, ["No report’s latest filing rests on this job."])
    notes, moved = [], impact.moved
    if moved:
        notes.append(f"It moves {len(moved):,} of {counted(len(impact.lines), 'line')}. {_most(moved)}")
    elif impact.measured:
        notes.append(f"It moves none of {counted(len(impact.measured), 'line')}.")
    if impact.measured and not is_measured_against_approved:
        notes.append("That is against what was filed, whose logic nobody has approved.")
    if impact.measured and is_of_rule:
        notes.append(substitutions.IS_OF_RULE)
    for remark, count in Counter(line.remark for line in impact.unmeasured).items():
        notes.append(f"Not measured on {counted(count, 'line')}. {remark}")
    if not impact.measured:
        return Check("impact", Result.NOT_RUN, notes)
    return Check("impact", Result.ATTENTION if moved or notes[1:] else Result.PASSED, notes + impact.assumptions)


def _most(moved: list[LineImpact]) -> str:
    """Says which line moves most, for each kind of line and each currency, since those cannot be compared."""
    sentences = []
    for kind in LineKind:
        for line in most_in_each_currency(each for each in moved if each.kind == kind):
            among = "" if kind == LineKind.AMOUNT else f" in a {kind.value}"
            sentences.append(f"The most{among} is {line.in_words['movement']}, on {line.label}.")
    return " ".join(sentences)


def set_changes(old: Iterable[str], new: Iterable[str], added: str, removed: str) -> Iterator[str]:
    """Yields a sentence for each member that was removed or added, from the two format strings."""
    old, new = set(old), set(new)
    yield from map(removed.format, sorted(old - new))
    yield from map(added.format, sorted(new - old))


def _clauses(logic: Logic) -> tuple[str, ...]:
    return in_words(logic.sql, logic.dialect) if logic.sql else ()


def _sql_or_code(logic: Logic) -> str:
    code = "a workbook" if logic.workbook else f"the code {quoted(logic.label)}"
    return f"{code} with a stated rule" if logic.states_rule else "SQL" if logic.sql else code
