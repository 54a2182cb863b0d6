"""Finds the mapping, the trial balances and the ties that are in force on a filing."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.http import FileResponse, Http404
from django.shortcuts import get_object_or_404

from lineage_app.accounts.limits import visible, within_limit
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import Gone
from lineage_app.formats.ledger.trial_balances import Account
from reviews.filings.ledger.charts import Behind, Chart, Selector, chart_in
from reviews.filings.ledger.documents import AccountMap, Balance
from reviews.filings.ledger.models import Mapping, ProposedQuerySet, Tie, TrialBalance, Tying
from reviews.filings.ledger.ties import BROKEN, LineTie, State
from reviews.filings.models import FiledLine, Filing, Report
from reviews.filings.queries import of_their_periods, require_unexpired, same_as
from reviews.proposals.models import OPEN, Proposal
from reviews.proposals.models import State as ProposalState
from reviews.proposals.uploads import download_response
from tieout_engine import money
from tieout_engine.bridges import Adjusted
from tieout_engine.report_lines import LineKind, label_of
from tieout_engine.verdicts import Status


class _Brief(msgspec.Struct):
    """Holds the little of a line's definition that a tie needs, which decodes much faster than all of it."""

    title: str
    number: str = ""
    schedule: str = ""
    kind: LineKind = LineKind.AMOUNT


_brief, _adjustments = msgspec.json.Decoder(_Brief).decode, msgspec.json.Decoder(list[Adjusted]).decode
_DEFINITION = Cast("pinned_definition", TextField())


within_limit(TrialBalance)(of_their_periods)


def visible_trial_balances(reader: User) -> QuerySet[TrialBalance]:
    return visible(TrialBalance, reader).select_related("made_by", "proposal").order_by("-pk")


def find_trial_balance(reader: User, trial_balance_id: int) -> TrialBalance:
    """Returns a trial balance whose accounts the reader may see. Raises Gone if all its filings have expired."""
    reader.require(Ability.READ_ROWS)
    read = get_object_or_404(visible_trial_balances(reader), pk=trial_balance_id)
    if TrialBalance.objects.expired().filter(pk=read.pk).exists():
        raise Gone(f"{read} has expired with the evidence of its filings.")
    return read


def download_trial_balance(reader: User, trial_balance_id: int) -> FileResponse:
    if (read := find_trial_balance(reader, trial_balance_id)).is_snapshot:
        raise Http404("It was read from a snapshot, and not from a file.")
    return download_response(read.name, read.stored_as)


def trial_balance_before(read: TrialBalance) -> TrialBalance | None:
    same = (
        TrialBalance.objects.unexpired()
        .accepted()
        .filter(report=read.report_id, entity=read.entity, period=read.period)
    )
    return same.filter(pk__lt=read.pk).order_by("pk").last()


def mapping_in_force(report_id: int, *, before: int | None = None) -> Mapping | None:
    """Returns the report's latest approved mapping, or the one that came `before` another."""
    approved = Mapping.objects.filter(report=report_id, proposal__state=ProposalState.APPROVED)
    return approved.filter(Q(pk__lt=before) if before else Q()).select_related("proposal").order_by("pk").last()


def rules_of(mapping: Mapping | None) -> AccountMap:
    return mapping.rules if mapping else AccountMap()


def mapped_codes(filing: Filing, rules: AccountMap) -> list[str]:
    """Returns the codes of the mapped lines that are amounts in the filing or in its report, in the form's order."""
    lines = filing.lines.filter(code__among=list(rules.by_code)).values_list("code", _DEFINITION)
    kinds = {code: _brief(definition).kind for code, definition in lines}
    if set(kinds.values()) - {LineKind.AMOUNT}:
        kinds |= {
            each.code: each.kind for each in filing.report.lines if each.kind == LineKind.AMOUNT and each.code in kinds
        }
    return [code for code, kind in kinds.items() if kind == LineKind.AMOUNT]


def tied_codes(report: Report) -> set[str]:
    """Returns the codes of a report's lines that have a typed balance, or that are mapped or proposed to be."""
    proposed = Mapping.objects.filter(report=report, proposal__state__in=OPEN)
    mapped = (rules_of(each).by_code for each in (mapping_in_force(report.pk), *proposed))
    typed = Tie.objects.accepted().filter(line__filing__report=report, line__filing__discard=None)
    return set(typed.values_list("line__code", flat=True)).union(*mapped)


def tying_of(filing: Filing) -> Tying | None:
    return filing.tyings.select_related("document").order_by("pk").last()


def typed_balances(filing: Filing) -> ProposedQuerySet[Tie]:
    """Returns the filing's typed balances, with those of the filings that it replaces or amends.

    Otherwise one person could clear a break by replacing the draft. Those that 1.0.0 stored do not carry over.
    """
    earlier = Q(same_as(filing, "line__filing__"), line__filing__lt=filing.pk, counts_adjustments=True)
    return Tie.objects.filter(Q(line__filing=filing) | earlier)


def ties_on(filing: Filing, code: str | None = None) -> list[LineTie]:
    """Returns the tie in force for each line that has one, in the form's order. With `code`, only that line's."""
    return Ledger(filing, code).ties


def broken_codes(filing: Filing) -> set[str]:
    """Returns the codes of the lines that differ from the ledger, or are mapped and have no trial balance."""
    return {tie.code for tie in ties_on(filing) if tie.state in BROKEN}


def compared(filing: Filing, balances: dict[str, Balance], typed: dict[str, Tie] | None = None) -> list[LineTie]:
    """Returns the filing's lines beside these balances. A typed one counts only for a line that has no other."""
    typed, ties = typed or {}, []
    lines = filing.lines.filter(code__among={*balances, *typed})
    fields = "code", "filed", "proof__computed", "proof__status", Cast("proof__adjustments", TextField()), _DEFINITION
    for code, filed, computed, status, stored, definition in lines.values_list(*fields):
        line, adjustments, allowance = _brief(definition), _adjustments(stored), money.ZERO
        tie = None if code in balances else typed[code]
        balance = Balance(tie.balance, tie.tolerance) if tie else balances[code]
        value, is_blank, adjusted_by = computed, False, money.total(each.amount for each in adjustments)
        if tie and not tie.counts_adjustments:
            adjustments = []
        elif status == Status.PENDING:
            value = None
        elif filed is None:
            # A blank reports nothing, whatever its cell holds, unless that would be rounded away.
            adjusted = money.total([computed or money.ZERO, adjusted_by])
            if is_blank := computed is None or bool(money.to_nearest(adjusted, filing.rounding)):
                value, adjustments = money.ZERO, []
        elif computed is None or filed != money.to_nearest(money.total([computed, adjusted_by]), filing.rounding):
            # The ledger has to agree with what is reported, which here is not what the pipeline gave.
            value, allowance = money.difference(filed, adjusted_by), filing.rounding / 2
        ties.append(
            LineTie(
                filing_id=filing.pk,
                code=code,
                label=label_of(line.number, line.title, line.schedule),
                value=value,
                adjustments=adjustments,
                balance=balance.amount,
                tolerance=balance.tolerance,
                typed=tie,
                accounts=balance.accounts,
                is_blank=is_blank,
                allowance=allowance,
                differed_from=balance.differed_from,
            )
        )
    return ties


def with_results(line: FiledLine, typed: list[Tie]) -> list[Tie]:
    """Gives each of a line's typed balances its `result`, whether or not it is the one that counts."""
    kinds = {tie.counts_adjustments: tie for tie in typed}
    results = {kind: compared(line.filing, {}, {line.code: tie})[0] for kind, tie in kinds.items()}
    for tie in typed:
        tie.result = replace(results[tie.counts_adjustments], balance=tie.balance, tolerance=tie.tolerance, typed=tie)
    return typed


@dataclass
class Ledger:
    """What a filing, or one of its lines, is tied to. Each part is read when it is first asked for."""

    filing: Filing
    code: str | None = None

    @cached_property
    def tying(self) -> Tying | None:
        return tying_of(self.filing)

    @cached_property
    def typed(self) -> list[Tie]:
        """Returns the accepted typed balances, oldest first."""
        return list(self._typed().accepted().select_related("line", "stated_by", "proposal").order_by("pk"))

    @cached_property
    def ties(self) -> list[LineTie]:
        balances = self.tying.balances.lines if self.tying else {}
        if self.code:
            balances = {self.code: balances[self.code]} if self.code in balances else {}
        return compared(self.filing, balances, {tie.line.code: tie for tie in self.typed})

    @cached_property
    def counts(self) -> dict[State, int]:
        counted = Counter(tie.state for tie in self.ties)
        return {state: counted[state] for state in State}

    @property
    def typed_count(self) -> int:
        return sum(bool(tie.typed) for tie in self.ties)

    @property
    def cleared(self) -> list[LineTie]:
        """Returns the lines that tie only since their trial balance was replaced."""
        return [tie for tie in self.ties if tie.differed_from and tie.state == State.TIED]

    @cached_property
    def trial_balances(self) -> list[TrialBalance]:
        """Returns all those of the filing's report, entity and period, newest first."""
        return list(
            TrialBalance.objects.filter(same_as(self.filing)).select_related("made_by", "proposal").order_by("-pk")
        )

    @cached_property
    def undecided(self) -> list[Proposal]:
        """Returns the open proposals that would change these ties."""
        wanted = Q(tie__in=self._typed().filter(line__filing=self.filing))
        if not self.code:
            wanted |= same_as(self.filing, "trial_balance__") | Q(ledger_mapping__report=self.filing.report_id)
        return [] if self.filing.is_frozen else list(Proposal.objects.filter(wanted, state__in=OPEN).order_by("pk"))

    def accounts_behind(self, reader: User, code: str) -> list[Behind]:
        chart, rules, codes = self._opened(reader)
        return chart.behind(rules.by_code[code]) if code in codes else []

    def unmapped(self, reader: User) -> list[Account]:
        chart, rules, codes = self._opened(reader)
        return chart.unmapped(rules, codes)

    def lacking(self, reader: User) -> list[Selector]:
        chart, rules, codes = self._opened(reader)
        return chart.lacking(rules, codes)

    def _opened(self, reader: User) -> tuple[Chart, AccountMap, list[str]]:
        reader.require(Ability.READ_ROWS)
        require_unexpired(self.filing.pk)
        if not (self.tying and (read := self.tying.trial_balance)):
            return Chart([]), AccountMap(), []
        return chart_in(read.accounts_file), self.tying.mapping.rules, list(self.tying.balances.lines)

    def _typed(self) -> ProposedQuerySet[Tie]:
        return typed_balances(self.filing).filter(Q(line__code=self.code) if self.code else Q())
