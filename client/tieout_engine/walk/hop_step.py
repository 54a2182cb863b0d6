"""Takes the walk across one hop: tests it, follows the weights to its inputs, and judges it for each cell."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain

from msgspec import msgpack, structs

from tieout_engine import money
from tieout_engine.checks.determinism import A_TIE
from tieout_engine.checks.keys import repeated_empty_keys
from tieout_engine.hops.links import LinkHop
from tieout_engine.hops.sql import SqlHop
from tieout_engine.hops.testers import Tester, is_reusable, run_checks
from tieout_engine.hops.workbooks import WorkbookHop
from tieout_engine.sql.blocks import ROWS
from tieout_engine.text import quoted
from tieout_engine.trace.answers import ReachedTable
from tieout_engine.trace.weights import SIDE, BackwardPass, Demand, Total, Totals, Trait, add_to, summed
from tieout_engine.verdicts import Check, Constant, HopProof, Status, Unproven, Verdict
from tieout_engine.walk.claims import Claims, Entering
from tieout_engine.walk.state import MAX_DRIFT, Cohort, Line, Walk, with_job_name, without_cells
from tieout_engine.walk.streams import batches_in_use
from tieout_engine.workspace import on_failure

_NOT_FOLLOWED = "The amounts could not be followed back exactly."
_FAILED_GOING_BACK = "The rows found going back failed a self-check, so they are not listed."
_NOT_CONFIRMED = (
    "With its amounts moved a little, the SQL does not move {column} as the rows that Tieout found say that it should. "
    "That happens where an amount is a key, or one of several equal ones is chosen: use the rows' own key for that."
)
_NOT_RUN = (
    "The SQL does not run once its amounts are widened and moved a little, so the rows of {column} cannot be "
    "confirmed. Work out in another hop whatever uses an amount as something else, such as a number of days."
)
_UNACCOUNTED = "With its rounding taken off, the SQL gives more or less in {column} than its rows and constants hold."


def cross_hop(walk: Walk, key: str, tested: HopProof | None) -> HopProof | None:
    """Takes every line across one hop. Returns the hop's own proof, if it was tested anew."""
    hop, fresh = walk.take_hop(key), None
    if isinstance(hop, LinkHop):
        hop.in_use = batches_in_use(walk, key)
        walk.taken_from_links |= {key: walk.waiting[key]} if hop.hop.link and hop.hop.link.order else {}
        hop.is_shared, hop.has_expired_readers = key in walk.streams.shared, key in walk.streams.before_expiry
    if isinstance(hop, Unproven):
        tested = HopProof(hop.verdict)
    elif not (tested and is_reusable(tested, hop)):
        tested = fresh = run_checks(hop, walk.space)
    _Crossing(walk, key).run(hop, tested, is_resumed=fresh is None)
    if isinstance(hop, LinkHop):
        walk.batches_due[key] = hop.batches_due
        walk.shared |= {key: hop} if hop.written else {}
    return fresh


def record_crossing(walk: Walk, key: str, found: HopProof, backward: BackwardPass, nudged: set[int]) -> None:
    """Judges a hop for each line, where it has passed every check and its weights have been passed on."""
    crossing = _Crossing(walk, key)
    crossing.backward, crossing.nudged = backward, nudged
    crossing.record(found, is_followed=True)
    del walk.worth[key]


class _Crossing:
    """Judges a hop once for each cohort, and then again for each line whose amount comes through it."""

    def __init__(self, walk: Walk, key: str) -> None:
        self.walk, self.key, self.space, self.cohorts = walk, key, walk.space, walk.cohorts_through(key)
        hop = walk.tables[key].hop
        assert hop
        self.inputs, self.demand = [read.table for read in hop.reads], walk.take(key)
        self.carried = walk.carried(key)
        self.lines = [walk.lines[number] for number in sorted(self.carried)]
        # Why the hop does not hold: for those lines, by cell, and for the rest, by cohort.
        self.refused: dict[int, Verdict] = {}
        self.refused_cohorts: dict[Cohort, Verdict] = {}
        self.backward = BackwardPass()
        self.entering: Entering = {}
        self.nudged: set[int] = set()
        self.workbook: WorkbookHop | None = None
        # Why the hop cannot vouch for a column that a cohort depends on, though its amounts can be followed.
        self.unfollowed: dict[Cohort, Verdict] = {}
        # By line: the pieces of SQL that are constants in it.
        self.pieces: dict[int, list[str]] = defaultdict(list)

    def run(self, hop: Tester | Unproven, found: HopProof, *, is_resumed: bool) -> None:
        is_followed, self.workbook = False, hop if isinstance(hop, WorkbookHop) else None
        if isinstance(hop, Unproven) or found.verdict.status != Status.PROVEN:
            self._refuse_the_rest(found.verdict)
        else:
            try:
                if is_resumed:
                    with on_failure(_NOT_FOLLOWED):
                        hop.resume(found, self.space)
                self._note_doubts(found)
                self._note_columns_used(hop)
                self._follow_back(hop)
                is_followed = True
                self._check_key(hop)
            except Unproven as unproven:
                self._refuse_the_rest(unproven.verdict)
            found = self.walk.found[self.key] = hop.found
        self.record(structs.replace(found, columns=None), is_followed)
        self._pass_on()

    def _refuse_the_rest(self, verdict: Verdict) -> None:
        self.refused = dict.fromkeys(self.carried, verdict) | self.refused
        self.refused_cohorts = dict.fromkeys(self.cohorts, verdict) | self.refused_cohorts

    def _check_key(self, hop: Tester) -> None:
        table = self.walk.tables[self.key]
        reads_itself = any(self.walk.tables[each].is_same_dataset(table) for each in self.inputs)
        if isinstance(hop, SqlHop) and reads_itself:
            with on_failure(f"The key of {quoted(table.name)} could not be tested."):
                count, example = repeated_empty_keys(table, hop.output, self.space)
            hop.found = structs.replace(hop.found, repeated_keys=count, repeated_in_rows=example)

    def _note_doubts(self, found: HopProof) -> None:
        if found.doubts or found.doubts_of_rows:
            of_lines = {line.number: self._doubt(found, line.cohort, self.carried[line.number]) for line in self.lines}
            self.refused = {cell: doubt for cell, doubt in of_lines.items() if doubt}
            self.refused_cohorts = {each: doubt for each in self.cohorts if (doubt := self._doubt(found, each, set()))}

    def _doubt(self, found: HopProof, cohort: Cohort, carried: set[int]) -> Verdict | None:
        """Returns why a line cannot rest on a column that it uses. The hop's other columns are not its concern."""
        names = self.walk.content(self.key).names
        for n in sorted(cohort.used[self.key] | carried):
            name = "" if n == ROWS else names[n]
            about = "counts the rows" if n == ROWS else f"depends on {quoted(name)}"
            if doubt := found.doubts.get(name) or (n in carried and found.doubts_of_rows.get(name)):
                # A workbook's fault names its cell, and the many lines that share it have to share their reason.
                return doubt if self.workbook else structs.replace(doubt, reason=f"The line {about}. {doubt.reason}")
        return None

    def _note_columns_used(self, hop: Tester) -> None:
        behind: dict[frozenset[int], dict[int, set[int]]] = {}
        for cohort in self.cohorts:
            try:
                if (used := frozenset(cohort.used[self.key])) not in behind:
                    behind[used] = hop.columns_behind(set(used))
                for index, columns in behind[used].items():
                    cohort.used[self.inputs[index]] |= columns
            except Unproven as unproven:  # the amounts can still be followed
                self.unfollowed[cohort] = unproven.verdict

    def _follow_back(self, hop: Tester) -> None:
        walk, lines = self.walk, [line for line in self.lines if line.number not in self.refused]
        cohorts = [
            cohort
            for cohort in self.cohorts
            if cohort not in self.refused_cohorts and any(line.number not in self.refused for line in cohort.lines)
        ]
        if not cohorts:
            return
        wanted = {column for line in lines for column in self.carried[line.number]}
        demand = {n: without_cells(weights, self.refused) for n, weights in self.demand.items() if n in wanted}
        used = {column for cohort in cohorts for column in cohort.used[self.key]}
        with_traits = (line for cohort in cohorts for line in cohort.lines if line.traits)
        credits_one = any(Trait.CREDITS_ONE in line.traits and line.number not in self.refused for line in with_traits)
        with on_failure(_NOT_FOLLOWED):
            self.backward = backward = hop.follow_back(demand, self.space, None if credits_one else used)
            for index, each in backward.inputs.items():
                # From the recorded snapshot itself, apart from anything that the tracer worked out.
                content = walk.content(self.inputs[index])
                for n, weights in each.items():
                    amounts = weights.times(content.relation, n, content.types)
                    self.entering[index, n] = amounts.totals(self.space)
                    backward.is_inexact |= amounts.is_inexact  # as decimals too long to multiply exactly are
        backward.is_inexact |= any(weights.is_inexact for weights in demand.values())
        self._check_sum()
        self.refused |= {cell: Verdict(Status.RECORDED, reason) for cell, reason in backward.stopped.items()}
        self.refused |= backward.refused
        for cell in set().union(*backward.failed.values()):
            self.refused.setdefault(cell, Verdict(Status.RECORDED, _FAILED_GOING_BACK))
        self.nudged |= backward.nudged
        if isinstance(hop, SqlHop):
            self._check_nudge(hop, demand, [line for line in lines if line.number not in self.refused])

    def _check_sum(self) -> None:
        backward, leaving = self.backward, summed(self.walk.worth[self.key].values())
        not_from_rows = [backward.rounding, *backward.constants.values(), backward.opaque, backward.sides]
        explained = summed([*self.entering.values(), *not_from_rows])
        for cell, involved in summed([leaving, explained]).items():
            if cell % SIDE in self.refused:
                continue
            slack = slack_for(involved, backward)
            if cell < SIDE:
                self.walk.lines[cell].slack += slack
            if abs(money.difference(leaving.get(cell, Total()).amount, explained.get(cell, Total()).amount)) > slack:
                backward.fail(Check.SUM, [cell])

    def _check_nudge(self, hop: SqlHop, demand: Demand, lines: list[Line]) -> None:
        maker = Claims(self.walk, self.key, self.backward, self.entering)
        with on_failure("The SQL could not be run with its amounts moved."):
            claims = [claim for line in lines for claim in maker.of(line, self.carried[line.number])]
            if not claims:
                return
            outcome = hop.nudge(demand, self.backward, claims, self.space)
        for claim in claims:
            self.nudged.add(cell := claim.cell % SIDE)
            for assumption in outcome.confirmed.get(claim, ()):
                self.backward.assume([cell], assumption)
            if claim not in outcome.confirmed:
                self.backward.fail(Check.NUDGE, [cell])
                names = ", ".join(quoted(hop.output.names[n]) for n in sorted(self.carried[cell] - {ROWS}))
                reason = _UNACCOUNTED if claim in outcome.unaccounted else _NOT_CONFIRMED
                reason = reason if claim in outcome.tried else _NOT_RUN
                self.refused.setdefault(cell, Verdict(Status.RECORDED, reason.format(column=names)))

    def record(self, found: HopProof, is_followed: bool) -> None:
        """Puts the hop in the proof of every line through it. Lines for which it is the same share one object."""
        key, backward, distinct = self.key, self.backward, dict[bytes, HopProof]()

        def shared(proof: HopProof) -> HopProof:
            return distinct.setdefault(msgpack.encode(proof), proof)

        for piece in dict.fromkeys([*backward.constants, *backward.in_rates]):
            cells = chain(backward.constants[piece], backward.in_rates[piece], backward.weightless[piece])
            for number in {cell % SIDE for cell in cells}:
                self.pieces[number].append(piece)
        for cohort in self.cohorts:
            proof = shared(self._judged(found, cohort, self.refused_cohorts.get(cohort), is_followed))
            for line in cohort.lines:
                line.proof.hops[key] = proof
        for number in self.carried.keys() | backward.lines:
            line = self.walk.lines[number]
            if number not in self.carried and line.cohort in self.refused_cohorts:
                self.refused.setdefault(number, self.refused_cohorts[line.cohort])
            line.proof.hops[key] = shared(self._judged_for(line, found, is_followed))

    def _judged(self, found: HopProof, cohort: Cohort, refusal: Verdict | None, is_followed: bool) -> HopProof:
        """Returns the hop's proof for a line of the cohort, apart from anything that its amount meets."""
        found = self.workbook.as_used(found, cohort.used[self.key]) if self.workbook else found
        assumptions = list(dict.fromkeys(found.assumptions))
        proof = structs.replace(found, checks=dict(found.checks), assumptions=assumptions)
        if verdict := refusal or (self.unfollowed.get(cohort) if is_followed else None):
            proof.verdict = with_job_name(self.walk.tables[self.key], verdict)
            if A_TIE in verdict.reason:
                proof.checks[Check.TIES] = False
        return proof

    def _judged_for(self, line: Line, found: HopProof, is_followed: bool) -> HopProof:
        cell, backward = line.number, self.backward
        proof = self._judged(found, line.cohort, self.refused.get(cell), is_followed)
        proof.carries_amount = cell in self.carried
        proof.assumptions = list(dict.fromkeys(proof.assumptions + backward.assumptions[cell]))
        failed = {check for check, cells in backward.failed.items() if cell in cells}
        if proof.carries_amount and is_followed and (failed or cell not in self.refused):
            checks = (Check.MEMBERS, Check.SUM, *([Check.NUDGE] if cell in self.nudged else []))
            proof.checks |= {check: check not in failed for check in checks}
        if cell in self.refused:
            line.stopped_at.update([self.key] if proof.carries_amount else [])
            return proof
        proof.rounding, proof.constants = backward.rounding.get(cell, Total()).amount, list(self._constants(cell))
        line.proof.constants = money.total(
            [line.proof.constants, *(each.amount or money.ZERO for each in proof.constants)]
        )
        line.traits |= backward.traits[cell]
        line.zero = (self.key, backward.zeros[cell]) if cell in backward.zeros else line.zero
        return proof

    def _constants(self, cell: int) -> Iterator[Constant]:
        """Yields the constants that reach a cell. One that cancels out in a sum counts too, with the amount 0."""
        backward = self.backward
        is_sum = cell not in self.walk.not_sums and cell not in backward.not_sums
        for piece in self.pieces.get(cell, ()):
            advice, own = backward.advice.get(piece, ""), backward.constants[piece].get(cell)
            within = [backward.constants[piece], backward.in_rates[piece], backward.weightless[piece]]
            if own:
                yield Constant(piece, own.amount, own.rows, advice)
            else:
                rows = [each[n].rows for each in within for n in range(cell, 3 * SIDE, SIDE) if n in each]
                is_nil = is_sum and cell not in backward.in_rates[piece]
                yield Constant(piece, money.ZERO if is_nil else None, max(rows), advice)

    def _pass_on(self) -> None:
        walk, backward = self.walk, self.backward

        def kept(totals: Totals) -> Totals:
            return {cell: total for cell, total in totals.items() if cell % SIDE not in self.refused}

        if any(self.key in line.stopped_at for line in self.lines):
            walk.reached[self.key] = ReachedTable(
                [self.key], walk.tables[self.key], walk.content(self.key), self.demand
            )
        else:
            walk.worth.pop(self.key, None)
        for cell, why in backward.not_sums.items():
            if cell % SIDE not in self.refused:
                walk.not_sums.setdefault(cell, why)
        add_to(walk.sides, kept(backward.sides))
        for (index, column), totals in self.entering.items():
            if totals := kept(totals):
                weights = without_cells(backward.inputs[index][column], self.refused)
                walk.add(self.inputs[index], column, weights, totals, self.key)


def slack_for(involved: Total, backward: BackwardPass) -> Decimal:
    """Returns what floating point can lose on amounts of this size, in this many rows."""
    if not backward.is_inexact:
        return money.ZERO
    share = Decimal("1e-7" if backward.is_single_precision else "1e-11")
    return min(MAX_DRIFT, involved.gross * share + (involved.rows + 10) * Decimal("1e-9"))
