"""Compares an amendment with the filing that it amends."""

from decimal import Decimal
from typing import NamedTuple

from django.db.models import QuerySet
from django.http import Http404

from lineage_app.accounts.models import User
from reviews.examination.prior_logic import is_repointed, logic_changes
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import find_filing
from tieout_engine import money
from tieout_engine.verdicts import Status


class Compared(NamedTuple):
    """A line before and after. Either side is None where the line was left blank, or was not in the report."""

    old: FiledLine | None
    new: FiledLine | None
    # What differs between two traces, by their documents. All the rows of a comparison share it.
    known: dict[tuple[str | None, str | None], list[str]]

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
    return [Compared(old.get(code), new.get(code), known) for code in new | old]


def _with_brief_proofs(lines: QuerySet[FiledLine]) -> dict[str, FiledLine]:
    """Returns the lines by code, with only as much of their proofs as is compared."""
    fields = "filing", "code", "pinned_definition", "filed", "text"
    brief = lines.select_related("proof").only(*fields, "proof__status", "proof__adjustments", "proof__trace_document")
    return {line.code: line for line in brief}
