"""Background work: gives a draft's mapped lines their balances, and raises a finding for each break."""

from collections.abc import Iterable, Iterator

import msgspec

from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.actions import Cause
from lineage_app.findings.models import FindingKind
from lineage_app.journal import actions as journal
from reviews.filings.findings import report_on_filing
from reviews.filings.ledger import queries, sources
from reviews.filings.ledger.charts import chart_in
from reviews.filings.ledger.documents import AccountMap, Balance, Balances
from reviews.filings.ledger.models import Mapping, TrialBalance, Tying
from reviews.filings.ledger.ties import LineTie, State, amounts_in
from reviews.filings.models import Document, Filing
from reviews.filings.queries import has_been_replaced, is_replaced, lock_filing, same_as
from reviews.filings.traced_files import add_traced_files
from tieout_engine import money
from tieout_engine.digests import digest_of
from tieout_engine.errors import Refused
from tieout_engine.text import counted, quoted

TIE_FILING = "ledger.tie"
# Beyond this, the breaks are one finding, since they then have one cause more often than not.
MAX_FINDINGS = 25


def request_ties(filing: Filing) -> None:
    if Mapping.objects.filter(report=filing.report_id).exists() or queries.typed_balances(filing).exists():
        request_work(TIE_FILING, [filing.pk])


def drafts_of(report_id: int, **wanted: object) -> list[Filing]:
    """Returns a report's unsigned filings that are still in use, latest period first."""
    drafts = Filing.objects.filter(~is_replaced(), report=report_id, is_frozen=False, progress__expired_at=None)
    return list(drafts.filter(**wanted).order_by("-period", "-pk"))


def tie_again(drafts: Iterable[Filing]) -> None:
    request_work(TIE_FILING, [draft.pk for draft in drafts])


def balances_for(
    filing: Filing, rules: AccountMap, read: TrialBalance | None = None
) -> tuple[Balances, TrialBalance | None, str]:
    """Returns the mapped lines' balances with their trial balance, or else with the reason why there are none."""
    if not (codes := queries.mapped_codes(filing, rules)):
        return Balances(), None, ""
    try:
        if filing.currency != filing.report.currency:
            raise WrongState(
                f"The report’s ledger is now in {filing.report.currency}, and this filing in {filing.currency}."
            )
        read = read or sources.trial_balance_for(filing, rules)
        return chart_in(read.accounts_file).balances(rules, codes), read, ""
    except Refused as refusal:
        return Balances({code: Balance(None, rules.tolerance(code)) for code in codes}), None, refusal.message


@handles(TIE_FILING, blocks=Blocks.FILING)
def tie_filing(work: Work, lease: HeldLease) -> None:
    """Ties a draft to the mapping and the trial balance now in force. A signed filing keeps those that it had."""
    filing = Filing.objects.select_related("progress").get(pk=work.key)
    if filing.progress.expired_at or filing.progress.pending:
        return  # tracing asks for this work again when it ends
    is_closed = filing.is_frozen or has_been_replaced(filing)
    if not is_closed and (mapping := queries.mapping_in_force(filing.report_id)):
        _update_balances(filing, mapping, lease)
    causes = list(_causes(queries.Ledger(filing)))
    with lease.atomic():
        if lock_filing(filing.pk).revision == filing.revision:
            report_on_filing(filing, "ledger", causes)


def _update_balances(filing: Filing, mapping: Mapping, lease: HeldLease) -> None:
    balances, read, problem = balances_for(filing, mapping.rules)
    if read:
        balances = _with_earlier_breaks(filing, balances, read)
    last = queries.tying_of(filing)
    stands = last and (last.mapping_id, last.trial_balance, last.problem, last.balances)
    if stands == (mapping.pk, read, problem, balances):
        return
    with lease.atomic():
        if lock_filing(filing.pk).is_frozen:
            return
        if read and not read.pk:
            sources.save_trial_balance(read, [filing])
        if read and read.is_snapshot:
            add_traced_files([filing.pk], [read.stored_as])
        document = Document.stored(balances)
        tying = Tying(filing=filing, mapping=mapping, trial_balance=read, problem=problem, document=document)
        tying.entry_id = journal.record("ledger_tied", tying.facts, actor=None, about=[filing])
        tying.save()


def _with_earlier_breaks(filing: Filing, balances: Balances, read: TrialBalance) -> Balances:
    """Marks each line that did not tie to an earlier trial balance, even on a draft that this one has replaced."""
    earlier = Tying.objects.filter(same_as(filing, "filing__"), filing__lte=filing.pk).exclude(trial_balance=None)
    if not (last := earlier.order_by("pk").last()):
        return balances
    marks = {code: each.differed_from for code, each in last.balances.lines.items() if each.differed_from}
    if last.trial_balance != read:
        before = queries.compared(filing, last.balances.lines)
        moved = (tie for tie in before if (now := balances.lines.get(tie.code)) and now.amount != tie.balance)
        marks |= {
            tie.code: last.trial_balance_id for tie in moved if tie.state == State.DIFFERS and last.trial_balance_id
        }
    lines = {
        code: msgspec.structs.replace(each, differed_from=marks.get(code)) for code, each in balances.lines.items()
    }
    return msgspec.structs.replace(balances, lines=lines)


def _causes(ledger: queries.Ledger) -> Iterator[Cause]:
    filing, kind = ledger.filing, FindingKind.RECONCILIATION_BREAK
    page, written = f"{filing.get_absolute_url()}/ledger", amounts_in(filing.currency)
    if ledger.tying and (count := ledger.counts[State.NO_BALANCE]):
        message = f"{counted(count, 'mapped line')} cannot be tied to the ledger. {ledger.tying.problem}"
        yield Cause(kind, str(filing), message, page, "no trial balance")
    breaks = [tie for tie in ledger.ties if tie.state == State.DIFFERS]
    if sum(not tie.typed for tie in breaks) > MAX_FINDINGS:
        mapped, breaks = [tie for tie in breaks if not tie.typed], [tie for tie in breaks if tie.typed]
        gaps = money.total(tie.gap for tie in mapped)
        message = f"{counted(len(mapped), 'line')} differ from the trial balance, by {written(gaps)} in all."
        # A waiver is for these very differences.
        about = digest_of([(tie.code, tie.gap) for tie in mapped])
        yield Cause(kind, str(filing), message, page, about, amount=gaps, currency=filing.currency)
    for tie in breaks:
        message = (
            f"{_opening(tie)} {written(tie.gap)} from {_source(tie)}, and the tolerance is {written(tie.tolerance)}."
        )
        subject, address = f"{tie.label} in {filing}", tie.get_absolute_url()
        yield Cause(kind, subject, message, address, tie.code, amount=tie.gap, currency=filing.currency)


def _opening(tie: LineTie) -> str:
    if tie.is_blank:
        return "The line is blank, which is"
    if tie.allowance:
        return "As filed, the line is"
    return "As adjusted, the line is" if tie.adjustments else "The line is"


def _source(tie: LineTie) -> str:
    if not tie.typed:
        return "the trial balance"
    # Other words would void the waiver of a finding that 1.0.0 raised.
    whose = "the typed balance of" if tie.typed.counts_adjustments else "the ledger's"
    return f"{whose} {quoted(tie.typed.account)}"
