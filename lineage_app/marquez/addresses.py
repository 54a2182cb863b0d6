"""Works out what a path under /namespaces/ names.

WSGI decodes %2F before Django sees it, so a slash in a name looks like one between names. A URL pattern cannot tell
the job `daily/runs` from the runs of the job `daily`. Only the names that exist can.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rest_framework.exceptions import NotFound

from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, Job
from lineage_app.marquez import namespaces
from tieout_engine.names import Name
from tieout_engine.text import quoted

MAX_CUTS = 32
_CUT = re.compile(r"(?=/(datasets|jobs)/)")
_LIST = re.compile(r"(.+)/(datasets|jobs)")
_ENDINGS = {"datasets": re.compile(r"(.+)/(versions)(?:/([^/]+))?"), "jobs": re.compile(r"(.+)/(runs)()")}


class Address(NamedTuple):
    """The parts of /{namespace}/{collection}/{name}/{listing}/{version}, as far as the path goes."""

    namespace: str
    collection: str = ""
    name: str = ""
    listing: str = ""
    version: str = ""

    @property
    def key(self) -> str:
        return name_key(Name(self.namespace, self.name))


def locate(path: str) -> Address:
    """Returns the reading of a path that names something and has the longest name. Raises NotFound."""
    readings = list(_named_readings(path))
    keys = [reading.key for reading in readings]
    known = {
        "datasets": set(Dataset.objects.filter(key__in=keys).values_list("key", flat=True)),
        "jobs": set(Job.objects.filter(key__in=keys).values_list("key", flat=True)),
    }
    for reading in readings:
        if reading.key in known[reading.collection]:
            return reading
    bare = [Address(path), *([Address(*listed.groups())] if (listed := _LIST.fullmatch(path)) else [])]
    for reading in bare:
        if namespaces.exists(reading.namespace):
            return reading
    if readings:
        missing = readings[-1]
        what = f"the {missing.collection[:-1]} {quoted(missing.name)} in {quoted(missing.namespace)}"
    else:
        what = f"the namespace {quoted(bare[-1].namespace)}"
    raise NotFound(f"No event has named {what}. Names are matched exactly.")


def _named_readings(path: str) -> Iterator[Address]:
    for cut in islice(_CUT.finditer(path), MAX_CUTS):
        namespace, collection, rest = path[: cut.start()], cut[1], path[cut.end(1) + 1 :]
        yield Address(namespace, collection, rest)
        if ending := _ENDINGS[collection].fullmatch(rest):
            yield Address(namespace, collection, *ending.groups(""))
