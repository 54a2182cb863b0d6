"""Reads a pack's lines in one pass, and keeps what its other members need of them."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
from msgspec import structs

from lineage_app.core.web.exports import csv_pieces
from lineage_app.core.web.secrets import masker
from lineage_app.formats.secrets.names import secret_screen
from lineage_app.proofs.rows.queries import open_many
from reviews.evidence.contents import PackContents
from reviews.examination.evidence import replayed_hops
from reviews.filings.digests import as_signed
from reviews.filings.models import FiledLine
from tieout_client import packs
from tieout_engine.bridges import Part
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Status

_TRACED = frozenset(Status)


class _Answered(msgspec.Struct):
    answer: str | None = None


_answer_in = msgspec.json.Decoder(_Answered).decode


class PackLines:
    def __init__(self, contents: PackContents) -> None:
        self._contents, self._masker = contents, masker()
        self._mask, self._may_hold_a_secret = lru_cache(4096)(self._masker.text), secret_screen()
        # Each line as filing.json lists it, and the text of each document that a line names, by its hash.
        self.listed: list[dict[str, Any]] = []
        self.documents: dict[str, str] = {}
        # By the number that rows.csv has for it: each source's namespace and snapshot, which are long.
        self.sources: dict[int, dict[str, str]] = {}
        cells = contents.binder.lines.filter(proof__status__in=_TRACED).values_list("code", "proof__cell_json")
        self._answers = {code: name for code, cell in cells.iterator() if (name := _answer_in(cell or "{}").answer)}
        # By trace: the hops that are known to be as recorded for all of its lines.
        self._replayed: dict[str, dict[str, set[str]]] = {}
        # That only narrows where personal data may have gone, so it is not worked out for a trace without any.
        self._with_personal_data = {pk for pk, trace in contents.traces.items() if _may_have_personal_data(trace)}

    def as_signed(self, on_line: Callable[[FiledLine, list[Part]], None]) -> Iterator[bytes]:
        """Yields the content of lines.jsonl, and gives `on_line` each line with its bridge."""
        for some in self._contents.binder.batches():
            signed = list(map(as_signed, some))
            shown = list(map(self._masked, signed))
            bridges = [self._add(line, is_masked=a != b) for line, a, b in zip(some, signed, shown, strict=True)]
            for line, parts in zip(some, bridges, strict=True):
                on_line(line, parts)
            yield b"\n".join([*shown, b""])

    def rows(self) -> Iterator[bytes | str]:
        """Returns the content of rows.csv, which another thread can read."""
        trace, named = self._merged_trace(), {}
        keys = {key for each in self._contents.traces.values() for key, table in each.tables.items() if not table.hop}
        for number, key in enumerate(sorted(keys), 1):
            table = trace.tables[key]
            self.sources[number] = {"namespace": self._mask(table.namespace), "snapshot": self._mask(table.snapshot)}
            named[key] = number, self._mask(table.name)
        many = open_many(trace, reader=self._contents.reader, subject={"filing": self._contents.filing.pk})
        return chain(csv_pieces(packs.ROW_COLUMNS, ()), many.as_csv(self._answers, named))

    @property
    def replayed_traces(self) -> list[tuple[Trace, dict[str, set[str]]]]:
        return [(trace, self._replayed.get(digest, {})) for digest, trace in self._contents.traces.items()]

    def _masked(self, signed: bytes) -> bytes:
        # Tieout wrote these bytes without escapes that could hide a secret, so most need not be parsed.
        return self._masker.stored(signed, is_event=False) if self._may_hold_a_secret(signed) else signed

    def _add(self, line: FiledLine, *, is_masked: bool) -> list[Part]:
        proof, later, parts = line.proof, line.since_signing, []
        if (hops := proof.hops_document) and (trace := proof.trace_document):
            self.documents[hops.pk], self.documents[trace.pk] = hops.text, trace.text
        if proof.status in _TRACED:
            parts = proof.bridge
            if proof.trace_document_id in self._with_personal_data:
                self._note_replayed(line)
        listed = {
            "code": line.code,
            "is_masked": is_masked,
            "rows": packs.ROWS if line.code in self._answers else None,
            "bridge": [{"kind": p.kind, "amount": p.amount, "description": self._mask(p.description)} for p in parts],
            "since_signing": later and {"status": later.status, "reason": later.reason},
        }
        self.listed.append(listed)
        return parts

    def _note_replayed(self, line: FiledLine) -> None:
        digest = line.proof.trace_document_id or ""
        replayed = replayed_hops(line.proof.cell)
        if (by_others := self._replayed.setdefault(digest, replayed)) != replayed:
            self._replayed[digest] = {key: by_others[key] | replayed[key] for key in by_others.keys() & replayed}

    def _merged_trace(self) -> Trace:
        """Returns the tables of all the traces. One that several have keeps the tags of each, so as to mask enough."""
        tables: dict[str, Table] = {}
        for trace in self._contents.traces.values():
            for key, table in trace.tables.items():
                if (known := tables.setdefault(key, table)).tags != table.tags:
                    tables[key] = structs.replace(known, tags=list(dict.fromkeys([*known.tags, *table.tags])))
        return Trace(tables)


def _may_have_personal_data(trace: Trace) -> bool:
    return any(each.tag(TagKey.PII) or (each.ending and not each.ending.is_source) for each in trace.tables.values())
