"""What someone can name as wrong. Plain data, so that an incident can keep it and the journal can hold it."""

from msgspec import Struct

from tieout_engine.names import Name

MAX_KEYS = 50_000


class _Fault(Struct, tag_field="kind", omit_defaults=True, frozen=True):
    pass


class BadRows(_Fault, tag="rows", frozen=True):
    """Rows of a source that are wrong. They are named by `keys`, by `where`, by both, or by a `corrected` snapshot."""

    dataset: Name
    # Each key has a value for each of the dataset's key columns, in the order of its schema.
    keys: list[list[str]] = []
    # A SQL condition on the dataset's columns.
    where: str = ""
    # The values that the rows named by `keys` or `where` should have had. Without any, they should not be there.
    values: dict[str, str | None] = {}
    # The snapshot in which the rows are wrong. In any other, a row is bad only if it still has the same values.
    wrong: str = ""
    # The rows of `wrong` that differ from those of this snapshot are the bad ones.
    corrected: str = ""
    # Rows that only `corrected` has came later, and were not missing.
    ignores_new_rows: bool = False


class BadRun(_Fault, tag="run", frozen=True):
    """A run whose output is wrong. Without the run that puts it right, what it reached is listed but not measured."""

    run_pk: int
    corrected_run_pk: int | None = None


class BadVersion(_Fault, tag="version", frozen=True):
    """A version of a job that is wrong. Without the change that puts it right, what it reached is not measured."""

    job_pk: int
    fingerprint: str
    # A change, or a baseline that has a version of the job.
    change_pk: int | None = None


Fault = BadRows | BadRun | BadVersion
