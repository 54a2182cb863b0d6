from lineage_app.common.digests import digest_of
from lineage_app.formats.events import Name


def name_key(name: Name) -> str:
    """Of a dataset or a job."""
    return digest_of(*name)


def column_key(dataset: Name, column: str) -> str:
    return digest_of(*dataset, column)


def run_key(run_id: str) -> str:
    return digest_of(run_id)


def version_key(version: str) -> str:
    """Of a dataset's version: a snapshot's name, a pointer or anything else."""
    return digest_of(version)[:32] if version else ""
