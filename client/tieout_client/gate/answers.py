"""Gets the server's answer for each SQL file, or each model of a dbt manifest."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from tieout_client.api import Api, ServerRefused
from tieout_client.dbt import artifacts
from tieout_client.files import BadFile, read_text

_DBT_TEMPLATE = re.compile(r"\{\{-?\s*(ref|source|config)\s*\(")


@dataclass
class Answer:
    name: str
    # As the gate and a change take it.
    version: dict[str, Any]
    allowed: bool
    in_scope: bool
    reasons: list[str]
    # Whether approving this version would let it through.
    needs_approval: bool
    is_new: bool
    proposal: int | None
    # The open change for it, with its checks and impact.
    change: dict[str, Any] | None = None

    @classmethod
    def of(cls, name: str, version: dict[str, Any], reply: Mapping[str, Any]) -> "Answer":
        fields = ("allowed", "in_scope", "reasons", "needs_approval", "is_new", "proposal")
        return cls(name, version, *(reply[each] for each in fields))


@dataclass
class GateClient:
    api: Api
    label: str
    namespace: str
    parameters: dict[str, str]

    def about(self, given: str) -> Iterator[Answer]:
        """Yields the gate's answers for a path, or for JOB=PATH where a file is not named after its job."""
        job, _, text = ("", "", given) if Path(given).exists() else given.rpartition("=")
        if (path := Path(text)).is_dir():
            path = path / artifacts.MANIFEST if (path / artifacts.MANIFEST).exists() else path
        if path.suffix.lower() == ".json":
            yield from self._about_manifest(path)
        elif not path.is_dir():
            answer = self._about_file(path, job or path.stem)
            if job and answer.is_new:
                raise BadFile(f"No run of a job {job} has arrived. Check its spelling.")
            yield answer
        elif files := sorted(each for each in path.rglob("*") if each.suffix.lower() == ".sql"):
            answers = [self._about_file(each, each.stem) for each in files]
            if all(each.is_new for each in answers):
                raise BadFile(f"No file in {path} is named after a job that has run. Give each as JOB=FILE.")
            yield from answers
        else:
            raise BadFile(f"{path} has no SQL file and no {artifacts.MANIFEST}.")

    def _about_file(self, path: Path, job: str) -> Answer:
        version: dict[str, Any] = {"sql": read_text(path), "transform_version": self.label}
        if _DBT_TEMPLATE.search(version["sql"]):
            raise BadFile(f"{path} is a dbt model. Run `dbt compile`, and give the gate the target folder.")
        last = self._last_run(job)
        version["job"] = last["job"] if last else {"namespace": self.namespace or "default", "name": job}
        if self.parameters:
            version["parameters"] = (last["parameters"] if last else {}) | self.parameters
        return Answer.of(job, version, self.api.send("POST", "/gate", version))

    def _last_run(self, job: str) -> dict[str, Any] | None:
        """Returns a job's last run, or None. A mistyped namespace is refused, or every job would pass as a new one."""
        try:
            return dict(self.api.send("GET", f"/last-run?{urlencode({'name': job, 'namespace': self.namespace})}"))
        except ServerRefused as refusal:
            if refusal.status != 404:
                raise
        return None

    def _about_manifest(self, path: Path) -> Iterator[Answer]:
        manifest = artifacts.read_manifest(path)
        if edited := next(artifacts.edited_since(manifest, path.resolve().parent.parent), None):
            raise BadFile(f"{edited} has changed since {path} was written. Run `dbt compile` again.")
        body = {"manifest": manifest, "transform_version": self.label}
        body |= {"job_namespace": self.namespace, "parameters": self.parameters}
        if (results := path.with_name(artifacts.RESULTS)).exists():
            body["vars"] = artifacts.read_artifact(results, "args")["args"].get("vars") or {}
        for model in self.api.send("POST", "/gate/dbt", body)["results"]:
            yield Answer.of(model["model"], model["version"], model)
