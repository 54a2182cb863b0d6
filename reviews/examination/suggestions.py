"""Suggests a source's key and its money columns, from its snapshot. A person decides whether they are right."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, islice, product

from lineage_app.proofs.rows.engine import on_failure, workspace
from reviews.examination.outcomes import Outcome, Progress, Suggestion
from tieout_engine.backends import values
from tieout_engine.tables.contents import Content, open_content
from tieout_engine.traces import Table
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import Workspace

MAX_KEYS = 3
MAX_CANDIDATES = 60
# Candidates are tried on this many rows first, so that only the likely ones cost a pass over a large table.
FIRST_ROWS = 50_000

# Columns are told apart by the words in their names.
_ID = {"id", "key", "pk", "uuid", "guid", "ref", "reference", "number", "num", "no", "nbr", "code"}
_POSITION = {"index", "idx", "line", "seq", "sequence", "position", "ordinal"}
_MONEY = {"amount", "amt", "balance", "total", "price", "cost", "fee", "value", "principal", "debit", "credit"}
_OTHER_NUMBER = {"rate", "ratio", "percent", "pct", "quantity", "qty", "count", "year", "month", "day", "token"}
# For sources that nobody has tagged with `pii` yet.
_PERSONAL = {"name", "email", "phone", "mobile", "address", "ssn", "tin", "passport", "iban", "card", "birth", "dob"}


def suggest(sources: Sequence[Table], progress: Progress) -> Outcome:
    """Returns a suggestion for each source whose snapshot can be read within the sandbox's limits."""
    outcome = Outcome()
    with workspace() as space:
        for done, table in enumerate(sources):
            progress(done, len(sources))
            with suppress(Unproven), on_failure("Its columns could not be examined."):
                outcome.suggestions[table.dataset_pk] = _suggestion(table, space)
    return outcome


def _suggestion(table: Table, space: Workspace) -> Suggestion:
    content = open_content(table, space)
    space.open(files=[content.path])
    counts = space.row(f"SELECT {', '.join(f'count(c{n})' for n in range(len(content.names)))} FROM {content.relation}")
    filled = {name: kind for name, kind, count in zip(content.names, content.types, counts, strict=True) if count}
    usable = [name for name, kind in filled.items() if _can_name_a_row(name, kind) and not table.is_personal(name)]
    keys: list[list[str]] = []
    for key in _unique(list(islice(_candidates(table.name, usable), MAX_CANDIDATES)), content, space):
        if key not in keys and not any(set(shorter) < set(key) for shorter in keys):
            keys.append(key)
        if len(keys) == MAX_KEYS:
            break
    return Suggestion(keys, [name for name, kind in filled.items() if _can_be_money(name, kind)])


def _candidates(table_name: str, columns: list[str]) -> Iterator[list[str]]:
    """Yields possible keys, the likeliest first."""
    positions = [name for name in columns if set(_words(name)) - _ID <= _POSITION and set(_words(name)) & _POSITION]
    ids = [name for name in columns if _is_id(name) and name not in positions]
    # The table's own, such as `id` or `invoice_line_id` in invoice_lines, and not that of the invoice.
    singular = "_".join(word.removesuffix("s") for word in _words(table_name))
    own = [name for name in ids if singular.endswith("_".join(_words(name)[:-1]))]
    yield from ([name] for name in sorted(own, key=lambda name: _words(name)[-1] != "id"))
    # Where rows are numbered within a parent, the parent's id is unique only by chance.
    yield from map(list, product(sorted(ids, key=lambda name: _words(name)[0] not in singular), positions))
    yield from ([name] for name in ids if name not in own)
    if not own:
        yield from map(list, islice(combinations(ids, 2), MAX_CANDIDATES // 3))
    if not ids:
        yield from ([name] for name in columns)


def _unique(candidates: list[list[str]], content: Content, space: Workspace) -> Iterator[list[str]]:
    """Yields those that no row lacks and no two rows share."""

    def test(key: list[str]) -> str:
        columns = [f"c{content.position(name)}" for name in key]
        filled = "".join(f" AND count({column}) = count(*)" for column in columns)
        return f"count(DISTINCT ({', '.join(columns)})) = count(*){filled}"

    if candidates:
        first = f"(SELECT * FROM {content.relation} LIMIT {FIRST_ROWS})"
        count, *passed = space.row(f"SELECT count(*), {', '.join(map(test, candidates))} FROM {first}")
        for key, is_likely in zip(candidates, passed, strict=True):
            if is_likely and (count < FIRST_ROWS or space.row(f"SELECT {test(key)} FROM {content.relation}")[0]):
                yield key


def _can_name_a_row(name: str, kind: str) -> bool:
    is_label = kind in ("VARCHAR", "UUID") or values.exact_scale(kind) == 0
    return is_label and _PERSONAL.isdisjoint(words := _words(name)) and (_is_id(name) or _MONEY.isdisjoint(words))


def _can_be_money(name: str, kind: str) -> bool:
    last = (_words(name) or [""])[-1]
    return values.is_number(kind) and last not in _ID | _POSITION | _OTHER_NUMBER


def _is_id(name: str) -> bool:
    return not _ID.isdisjoint(_words(name)[-1:])


def _words(name: str) -> list[str]:
    """Splits a name: InvoiceID and invoice_id are both invoice, id."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
