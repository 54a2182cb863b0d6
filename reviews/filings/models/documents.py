"""The JSON that many lines or filings share."""

from functools import cached_property
from operator import attrgetter, itemgetter
from threading import Lock
from typing import Self

import msgspec
from cachetools import LRUCache, cached
from django.db import models

from lineage_app.core.database.fields import DigestField
from lineage_app.journal.models import Evidence
from reviews.filings.definitions import Form
from tieout_engine.digests import sha256
from tieout_engine.sizes import MB
from tieout_engine.traces import Trace
from tieout_engine.verdicts import HopProof


class Document(Evidence):
    """A trace, the proofs of its hops, or a report's form, stored once under its hash.

    Prefetch it, so that the rows which share it decode it once. They then share the result, so do not change that.
    """

    digest = DigestField(primary_key=True)
    # As text, since jsonb would not keep the bytes that were signed.
    text = models.TextField()

    @classmethod
    def stored(cls, value: object) -> Self:
        """Returns the document that holds this value, and saves it if it is new."""
        content = msgspec.json.encode(value)
        [document] = cls.objects.bulk_create([cls(sha256(content), content.decode())], ignore_conflicts=True)
        return document

    @cached_property
    def trace(self) -> Trace:
        return _long_trace(self)[0] if len(self.text) > MB // 4 else msgspec.json.decode(self.text, type=Trace)

    @cached_property
    def hops(self) -> dict[str, HopProof]:
        return msgspec.json.decode(self.text, type=dict[str, HopProof])

    @cached_property
    def form(self) -> Form:
        return msgspec.json.decode(self.text, type=Form)


@cached(LRUCache(8 * MB, getsizeof=itemgetter(1)), key=attrgetter("digest"), lock=Lock())
def _long_trace(document: Document) -> tuple[Trace, int]:
    """Returns a trace and its length, from a cache. A stream's would leave each page 100,000 objects to collect."""
    return msgspec.json.decode(document.text, type=Trace), len(document.text)
