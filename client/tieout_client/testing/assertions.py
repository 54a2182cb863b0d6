"""Provides assertions about a job's last run. Each takes its name or its Lineage, and fails with what differs."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from tieout_client.testing.lineage import Lineage, get_lineage

__tracebackhide__ = True
_NOT_IN_SCOPE = "It is outside regulatory scope. Define a report on it, or give it the regulatory_scope tag."


def assert_provenance(
    job: str | Lineage,
    *,
    inputs: Collection[str] | None = None,
    sources: Collection[str] | None = None,
    columns: Mapping[str, Collection[str]] | None = None,
) -> None:
    """Asserts that a job reads exactly these datasets, and each of `columns` exactly these "dataset.column".

    With nothing given, it reads what its last approved version does, with the same tags.
    """
    lineage = _completed(job)
    problems: list[str] = []
    if inputs is None and sources is None and not columns:
        problems += [each["message"] for each in lineage.findings if each["kind"] == "unexpected_source"]
        if lineage.input_changes is None:
            problems.append("No version of it is approved, so say what it should read.")
        problems += lineage.input_changes or ()
    for noun, expected, found in (("input", inputs, lineage.inputs), ("source", sources, lineage.sources)):
        if expected is not None:
            problems += _differences(f"The {noun}", expected, (each.name for each in found))
    for column, origins in (columns or {}).items():
        edges = (each for each in lineage.edges if each.is_direct and each.into == column)
        problems += _differences(f"For {column}, the column", origins, (f"{e.dataset.name}.{e.column}" for e in edges))
    if columns:
        problems += (f"Part of its lineage is not known. {reason}" for reason in lineage.unknown)
    _fail_if(problems, lineage, "does not have the expected provenance")


def assert_approved(job: str | Lineage) -> None:
    """Asserts that an approval covers the job's last run."""
    lineage = _completed(job)
    problems = [each["message"] for each in lineage.findings if each["kind"] == "unapproved_version"]
    if not lineage.approved_by:
        problems = (
            [*(problems or ["No approval covers it."]), *lineage.changes] if lineage.in_scope else [_NOT_IN_SCOPE]
        )
    _fail_if(problems, lineage, "is not an approved version")


def assert_reproducible(job: str | Lineage) -> None:
    """Asserts that the job's last run gave each recorded output when the server ran it again from its snapshots."""
    lineage = _completed(job)
    problems = [f"{each['output']}: {each['reason']}" for each in lineage.replays if each["status"] != "proven"]
    doubts = ("snapshot_missing", "snapshot_late", "snapshot_mismatch", "nondeterministic")
    problems += [each["message"] for each in lineage.findings if each["kind"] in doubts]
    if not problems and len(lineage.replays) < max(1, len(lineage.outputs)):
        problems = ["It has to name an output, and a snapshot of each input and output."]
    _fail_if(problems if lineage.in_scope else [_NOT_IN_SCOPE], lineage, "is not shown to be reproducible")


def _completed(job: str | Lineage) -> Lineage:
    lineage = get_lineage(job) if isinstance(job, str) else job
    _fail_if([] if lineage.state == "COMPLETE" else [f"Its state is {lineage.state}."], lineage, "did not succeed")
    return lineage


def _differences(what: str, expected: Collection[str], found: Iterable[str]) -> Iterator[str]:
    wanted, names = {expected} if isinstance(expected, str) else set(expected), set(found)
    yield from (f"{what} {name} is not expected." for name in sorted(names - wanted))
    yield from (f"{what} {name} is missing." for name in sorted(wanted - names))


def _fail_if(problems: Collection[str], lineage: Lineage, verdict: str) -> None:
    if problems:
        raise AssertionError(
            "\n  ".join([f"{lineage.job} (run {lineage.run_id}) {verdict}:", *dict.fromkeys(problems)])
        )
