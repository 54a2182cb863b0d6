"""Tests edits against a filing's values, and tells which outcomes those values have since overtaken."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

from msgspec import Struct, structs

from lineage_app.core.batches import grouped
from lineage_app.formats.formulas.entities import asks_about_group
from lineage_app.formats.formulas.evaluation import Evaluator
from lineage_app.formats.formulas.syntax import parse
from lineage_app.formats.formulas.trees import Item, Value
from lineage_app.formats.formulas.values import Missing, NotRun
from reviews.entities.groups import GROUPS
from reviews.filings import footing_rules
from reviews.filings.definitions import Edit
from reviews.filings.edits.definitions import code_among
from reviews.filings.edits.sources import (
    OWN,
    PENDING,
    Place,
    Rounded,
    Source,
    amounts_among,
    filer_of,
    is_text,
    read_sources,
    source_of,
    value_in,
)
from reviews.filings.models import Filing
from tieout_engine.choices import Choices
from tieout_engine.digests import digest_of


class State(Choices):
    FAILED = "failed"
    EXPLAINED = "explained"
    NOT_RUN = "not_run"
    PENDING = "pending"
    PASSED = "passed"


class Outcome(Struct, array_like=True):
    state: State = State.PENDING
    reason: str = ""
    # The codes that the formula names, by the key of their source.
    reads: dict[str, list[str]] = {}


class Tested(Struct):
    """The outcome of each of a filing's edits, in their order, with the values that they were tested on."""

    # The digest of the edits.
    form: str = ""
    outcomes: list[Outcome] = []
    sources: dict[str, Source] = {}

    @property
    def is_complete(self) -> bool:
        return all(outcome.state != State.PENDING for outcome in self.outcomes)


def edits_of(filing: Filing) -> list[Edit]:
    return [*filing.form.edits, *footing_rules.as_edits(filing.rules)]


def form_digest(filing: Filing) -> str:
    return digest_of(filing.form_document_id, filing.footing)


def run_edits(filing: Filing, edits: Sequence[Edit]) -> Tested:
    """Tests the edits on today's values, which it reads once for them all."""
    parsed = [parse(edit.formula) for edit in edits]
    group = read_sources(filing, {GROUPS: ()}) if any(map(asks_about_group, parsed)) else {}
    formulas = list(map(filer_of(filing, group).fit, parsed))
    items = [item for formula in formulas for item in formula.items]
    alike = {(item.report, item.period, item.entity): item for item in items}
    keys = {named: source_of(item, filing) for named, item in alike.items()}

    def key_of(item: Item) -> str:
        return keys[item.report, item.period, item.entity]

    wanted = {key: {item.code for item in some} for key, some in grouped(items, key_of).items()}
    sources = read_sources(filing, wanted) | group
    is_across = any(item.entity for item in alike.values())
    amounts = amounts_among(filing, sources, {item.code for item in items}, is_across_entities=is_across)

    exact = Rounded(filing.currency, Fraction())

    def rounded(item: Item) -> Rounded:
        source = sources[key_of(item)]
        return amounts.get((source.filing, code_among(source.literals, item.code)), exact)

    def reported(item: Item) -> Value:
        source = sources[key := key_of(item)]
        if literal := source.literal(item.code):
            if amounts and (currency := rounded(item).currency) != filing.currency:
                raise NotRun(f"{item.code} of {key} is in {currency}, and this filing in {filing.currency}.")
            return value_in(literal)
        if key == OWN:
            raise Missing(f"{item.code} is not reported.")
        place = Place.named(key, filing)
        if source.filing:
            raise Missing(f"The filing {place.in_words(filing)} does not report {item.code}.")
        # ExistingOf makes up for what is Missing, and an entity that has yet to file must never count as zero.
        raise (Missing if place.entity == filing.entity else NotRun)(f"There is no filing {place.in_words(filing)}.")

    def rounding_of(item: Item) -> Fraction:
        """Returns its filing's unit, unless the value itself shows that it was not rounded to that."""
        unit, value = rounded(item).unit, reported(item)
        return unit if unit and isinstance(value, Fraction) and not value % unit else Fraction()

    def or_zero(item: Item) -> Value:
        literal = sources[OWN].literal(item.code)
        return value_in(literal) if literal and not is_text(literal) else Fraction()

    outcomes, used = [], defaultdict[str, dict[str, str | None]](dict)
    for edit, formula in zip(edits, formulas, strict=True):
        reads = defaultdict[str, dict[str, str | None]](dict)
        for item in formula.items:
            source = sources[key := key_of(item)]
            code = code_among(source.literals, item.code)
            reads[key][code] = used[key][code] = source.literals.get(code)
        if asks_about_group(formula):
            reads[GROUPS] = used[GROUPS] = sources[GROUPS].literals
        outcomes.append(outcome := Outcome(reads={key: list(codes) for key, codes in reads.items()}))
        if not any(PENDING in literals.values() for literals in reads.values()):
            value_of = or_zero if footing_rules.is_rule(edit) else reported
            evaluator = Evaluator(value_of, filing.period, rounding_of)
            try:
                outcome.state = State.PASSED if evaluator.holds(formula.root) else State.FAILED
            except NotRun as reason:
                outcome.state, outcome.reason = State.NOT_RUN, str(reason)
    return Tested(
        form_digest(filing), outcomes, {key: structs.replace(sources[key], literals=used[key]) for key in used}
    )


def changes_since(filing: Filing, tested: Tested) -> dict[str, set[str]]:
    """Returns the codes whose values are no longer those tested, by the key of their source."""
    changes = {}
    wanted = {key: source.literals for key, source in tested.sources.items()}
    for key, now in read_sources(filing, wanted, tested.sources).items():
        then, is_other = tested.sources[key], now.filing != tested.sources[key].filing
        if now is not then and (
            codes := {code for code, literal in then.literals.items() if is_other or now.literal(code) != literal}
        ):
            changes[key] = codes
    return changes
