"""The digests by which rows are found. They are stored, so none can change."""

from functools import lru_cache

from lineage_app.formats.platforms import folded_name
from tieout_engine.digests import digest_of
from tieout_engine.names import Name


@lru_cache(maxsize=10_000)
def name_key(name: Name) -> str:
    """Returns the key of a dataset or a job."""
    return digest_of(*name)


def folded_key(dataset: Name) -> str:
    """Returns the key that all spellings of a name share on a platform that ignores case. It is empty elsewhere."""
    return name_key(folded) if (folded := folded_name(dataset)) else ""


def subject_key(dataset: Name) -> str:
    """Returns the key for a dataset that a person names in their own spelling, perhaps before any event has."""
    return folded_key(dataset) or name_key(dataset)


def column_key(dataset: Name, column: str) -> str:
    return digest_of(*dataset, column)


def run_key(run_id: str) -> str:
    return digest_of(run_id)


def version_key(version: str) -> str:
    """Returns the key of a dataset's version, which is a snapshot's name, a pointer or anything else."""
    return digest_of(version)[:32] if version else ""
