"""Finds the credentials that release 1.0.0 left in the names of datasets and jobs."""

import threading

from django.db.models import Value

from lineage_app.core.web.secrets import masker
from lineage_app.formats.secrets.redaction import Redaction
from lineage_app.graph.models import Dataset, Job


class StoredSecrets:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_ids = {"dataset": 0, "job": 0}
        self._names: dict[str, str] = {}
        self._redaction = Redaction({})

    def redaction(self) -> Redaction:
        """Reads only the names that are new since its last call. A name never changes, and the graph has one writer."""
        datasets, jobs = (
            model.objects.filter(pk__gt=self._last_ids[kind]).values_list(Value(kind), "pk", "namespace", "name")
            for kind, model in (("dataset", Dataset), ("job", Job))
        )
        if rows := list(datasets.union(jobs, all=True)):
            mask, texts = masker().text, {text for row in rows for text in row[2:]}
            names = {text: masked for text in texts if (masked := mask(text)) != text}
            with self._lock:
                if names:
                    self._names |= names
                    self._redaction = Redaction(self._names)
                for kind, pk, *_ in rows:
                    self._last_ids[kind] = max(self._last_ids[kind], pk)
        return self._redaction
