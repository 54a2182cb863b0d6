"""Turns the SQL that dbt runs around a model's own into parameters, which make it part of the model's version.

Hooks are taken as they are written. Compiled, one that logs the time or the invocation would differ at every run.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from tieout_client.dbt.artifacts import (
    HOOK,
    built_in_prefixes,
    custom_materializations,
    macros_called,
    variables_read,
    with_all_upstream,
)
from tieout_engine.digests import digest_of
from tieout_engine.formats.nodes import Node

PARAMETERS = (
    "dbt_on_run_start",
    "dbt_on_run_end",
    "dbt_pre_hook",
    "dbt_post_hook",
    "dbt_sql_header",
    "dbt_seed_hooks",
    "dbt_hook_macros",
    "dbt_materialization_macros",
)
# Starts the parameter for a variable that this code reads, and that only a dbt_project.yml sets.
VARIABLE = "dbt_var."
_KEPT_OR_SPACE = re.compile(r"""('[^']*'|"[^"]*"|--.*\n?)|\s+""")


class Hooks:
    def __init__(self, manifest: Node) -> None:
        self._macros = dict(manifest["macros"].members())
        self._calls = {
            key: {"depends_on": {"macros": [each.text() for each in macro["depends_on"]["macros"]]}}
            for key, macro in self._macros.items()
        }
        # dbt's own macros are left out, or upgrading dbt would make a new version of every model.
        self._built_in = built_in_prefixes(adapter := manifest["metadata"]["adapter_type"].text())
        # An id ends in the hook's number, so the shorter comes first.
        ids = sorted((key for key, _ in manifest["nodes"].members() if key.startswith(HOOK)), key=lambda k: (len(k), k))
        hooks = [manifest["nodes"][key] for key in ids]
        self._of_project = [
            _joined(hook["raw_code"].text() for hook in hooks if moment in map(Node.text, hook["tags"]))
            for moment in ("on-run-start", "on-run-end")
        ]
        self._called_by = cache(lambda code: macros_called(code, self._macros) if "{" in code else [])
        self._materializations = cache(lambda kind: custom_materializations(kind, adapter, self._macros))
        self._reached = cache(self._own_macros_reached)

    def parameters(self, model: Node, inputs: Iterable[Node]) -> dict[str, str]:
        """Returns a model's hooks, and the versions of their macros and of its custom materialization."""
        written, *macros = self._around(model, inputs)
        values = [*written, *(", ".join(sorted(self._versions(some))) for some in macros)]
        return {name: value for name, value in zip(PARAMETERS, values, strict=True) if value}

    def variables(self, model: Node, inputs: Iterable[Node]) -> set[str]:
        """Returns the variables that this code reads. Those of the period and the entity are parameters already."""
        written, called, materializations = self._around(model, inputs)
        bodies = (body for key in called + materializations for _, body in self._reached(key))
        return variables_read("\n".join([*written, *bodies])) - {"reporting_date", "entity"}

    def _around(self, model: Node, inputs: Iterable[Node]) -> tuple[list[str], list[str], list[str]]:
        """Returns a model's hooks, the macros that they call, and its custom materializations.

        A seed has no run, so its own count for the models that read it.
        """
        seeds = [each for each in inputs if each["resource_type"].text() == "seed"]
        written = [
            *self._of_project,
            *(_joined(_hooks(model, name)) for name in ("pre-hook", "post-hook", "sql_header")),
            _joined(code for seed in seeds for name in ("pre-hook", "post-hook") for code in _hooks(seed, name)),
        ]
        kinds = {each["config"]["materialized"].text() for each in (model, *seeds)}
        called = [key for code in written for key in self._called_by(code)]
        return written, called, [key for kind in kinds for key in self._materializations(kind)]

    def _versions(self, macro_ids: Iterable[str]) -> Iterator[str]:
        """Yields the name of each macro, with a digest of it and of those that it calls."""
        for key in set(macro_ids):
            if bodies := self._reached(key):
                yield f"{key.removeprefix('macro.')} ({digest_of(bodies)[:16]})"

    def _own_macros_reached(self, macro_id: str) -> list[tuple[str, str]]:
        reached = sorted(with_all_upstream(self._calls, [macro_id], through="macros"))
        own = (key for key in reached if not key.startswith(self._built_in))
        return [(key, _joined([self._macros[key]["macro_sql"].text()])) for key in own]


def _hooks(node: Node, name: str) -> Iterator[str]:
    stated = node["config"][name]
    for hook in stated if isinstance(stated.value, list) else [stated] if stated.value else []:
        yield (hook["sql"] if isinstance(hook.value, dict) else hook).any_as_text()


def _joined(statements: Iterable[str]) -> str:
    """Joins statements without their layout, except in strings and at the end of a comment, where it matters."""
    code = "; ".join(statements).replace("\r\n", "\n")
    return _KEPT_OR_SPACE.sub(lambda found: found[1] or " ", code).strip()
