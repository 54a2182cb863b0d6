"""Decides how far to nudge, and whether each cell moved as its rows say that it should."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tieout_engine.backends import values
from tieout_engine.backends.base import LimitReached, QueryFailed
from tieout_engine.checks.nudge.claims import Claim, NudgeInput
from tieout_engine.checks.nudge.rerun import Moves, Predictions, Rerun
from tieout_engine.checks.nudge.rewrites import SCALE, WIDE, Strategy, rewrite
from tieout_engine.workspace import Workspace

ALIKE = "Where the SQL treats equal amounts as one, it does not matter which of those rows is credited."
COARSE = "The amounts are so large, and in floating point, that the nudge check could miss a few wrong rows."
# Each is a whole test, so one is enough.
_STRATEGIES = (
    Strategy(),
    Strategy(wide="DOUBLE"),  # where decimals overflow
    Strategy(steadies=False),  # where a sum is off zero only by floating point
    Strategy(widens_whole_numbers=False),  # where an amount is cast to a number of days, or the like
)
_EXACT_SIZE = SCALE - 6


@dataclass
class NudgeResult:
    # The cells that moved as claimed, each with what that leaves assumed.
    confirmed: dict[Claim, list[str]] = field(default_factory=dict)
    # Those for which the SQL could be run at all.
    tried: set[Claim] = field(default_factory=set)
    # Those whose value is more than their rows, their constants and rounding.
    unaccounted: set[Claim] = field(default_factory=set)


def nudge(subject: NudgeInput, claims: Sequence[Claim], space: Workspace) -> NudgeResult:
    """Tests the claims, in a session that can read the snapshots. Sums that share their amounts share one rerun."""
    batches: dict[object, list[Claim]] = defaultdict(list)
    for claim in claims:
        batches[claim.amounts if claim.is_sum else claim].append(claim)
    outcome = NudgeResult()
    for batch in batches.values():
        for strategy in _STRATEGIES:
            if waiting := [each for each in batch if each not in outcome.confirmed]:
                try:
                    _Attempt(subject, waiting, strategy, space).run(outcome)
                    outcome.tried.update(waiting)
                except LimitReached:
                    raise
                except QueryFailed:
                    continue
    return outcome


class _Attempt:
    def __init__(self, subject: NudgeInput, claims: list[Claim], strategy: Strategy, space: Workspace) -> None:
        wide = strategy.wide
        first, self.claims, self.is_fallback = claims[0], claims, wide != WIDE
        names = (subject.inputs[number].names[column] for number, column in first.amounts)
        holds_ratios = first.is_sum or first.has_rate_from_amounts
        rewritten = rewrite(subject.script.sql, names, strategy, holds_ratios=holds_ratios)
        kinds = [subject.inputs[number].types[column] for number, column in first.amounts]
        kinds += [subject.output.types[column] for column in subject.output_weights]
        is_inexact = any(each.is_inexact or not each.is_sum for each in claims) or any(map(values.is_float, kinds))
        self.is_inexact = is_inexact or wide != WIDE
        # Wider amounts also undo the rounding that a type does, which the SQL does not show.
        self.needs_baseline = rewritten.is_unrounded or self.is_inexact or any(each.rounding for each in claims)

        # The nudge has to stand well clear of what floating point loses, and still be too small to decide anything.
        size, loss = _EXACT_SIZE, max(map(self._loss, claims))
        if loss and first.is_sum:  # a line in millions moves by a millionth of the nudge
            predicted = Rerun(subject, claims, rewritten, wide, size, 0, space).predicted()
            loss = max(self._loss(each) / (min(1, predicted[each.cell].usual_weight) or 1) for each in claims)
        if loss:
            largest = 1e-4 if rewritten.compares_amounts else max(1e-4, 30 * loss)
            size = min(size, math.floor(-math.log10(min(1e4 * loss, largest))))
        drift = 8 * 10.0**-size * math.sqrt(max(each.rows for each in claims) + 1)
        decimals = max(2, min(4, math.floor(-math.log10(drift))))
        self.rerun = Rerun(subject, claims, rewritten, wide, size, decimals, space)

    def run(self, outcome: NudgeResult) -> None:
        if self.needs_baseline:
            self.baseline = self.rerun.moves(0)
        else:
            count = self.rerun.space.count(f"FROM {self.rerun.subject.output.relation}")
            self.baseline = Moves({each.cell: 0.0 for each in self.claims}, count)
        claims = [each for each in self.claims if each.cell in self.baseline.distances]
        unaccounted = {each for each in claims if each.is_sum and not self._is_accounted_for(each)}
        outcome.unaccounted |= unaccounted
        up, self.predicted = self.rerun.moves(1), self.rerun.predicted()
        failed = self._confirm([each for each in claims if each not in unaccounted], up, self.predicted, outcome, [])
        # A row that stands for its equals is a wrong answer once a count multiplies it.
        if failed := [each for each in failed if not each.is_multiplied_by_count]:
            down = self.rerun.moves(-1)
            if kinked := [each for each in failed if each.credits_one or self._is_nonlinear(each, up, down)]:
                alike = self.rerun.moves(1, by_value=True)
                self._confirm(kinked, alike, self.rerun.predicted(by_value=True), outcome, [ALIKE])

    def _confirm(
        self, claims: list[Claim], moves: Moves, predicted: Predictions, outcome: NudgeResult, assumed: list[str]
    ) -> list[Claim]:
        """Records the claims that moved as predicted, and returns the others."""
        failed = []
        for claim in claims:
            prediction, tolerance = predicted[claim.cell], self._tolerance(claim)
            one_row = 10.0**-self.rerun.size * prediction.usual_weight
            is_coarse = claim.is_sum and 0 < one_row < 10 * tolerance
            if abs(self._moved(claim, moves) - prediction.distance) <= tolerance and not (
                is_coarse and self.is_fallback
            ):
                outcome.confirmed[claim] = assumed + [COARSE] * is_coarse
            else:
                failed.append(claim)
        return failed

    def _is_nonlinear(self, claim: Claim, up: Moves, down: Moves) -> bool:
        """Returns whether the SQL's result is not linear in the nudge. If it is linear, the claim is simply wrong."""
        is_straight = abs(self._moved(claim, up) + self._moved(claim, down)) <= 2 * self._tolerance(claim)
        return not (is_straight and up.row_count == down.row_count == self.baseline.row_count)

    def _is_accounted_for(self, claim: Claim) -> bool:
        """Returns whether a cell, with its rounding taken off, equals its rows plus its constants."""
        return abs(float(claim.rounding) + self.baseline.distances[claim.cell]) < claim.allowance + self._loss(claim)

    def _moved(self, claim: Claim, moves: Moves) -> float:
        return moves.distances.get(claim.cell, math.nan) - self.baseline.distances[claim.cell]

    def _tolerance(self, claim: Claim) -> float:
        _, squares, rows = self.predicted[claim.cell]
        of_nudge = 10.0**-self.rerun.size * (1e-4 if self.is_inexact else 1e-6) * math.sqrt(squares)
        of_last_digit = 4 * 10.0**-SCALE * math.sqrt(squares + rows + 1) if claim.is_sum else 10.0**-SCALE
        return of_nudge + of_last_digit + 1e-15 * abs(self.baseline.distances[claim.cell]) + self._loss(claim)

    def _loss(self, claim: Claim) -> float:
        """Returns how much two runs can differ by through floating point alone."""
        return 2.3e-16 * claim.gross * (4 + math.sqrt(claim.rows) / 2) if self.is_inexact else 0
