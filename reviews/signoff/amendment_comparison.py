"""Compares an amendment with the filing that it amends, and splits each difference into its causes."""

from decimal import Decimal
from typing import NamedTuple

from django.db.models import QuerySet
from django.http import Http404

from lineage_app.accounts.models import User
from reviews.examination.outcomes import Cause, Question, Split, Topic
from reviews.examination.prior_logic import is_repointed, logic_changes
from reviews.examination.studies import InProgress, outcome_of
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import find_filing, require_unexpired
from tieout_engine import money
from tieout_engine.errors import Refused
from tieout_engine.verdicts import Status

UNDERWAY = "It is being worked out."


class Causes(NamedTuple):
    """The parts that add up to a line's difference."""

    data: Decimal
    mapping_tables: Decimal
    logic: Decimal
    # What is due to those three, where they cannot be told apart.
    unsplit: Decimal
    adjustments: Decimal
    rounding: Decimal
    unexplained: Decimal


class Compared(NamedTuple):
    """A line before and after. Either side is None where the line was left blank, or was not in the report."""

    old: FiledLine | None
    new: FiledLine | None
    # What differs between two traces, by their documents. All the rows of a comparison share it.
    known: dict[tuple[str | None, str | None], list[str]]
    causes: Causes | None = None
    # Why it has no causes, or some that are `unsplit`.
    not_split: str = ""

    @property
    def line(self) -> FiledLine:
        line = self.new or self.old
        assert line
        return line

    @property
    def is_in_two_currencies(self) -> bool:
        return bool(
            self.old and self.new and self.new.is_amount and self.old.filing.currency != self.new.filing.currency
        )

    @property
    def difference(self) -> Decimal | None:
        if self.is_in_two_currencies:
            return None
        return money.difference(
            self.new.filed_or_zero if self.new else money.ZERO, self.old.filed_or_zero if self.old else money.ZERO
        )

    @property
    def has_moved(self) -> bool:
        return (self.old and self.old.value) != (self.new and self.new.value)

    @property
    def is_pending(self) -> bool:
        return self.new is not None and self.new.proof.status == Status.PENDING

    @property
    def what_changed(self) -> list[str]:
        old, new = self.old, self.new
        if old is None or new is None:
            return ["It is now blank" if old else "It was blank"]
        if self.is_pending:
            return ["Not known until it is traced"]
        changes = ["It points at another cell"] if is_repointed(old, new) else []
        changes += ["Its currency"] if self.is_in_two_currencies else []
        if (traces := (old.proof.trace_document_id, new.proof.trace_document_id)) not in self.known:
            self.known[traces] = _changes_in_trace(old, new)
        changes += self.known[traces]
        if old.proof.adjusted_by != new.proof.adjusted_by:
            changes.append("Its adjustments")
        return changes or (["The filed value alone"] if old.value != new.value else [])


def _changes_in_trace(old: FiledLine, new: FiledLine) -> list[str]:
    changes = []
    if jobs := [hop.job for each in logic_changes(old, new) if (hop := each.after or each.before)]:
        changes.append(f"The logic of {', '.join(jobs)}")
    before = {(table.dataset_key, table.snapshot) for table in old.proof.trace.tables.values()}
    sources = (table for table in new.proof.trace.tables.values() if not table.hop)
    if names := sorted({table.name for table in sources if (table.dataset_key, table.snapshot) not in before}):
        changes.append(f"The data in {', '.join(names)}")
    return changes


def compare_with_amended(reader: User, filing: Filing, *, only_moved: bool = False) -> list[Compared]:
    if filing.amends_id is None:
        raise Http404("This filing is not an amendment.")
    amended = find_filing(reader, filing.amends_id)
    sides = [each.lines.with_values() for each in (amended, filing)]
    if only_moved and amended.currency == filing.currency:
        before, after = (set(lines.values_list("code", "filed", "text")) for lines in sides)
        sides = [lines.filter(code__among={code for code, *_ in before ^ after}) for lines in sides]
    old, new = map(_with_brief_proofs, sides)
    known: dict[tuple[str | None, str | None], list[str]] = {}
    # A blank line has a proof too, which says why it gained or lost its value.
    was, now = (
        side | _with_brief_proofs(each.lines.filter(code__among=other.keys() - side.keys()))
        for each, side, other in ((amended, old, new), (filing, new, old))
    )
    pairs = {code: (was[code], line) for code, line in now.items() if code in was and _are_comparable(was[code], line)}
    splits = _splits(amended, filing, pairs)
    return [
        Compared(old.get(code), new.get(code), known, *(_causes(*pairs[code], splits[code]) if code in pairs else ()))
        for code in new | old
    ]


def _are_comparable(old: FiledLine, new: FiledLine) -> bool:
    """Returns whether both are numbers from a pipeline, in one currency."""
    is_one_unit = not new.is_amount or old.filing.currency == new.filing.currency
    return is_one_unit and all(each.definition.dataset and not each.text for each in (old, new))


def _splits(amended: Filing, filing: Filing, pairs: dict[str, tuple[FiledLine, FiledLine]]) -> dict[str, Split]:
    """Returns the change in each line's computed value, by cause. A worker splits those whose evidence differs."""
    if filing.progress.pending:
        return dict.fromkeys(pairs, Split(not_split=UNDERWAY))
    asked = {
        code: (old, new)
        for code, (old, new) in pairs.items()
        if old.proof.trace_document_id != new.proof.trace_document_id
        or is_repointed(old, new)
        or old.proof.computed is None
        or old.proof.computed != new.proof.computed
    }
    lines = [line for pair in asked.values() for line in pair]
    question = Question(Topic.SPLITS, [(line.pk, line.proof.rows_version) for line in lines])
    try:
        for each in (amended, filing):
            require_unexpired(each.pk)
        found = outcome_of(question, [line.proof.trace_document_id for line in lines]).splits if asked else {}
    except InProgress:
        found = dict.fromkeys(asked, Split(not_split=UNDERWAY))
    except Refused as refusal:
        found = dict.fromkeys(asked, Split(not_split=refusal.message))
    return dict.fromkeys(pairs, Split({Cause.DATA: money.ZERO})) | found


def _causes(old: FiledLine, new: FiledLine, split: Split) -> tuple[Causes | None, str]:
    if not split.amounts:
        return None, split.not_split
    computed = (
        split.amounts.get(each, money.ZERO) for each in (Cause.DATA, Cause.REFERENCE, Cause.LOGIC, Cause.UNSPLIT)
    )
    rest = map(money.difference, _after_computed(new), _after_computed(old))
    return Causes(*computed, *rest), split.not_split


def _after_computed(line: FiledLine) -> tuple[Decimal, Decimal, Decimal]:
    """Returns the adjustments, the rounding and what is unexplained, as in the line's bridge, without reading that."""
    adjusted = money.total([line.proof.computed or money.ZERO, line.proof.adjusted_by])
    rounded = money.to_nearest(adjusted, line.scale.step)
    return line.proof.adjusted_by, money.difference(rounded, adjusted), money.difference(line.filed_or_zero, rounded)


def _with_brief_proofs(lines: QuerySet[FiledLine]) -> dict[str, FiledLine]:
    """Returns the lines by code, with only as much of their proofs as is compared."""
    fields = "filing", "code", "pinned_definition", "filed", "text"
    of_proof = "status", "computed", "adjustments", "trace_document", "rows_digest", "evidence_digest", "tested_at"
    brief = lines.select_related("proof").only(*fields, *(f"proof__{name}" for name in of_proof))
    return {line.code: line for line in brief}
