"""Chooses which of a trace's steps get a box in the picture, and gathers the others into folds."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from lineage_app.core.batches import grouped
from reviews.filings.steps import HopStep, SourceStep, Steps
from tieout_engine.text import counted
from tieout_engine.verdicts import Status, weakest

# This many steps can be read at once. Of a longer trace, the picture shows a few of each kind that matters.
MAX_STEPS, MAX_OF_A_KIND, NEAR_THE_LINE = 18, 6, 3
OPENED_AT_ONCE = 9

AnyStep = HopStep | SourceStep


@dataclass
class Fold:
    """Steps that share one box, each before those that it reads."""

    key: str
    steps: list[AnyStep]
    # How many of them are daily builds.
    days: int = 0

    @property
    def input_keys(self) -> list[str]:
        return [key for step in self.steps for key in step.input_keys]

    @property
    def title(self) -> str:
        if self.days:
            return counted(self.days, "daily build")
        hops = sum(isinstance(step, HopStep) for step in self.steps)
        counts = {"hop": hops, "source": len(self.steps) - hops}
        return ", ".join(counted(count, noun) for noun, count in counts.items() if count)

    @property
    def note(self) -> str:
        if with_rows := len(_with_rows(self.steps)):
            return f"{counted(with_rows, 'source')} with rows in the line"
        return "The money passes through" if self.carries_amount else "No amount was followed here"

    @property
    def carries_amount(self) -> bool:
        return any(step.carries_amount for step in self.steps)

    @property
    def unproven(self) -> int:
        return len(_unproven(self.steps))

    @property
    def badge(self) -> str:
        if all(step.badge == "declared" for step in self.steps):
            return "declared"
        return weakest(step.status for step in self.steps)

    @property
    def next_to_open(self) -> list[AnyStep]:
        """Returns what a click reveals: the steps that matter most, and then the rest, a branch at a time."""
        carrying = [step for step in self.steps if step.carries_amount]
        ranked = {step.key: step for step in (*_unproven(self.steps), *_with_rows(self.steps), *carrying, *self.steps)}
        return list(ranked.values())[:OPENED_AT_ONCE]


def important_steps(steps: Steps) -> set[str]:
    """Returns the keys of what carries the line's money or is not proven, and of whatever leads to those."""
    keys: set[str] = set()
    for key, step in steps.by_key.items():
        if step.carries_amount or step.status != Status.PROVEN or keys.intersection(step.input_keys):
            keys.add(key)
    if not any(source.carries_amount for source in steps.sources):
        keys = set(steps.by_key)
    keys -= {key for key in _earlier_days(steps) if steps.by_key[key].status == Status.PROVEN}
    if len(keys) <= MAX_STEPS:
        return keys
    long = [step for step in _nearest_first(steps) if step.key in keys]
    # Of many branches that meet, as a form's schedules do, only one may carry this line's money.
    near = [step for step in long if step.carries_amount] or long
    near = near if len(near) <= MAX_OF_A_KIND else near[:NEAR_THE_LINE]
    chosen = [*near, *_unproven(long)[:MAX_OF_A_KIND], *_with_rows(long)[:MAX_OF_A_KIND]]
    return {step.key for step in chosen}


def fold(steps: Steps, shown: Collection[str]) -> list[AnyStep | Fold]:
    """Returns the steps that are shown and the folds of the rest, each before all that it reads.

    A step that is not shown joins the fold under the furthest of the shown steps that it leads to. That fold then comes
    after all of its readers, so the picture has no cycle.
    """
    in_order = list(reversed(steps.by_key.values()))
    owners: dict[str, int] = defaultdict(int)
    for position, step in enumerate(in_order):
        if position == 0 or step.key in shown:
            owners[step.key] = position
        for key in step.input_keys:
            owners[key] = max(owners[key], owners[step.key])
    nodes: list[AnyStep | Fold] = []
    builds = {key for pair in steps.daily_builds.items() for key in pair if steps.by_key[key].table.run}
    # An owner comes before all that it owns.
    for owner, *under in grouped(in_order, lambda step: owners[step.key]).values():
        days = sum(step.key in builds for step in under)
        nodes += [owner, Fold(f"under-{owner.key}", under, days)] if len(under) > 1 else [owner, *under]
    return nodes


def _earlier_days(steps: Steps) -> set[str]:
    """Returns what is on the trace only through the days before a table's last build, which shows what they all did."""
    states, latest = steps.daily_builds, set(list(steps.by_key)[-1:])
    for key, step in reversed(steps.by_key.items()):
        if key in latest:
            latest.update(each for each in step.input_keys if not (each == states.get(key) and each in states))
    return steps.by_key.keys() - latest


def _nearest_first(steps: Steps) -> list[AnyStep]:
    depths: dict[str, int] = defaultdict(int)
    for step in (in_order := list(reversed(steps.by_key.values()))):
        for key in step.input_keys:
            depths[key] = max(depths[key], depths[step.key] + 1)
    return sorted(in_order, key=lambda step: depths[step.key])


def _unproven(steps: Iterable[AnyStep]) -> list[AnyStep]:
    """Returns the steps that are not proven, weakest first."""
    unproven = (step for step in steps if step.status != Status.PROVEN)
    return sorted(unproven, key=lambda step: (list(Status).index(step.status), not step.carries_amount))


def _with_rows(steps: Iterable[AnyStep]) -> list[SourceStep]:
    """Returns the sources that have rows in the line, largest first."""
    sources = (step for step in steps if isinstance(step, SourceStep) and step.rows)
    return sorted(sources, key=lambda source: (source.amount.copy_abs(), source.rows), reverse=True)
