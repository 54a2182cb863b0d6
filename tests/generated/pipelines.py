"""Builds a pipeline from a seed: its source rows, each hop's SQL, and the rows that the oracle expects of each hop."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from itertools import chain, groupby, permutations, product
from math import factorial, prod
from random import Random

from tests.generated import dishonest, honest
from tests.generated.oracle import Amount, Rate, Row, SourceRow
from tests.generated.steps import Given, Step

MAX_HOPS, MAX_ROWS, MAX_ORDERS = 4, 9, 48

# Every table's rows, by its name.
Outcome = dict[str, list[Row]]


class PipelineKind(StrEnum):
    HONEST = "honest"
    TYPED = "typed"
    TIED = "tied"
    DOCTORED = "doctored"


@dataclass
class Job:
    name: str
    sql: str
    reads: list[str]
    # What really wrote a doctored output.
    doctored_sql: str = ""


@dataclass
class Pipeline:
    seed: int
    kind: PipelineKind
    amount_type: str
    sources: dict[str, list[Row]]
    rates: list[Rate]
    # One for each way in which a tie can fall, so usually one.
    outcomes: list[Outcome]
    jobs: list[Job] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    # The name of the dishonest step.
    trick: str = ""


class DeadEnd(Exception):
    """The steps that were drawn do not make a useful pipeline."""


def generate(seed: int) -> Pipeline:
    chance = Random(seed)
    [kind] = chance.choices(list(PipelineKind), weights=[55, 25, 12, 8])
    while True:
        try:
            return _Builder(seed, kind, chance).build()
        except DeadEnd:
            continue


def literal(value: Fraction | str | int | None) -> str:
    if isinstance(value, Fraction):
        return f"{Decimal(value.numerator) / value.denominator:f}"
    return "NULL" if value is None else repr(value)


class _Builder:
    def __init__(self, seed: int, kind: PipelineKind, chance: Random) -> None:
        self.chance = chance
        amount_type = chance.choice(["DECIMAL(18,2)", "DECIMAL(18,2)", "DECIMAL(28,4)", "DOUBLE"])
        # Floating point holds quarters exactly, and cents only nearly.
        self.is_in_quarters = chance.random() < (0.7 if amount_type == "DOUBLE" else 0.3)
        self.is_exact = self.is_in_quarters or amount_type != "DOUBLE"
        unit = 4 if self.is_in_quarters else 100
        self.sizes = [Fraction(100), *(Fraction(chance.randint(1, top * unit), unit) for top in (20, 900, 50_000))]
        sources = {name: self._source(name) for name in ("t", "u")}
        rates = [
            Rate(n, k, chance.choice([*map(Fraction, ("0.5", "1.25", "1", "2", "2", "-1", "0")), None]))
            for n, k in enumerate(["a", "b", chance.choice("abc")], start=1)
        ]
        self.pipeline = Pipeline(seed, kind, amount_type, sources, rates, [dict(sources)])

    def _source(self, name: str) -> list[Row]:
        """Draws from few sizes, so that equal amounts, offsetting rows and totals of zero are common."""
        chance, rows = self.chance, []
        for _ in range(chance.randint(3, 5)):
            k, size = chance.choice(["a", "a", "b", "b", "c", None]), chance.choice(self.sizes)
            shapes = [[size], [-size], [size, -size], [size, size], [Fraction(0)], [None]]
            rows += [(k, amount) for amount in chance.choices(shapes, weights=[8, 2, 4, 2, 1, 1])[0]]
        rows = rows[: MAX_ROWS - 1]
        chance.shuffle(rows)
        return [Row(n, k, Amount.of(SourceRow(name, str(n), amount))) for n, (k, amount) in enumerate(rows, start=1)]

    def build(self) -> Pipeline:
        chance, pipeline = self.chance, self.pipeline
        [length] = chance.choices([2, 3, 4], weights=[6, 3, 1])
        plan = [[honest.STEPS] * chance.choice([1, 1, 2]) for _ in range(length - 1)]
        plan.append([honest.STEPS] * chance.randint(0, 1) + [honest.REPORTS])
        hop = chance.choice(plan)
        if pipeline.kind is PipelineKind.DOCTORED:
            hop.append(dishonest.DOCTORED)
        elif pipeline.kind is not PipelineKind.HONEST:
            hop.insert(
                chance.randrange(len(hop)), dishonest.TYPED if pipeline.kind is PipelineKind.TYPED else dishonest.TIED
            )
        previous = "t"
        for number, choices in enumerate(plan, start=1):
            self._add_job(f"h{number}", previous, choices)
            previous = f"h{number}"
        if len(pipeline.jobs) > MAX_HOPS:
            raise DeadEnd
        return pipeline

    def _add_job(self, name: str, previous: str, choices: list[list[Step]]) -> None:
        pipeline, queries, reads = self.pipeline, {}, set()
        stored = [*pipeline.sources, *(job.name for job in pipeline.jobs if job.reads)]
        for steps in choices:
            number = len(pipeline.steps) + 1
            names = {"a": previous, "b": self.chance.choice(["u", *stored]), "rates": "rates", "side": f"v{number}"}
            previous = f"s{number}"
            step, sql = self._add_step(previous, steps, names)
            queries[previous] = sql
            reads |= {names[each] for each in step.placeholders & names.keys()}
        for outcome in pipeline.outcomes:
            outcome[name] = outcome[previous]
        job = Job(name, _chained(queries), sorted(reads - queries.keys()))
        if choices[-1] is dishonest.DOCTORED:
            queries.popitem()
            job.sql, job.doctored_sql = _chained(queries), job.sql
        pipeline.jobs.append(job)

    def _add_step(self, name: str, steps: list[Step], names: dict[str, str]) -> tuple[Step, str]:
        pipeline = self.pipeline
        for step in self.chance.sample(steps, min(len(steps), 6)):
            if step.compares and not self.is_exact:
                continue
            settings = self._settings(pipeline.outcomes[0][names["a"]])
            try:
                outcomes = [
                    outcome | {name: rows}
                    for outcome in pipeline.outcomes
                    for rows in self._results(step, outcome[names["a"]], outcome[names["b"]], settings)
                ]
            except DeadEnd:
                continue
            if steps is dishonest.TIED and len(outcomes) == 1:
                continue
            if steps is dishonest.DOCTORED and _values(outcomes[0][name]) == _values(outcomes[0][names["a"]]):
                continue
            pipeline.outcomes = outcomes
            pipeline.steps.append(step.name)
            if steps is not honest.STEPS and steps is not honest.REPORTS:
                pipeline.trick = step.name
            self.is_exact &= self.is_in_quarters or not step.divides
            words = names | {key: literal(value) for key, value in settings.items()}
            if step.side:
                pipeline.jobs.append(Job(names["side"], step.side.format(**words), []))
            return step, step.sql.format(**words)
        raise DeadEnd

    def _settings(self, rows: list[Row]) -> dict:
        chance, filled = self.chance, [row for row in rows if row.amount.value is not None]
        if not filled:
            raise DeadEnd
        return {
            "n": chance.randint(2, 3),
            "limit": chance.choice(filled).amount.value,
            "sum": chance.choice([1, 100, 100, 1000, 250_000]),
            "first": chance.choice(filled).id,
            "last": chance.choice(filled).id,
        }

    def _results(self, step: Step, a: list[Row], b: list[Row], settings: dict) -> list[list[Row]]:
        """Returns each different result that the step can have."""
        if step.mixes and any((row.amount.value or 0) * 100 % 1 for row in a + b):
            raise DeadEnd
        number, results = len(self.pipeline.steps) + 1, {}
        for ordered in _orders(a, step):
            rows = sorted(
                Row(*row) for row in step.function(Given(number, ordered, b, self.pipeline.rates, **settings))
            )
            if len(rows) > MAX_ROWS or all(row.amount.value is None for row in rows):
                raise DeadEnd
            results[tuple(rows)] = rows
        return list(results.values())


def _orders(rows: list[Row], step: Step) -> Iterator[list[Row]]:
    if step.order is None:
        yield rows
        return
    ties = [list(tied) for _, tied in groupby(sorted(rows, key=step.order), step.order)]
    if prod(factorial(len(tied)) for tied in ties) > MAX_ORDERS:
        raise DeadEnd
    for arrangement in product(*map(permutations, ties)):
        yield list(chain(*arrangement))


def _values(rows: list[Row]) -> Counter:
    return Counter((row.id, row.k, row.amount.value) for row in rows)


def _chained(queries: dict[str, str]) -> str:
    *earlier, (_, last) = queries.items()
    return f"WITH {', '.join(f'{name} AS ({sql})' for name, sql in earlier)} {last}" if earlier else last
