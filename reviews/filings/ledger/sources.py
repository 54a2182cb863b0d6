"""Reads a trial balance from a file or a snapshot, and finds the one that is in force for a filing."""

from copy import copy
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec

from lineage_app.formats.ledger import trial_balances
from lineage_app.formats.ledger.columns import Options
from lineage_app.formats.ledger.tables import MAX_LEDGER_ROWS, ROOM, BadRows
from lineage_app.formats.tables.files import MAX_CELLS, AmbiguousFile
from lineage_app.formats.tables.sheets import Row, Sheet
from lineage_app.graph import aliases
from lineage_app.graph.keys import subject_key
from lineage_app.graph.models import Dataset, RunInput, RunOutput
from lineage_app.journal import actions as journal
from lineage_app.proofs.reconciliations.sides import datasets_with, table_of
from lineage_app.proofs.rows.engine import on_failure, workspace
from lineage_app.proofs.rows.pii_in_graph import personal_columns
from lineage_app.snapshots import store
from reviews.filings.ledger.documents import AccountMap
from reviews.filings.ledger.models import TrialBalance
from reviews.filings.models import Filing, Report, Watch
from reviews.filings.pinned_runs import find_writes
from reviews.filings.queries import same_as
from reviews.proposals.uploads import store_files
from tieout_engine import money
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.names import Name
from tieout_engine.tables.contents import open_content
from tieout_engine.text import quoted, storable
from tieout_engine.verdicts import Unproven, Verdict

_NUMERIC = ("DECIMAL", "DOUBLE", "FLOAT")


def from_file(report: Report, entity: str, period: date, options: Options, name: str, content: bytes) -> TrialBalance:
    """Returns an unsaved trial balance, whose files are in the store. Raises BadInput."""
    reading = trial_balances.read_file(content, options, entity=entity, period=period, currency=report.currency)
    [upload] = store_files([(name, [content])])
    facts = {"name": upload.name, "stored_as": upload.stored_as, "is_snapshot": False}
    return _unsaved(reading, options, report=report, entity=entity, period=period, **facts)


def from_snapshot(
    report: Report, entity: str, period: date, options: Options, snapshot: str, dataset: Dataset | None = None
) -> TrialBalance:
    """Returns an unsaved trial balance of a snapshot's rows. Raises BadInput."""
    try:
        name, sheet = _sheet_of(snapshot, dataset)
    except Unproven as unproven:
        raise BadInput(unproven.verdict.reason, field="snapshot") from unproven
    reading = trial_balances.read_table(sheet, options, entity=entity, period=period, currency=report.currency)
    facts = {"name": name, "stored_as": snapshot, "is_snapshot": True}
    return _unsaved(reading, options, report=report, entity=entity, period=period, **facts)


def last_given(report_id: int, entity: str, period: date) -> TrialBalance | None:
    """Returns the latest trial balance that a person gave, and that needed no approval or has it."""
    given = TrialBalance.objects.unexpired().accepted().filter(report=report_id, entity=entity, period=period)
    return given.exclude(made_by=None).order_by("pk").last()


def trial_balance_for(filing: Filing, rules: AccountMap) -> TrialBalance:
    """Returns the trial balance to tie a filing to, which is unsaved if it is new. Raises BadInput if there is none.

    One that a second person approved comes first, then the pipeline's, and then one that a person gave alone.
    """
    given = last_given(filing.report_id, filing.entity, filing.period)
    if given and (given.proposal_id or not rules.dataset):
        return given
    if not rules.dataset:
        raise BadInput(f"No trial balance has been given for {quoted(filing.entity)} and {filing.period}.")
    found = _mention_of(rules.dataset, filing)
    if isinstance(found, Verdict):
        if given:
            return given
        raise BadInput(found.reason)
    if not found.snapshot:
        raise BadInput(f"Run {quoted(found.run)} names no snapshot of {quoted(found.dataset)}.")
    _watch(filing, found.dataset.key, found.snapshot)
    known = TrialBalance.objects.unexpired().filter(same_as(filing), stored_as=found.snapshot, made_by=None)
    if same := next((each for each in known if each.options == msgspec.to_builtins(rules.options)), None):
        return same
    try:
        read = from_snapshot(filing.report, filing.entity, filing.period, rules.options, found.snapshot, found.dataset)
    except BadRows as bad:  # its message quotes values, and those who may not see rows read findings
        raise BadInput(f"Row {bad.first} of {quoted(found.dataset)} is not an account with a balance.") from bad
    except AmbiguousFile as doubt:  # this one can name other entities, which a limited auditor may not see
        raise BadInput(f"{quoted(found.dataset)} cannot be read until the mapping sets `{doubt.field}`.") from doubt
    read.run_id = found.run.run_id
    return read


def save_trial_balance(read: TrialBalance, filings: list[Filing]) -> None:
    """Saves and journals a trial balance, in the history of these filings."""
    facts = {name: getattr(read, name) for name in read.JOURNALLED.split()}
    facts |= {"report": read.report_id, "proposal": read.proposal_id}
    read.entry_id = journal.record("trial_balance_kept", facts, actor=read.made_by, about=filings)
    read.save()


def _mention_of(name: Name, filing: Filing) -> RunOutput | RunInput | Verdict:
    """Returns the dataset as a run wrote it for the filing's period and entity, or else as its runs read it."""
    _watch(filing, subject_key(name))  # first, or an event could arrive unnoticed
    any_run = copy(filing)
    any_run.named_runs = []
    for each in [filing, any_run] if filing.named_runs else [filing]:
        [found] = find_writes(each, [(name, "")]).values()
        if not isinstance(found, Verdict):
            return found
    reads = RunInput.objects.filter(run__among=filing.run_ids(), version__startswith="sha256:")
    datasets = aliases.ids_of(*aliases.find_datasets([name]).values())
    return reads.filter(dataset__in=datasets).order_by("read_at", "pk").last() or found


def _watch(filing: Filing, *subjects: str) -> None:
    new = set(subjects).difference(filing.watches.filter(subject__in=subjects).values_list("subject", flat=True))
    Watch.objects.bulk_create([Watch(filing=filing, subject=each) for each in new], ignore_conflicts=True)


def _sheet_of(snapshot: str, dataset: Dataset | None) -> tuple[str, Sheet]:
    """Returns a snapshot's name and its rows, without the columns that may hold personal data."""
    table = table_of(snapshot, dataset)
    datasets = list(datasets_with(snapshot))
    with workspace() as space, on_failure(f"The snapshot of {quoted(table.name)} cannot be read."):
        content = open_content(table, space)
        personal = set().union(*(personal_columns(each.pk, content.names) for each in datasets))
        columns = [at for at, name in enumerate(content.names) if name not in personal]
        most = min(MAX_LEDGER_ROWS, ROOM * MAX_CELLS // max(len(columns), 1))
        space.open_to_read([content.path])
        selected = ", ".join(["_row + 1", *(f"CAST(c{at} AS VARCHAR)" for at in columns)])
        rows = space.rows(f"SELECT {selected} FROM {content.relation} ORDER BY _row LIMIT {most + 1}")
    if len(rows) > most:
        raise TooLarge(f"A trial balance with these columns can have {most:,} rows at most.", field="snapshot")
    kinds = [content.types[at] for at in columns]
    # The row's number is a last cell, since equal rows of a dataset are not a slip of the hand.
    body = [Row(int(number), [*map(_cell, cells, kinds), str(number)]) for number, *cells in rows]
    return table.name, Sheet([Row(0, [*(content.names[at] for at in columns), ""]), *body])


def _cell(text: str | None, kind: str) -> str | Decimal:
    if (
        text is None
        or not kind.startswith(_NUMERIC)
        or not (number := Decimal(text)).is_finite()
        or abs(number) > 10**26
    ):
        return storable(text or "")
    # As a whole number, an account that is held as 1000.0 is the account 1000.
    number = (
        number if kind.startswith("DECIMAL") else money.without_noise(round(number, 12) if abs(number) < 1 else number)
    )
    return Decimal(int(number)) if number == int(number) else number


def _unsaved(reading: trial_balances.Reading, options: Options, **facts: Any) -> TrialBalance:
    balances = [account.balance for account in reading.accounts]
    return TrialBalance(
        options=msgspec.to_builtins(options),
        notes=reading.notes,
        accounts_file=store.add([msgspec.json.encode(reading.accounts)])[0],
        accounts=len(balances),
        debits=money.total(each for each in balances if each > 0),
        credits=money.total(each.copy_abs() for each in balances if each < 0),
        **facts,
    )
