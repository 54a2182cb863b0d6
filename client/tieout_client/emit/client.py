"""Provides the Client, with which a pipeline records its runs."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from tieout_client.emit import code, events, machine, reconciliations
from tieout_client.emit.batches import IsStored
from tieout_client.emit.frames import PERIOD, FrameJob, FrameRun
from tieout_client.emit.outbox import Destination
from tieout_client.emit.reconciliations import Reconciliation
from tieout_client.emit.runs import JobSpec, Run
from tieout_client.emit.snapshots import Snapshot
from tieout_client.emit.spool import MB
from tieout_client.emit.streams import BatchLimits, Stream

P = ParamSpec("P")
T = TypeVar("T")


class Client:
    """Records runs. Its settings default to TIEOUT_URL, TIEOUT_TOKEN, TIEOUT_SPOOL and TIEOUT_SPOOL_MB."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        spool: str | os.PathLike[str] | None = None,
        spool_limit_mb: float | None = None,
    ) -> None:
        self._destination = Destination(url, token, spool, spool_limit_mb)

    def run(
        self,
        namespace: str,
        job: str,
        *,
        inputs: Iterable[Snapshot] = (),
        sql: str = "",
        rule: str = "",
        dialect: str = "",
        version: str | None = None,
        parameters: Mapping[str, object] | None = None,
        time_zone: str | None = None,
        regulatory_scope: bool = False,
        tags: Mapping[str, object] | None = None,
    ) -> Run:
        """Returns a run of a job, to use in a `with` block.

        `sql` is the SQL that it runs. Code that runs none can state, as SQL, the `rule` that it is meant to follow.
        `version` defaults to the calling code's git commit or digest, and `time_zone` to the machine's.
        """
        if sql and rule:
            raise ValueError("Give the `sql` that the job runs, or the `rule` that its code follows, and not both.")
        logic = JobSpec(
            namespace,
            job,
            code.version_of(sys._getframe(1).f_code.co_filename, has_sql=bool(sql)) if version is None else version,
            sql or rule,
            dialect,
            dict(parameters or {}),
            _job_tags(tags, regulatory_scope, rule),
            machine.time_zone() if time_zone is None else time_zone,
        )
        return Run(self._destination, logic, inputs)

    def job(
        self, namespace: str, job: str = "", **options: Any
    ) -> Callable[[Callable[Concatenate[Run, P], T]], Callable[P, T]]:
        """Makes each call of a function a run, which it gets as its first argument. The job is named after it.

        The options are those of `run`. Each can be a function, which is given the call's arguments.
        """
        inspect.signature(self.run).bind(namespace, job, **options)

        def decorate(work: Callable[Concatenate[Run, P], T]) -> Callable[P, T]:
            def begin(*args: Any, **kwargs: Any) -> Run:
                given = {name: each(*args, **kwargs) if callable(each) else each for name, each in options.items()}
                if given.get("version") is None:
                    given["version"] = code.version_of(
                        inspect.getfile(inspect.unwrap(work)), has_sql=bool(given.get("sql"))
                    )
                return self.run(namespace, job or work.__name__, **given)

            def call(*args: Any, **kwargs: Any) -> Any:
                with begin(*args, **kwargs) as run:
                    return work(run, *args, **kwargs)

            async def call_async(*args: Any, **kwargs: Any) -> Any:
                with begin(*args, **kwargs) as run:
                    return await work(run, *args, **kwargs)  # type: ignore[misc]

            if inspect.isgeneratorfunction(work) or inspect.isasyncgenfunction(work):
                raise TypeError("A generator would run after its run had ended. Use `with client.run(…)` inside it.")
            wrapper: Any = functools.wraps(work)(call_async if inspect.iscoroutinefunction(work) else call)
            # Without the run, for the schedulers that read a task's signature.
            signature = inspect.signature(work)
            wrapper.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
            return wrapper  # type: ignore[no-any-return]

        return decorate

    def frames(
        self,
        namespace: str,
        job: str = "",
        *,
        inputs: Mapping[str, Snapshot] | Callable[..., Mapping[str, Snapshot]] | None = None,
        output: Snapshot | Sequence[Snapshot] | Callable[..., Snapshot | Sequence[Snapshot]] | None = None,
        rule: str = "",
        dialect: str = "",
        parameters: Mapping[str, object] | Callable[..., Mapping[str, object]] | None = None,
        period: str = PERIOD,
        ignore: Collection[str] = (),
        time_zone: str | None = None,
        regulatory_scope: bool = False,
        tags: Mapping[str, object] | None = None,
    ) -> Callable[[Callable[P, T]], Callable[P, T]]:
        """Makes each call of a function of pandas, Polars or Ibis a run. The job is named after it.

        Its frames are the snapshots, its other arguments are parameters, and its code is the version, which its
        `version()` returns. `inputs` describes frames by argument, and `output` those that it returns, which are saved
        if it gives a path. They and `parameters` can be functions of the call's arguments. `period` names the argument
        that is the reporting date, and `ignore` the arguments and variables that are no part of the logic.
        """

        def decorate(work: Callable[P, T]) -> Callable[P, T]:
            name, ignored = job or work.__name__, {ignore} if isinstance(ignore, str) else set(ignore)
            JobSpec(namespace, name, "", "", "", {}, {}, "")  # refuses a bad name now

            def begin(read: Sequence[Snapshot], stated: str, version: str, given: dict[str, object]) -> Run:
                zone = machine.time_zone() if time_zone is None else time_zone
                job_tags = _job_tags(tags, regulatory_scope, stated)
                logic = JobSpec(namespace, name, version, stated, dialect if rule else "duckdb", given, job_tags, zone)
                return FrameRun(self._destination, logic, read)

            recorded = FrameJob(work, begin, namespace, name, inputs, output, parameters, rule, period, ignored)

            @functools.wraps(work)
            def call(*args: P.args, **kwargs: P.kwargs) -> Any:
                return recorded.call(*args, **kwargs)

            vars(call)["version"] = recorded.version
            return call

        return decorate

    def stream(
        self,
        namespace: str,
        job: str,
        *,
        reads: Snapshot,
        writes: Snapshot,
        is_stored: IsStored | None = None,
        version: str | None = None,
        regulatory_scope: bool = False,
        tags: Mapping[str, object] | None = None,
        max_rows: int = 10_000,
        max_mb: float = 8,
        max_seconds: float = 300,
    ) -> Stream:
        """Returns a stream for a producer or a consumer, once it has spooled what an earlier process left.

        `reads` needs `fields` and a `row_key`, and `writes` defaults to the same. `is_stored(key, run_id)` says whether
        that run stored the row whose key has this text, by column.
        """
        if min(max_rows, max_mb, max_seconds) <= 0:
            raise ValueError("max_rows, max_mb and max_seconds have to be above zero.")
        version = code.version_of(sys._getframe(1).f_code.co_filename) if version is None else version
        logic = JobSpec(namespace, job, version, "", "", {}, _job_tags(tags, regulatory_scope), machine.time_zone())
        limits = BatchLimits(max_rows, max_mb * MB, max_seconds)
        return Stream(self._destination, logic, reads, writes, limits, is_stored)

    def reconcile(
        self,
        original: Snapshot,
        export: Snapshot,
        *,
        columns: Mapping[str, str] | None = None,
        ignore: Sequence[str] = (),
        wait: float = 600,
    ) -> Reconciliation:
        """Declares a system of record and its export, and has the server compare them by the original's `row_key`.

        `columns` maps the original's names to the export's. The result is true for a match. Unlike a run, this waits
        for the server, and raises ServerUnreachable or ServerRefused.
        """
        ignored = [ignore] if isinstance(ignore, str) else ignore
        return reconciliations.reconcile(self._destination, original, export, columns or {}, ignored, wait)

    def flush(self, seconds: float = 60) -> bool:
        """Sends what is spooled now, and says whether all of it went. A pipeline need not call it."""
        return self._destination.outbox.sender.flush(seconds)


def _job_tags(tags: Mapping[str, object] | None, regulatory_scope: bool, rule: str = "") -> dict[str, object]:
    own = {events.SCOPE_TAG: regulatory_scope, events.RULE_TAG: rule}
    return {**(tags or {}), **{key: True for key, is_set in own.items() if is_set}}
