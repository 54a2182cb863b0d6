"""Turns the SQL that dbt runs around a model's own into parameters, which make it part of the model's version.

Hooks are taken as they are written. Compiled, one that logs the time or the invocation would differ at every run.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from tieout_client.dbt.artifacts import HOOK, macros_called, with_all_upstream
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
)
_KEPT_OR_SPACE = re.compile(r"""('[^']*'|"[^"]*"|--.*\n?)|\s+""")


class Hooks:
    def __init__(self, manifest: Node) -> None:
        self._macros = dict(manifest["macros"].members())
        self._calls = {
            key: {"depends_on": {"macros": [each.text() for each in macro["depends_on"]["macros"]]}}
            for key, macro in self._macros.items()
        }
        # dbt's own macros are left out, or upgrading dbt would make a new version of every model.
        self._built_in = ("macro.dbt.", f"macro.dbt_{manifest['metadata']['adapter_type'].text()}.")
        # An id ends in the hook's number, so the shorter comes first.
        ids = sorted((key for key, _ in manifest["nodes"].members() if key.startswith(HOOK)), key=lambda k: (len(k), k))
        hooks = [manifest["nodes"][key] for key in ids]
        self._of_project = [
            _joined(hook["raw_code"].text() for hook in hooks if moment in map(Node.text, hook["tags"]))
            for moment in ("on-run-start", "on-run-end")
        ]
        self._macro_versions = cache(lambda code: list(self._versions_of_macros(code)))

    def parameters(self, model: Node, inputs: Iterable[Node]) -> dict[str, str]:
        """Returns a model's hooks as parameters. A seed has no run, so its hooks count for the models that read it."""
        seeds = [each for each in inputs if each["resource_type"].text() == "seed"]
        written = [
            *self._of_project,
            *(_joined(_hooks(model, name)) for name in ("pre-hook", "post-hook", "sql_header")),
            _joined(code for seed in seeds for name in ("pre-hook", "post-hook") for code in _hooks(seed, name)),
        ]
        macros = ", ".join(sorted({version for code in written for version in self._macro_versions(code)}))
        return {name: value for name, value in zip(PARAMETERS, [*written, macros], strict=True) if value}

    def _versions_of_macros(self, code: str) -> Iterator[str]:
        """Yields the name of each macro that a hook calls, with a digest of it and of those that it calls."""
        for called in macros_called(code, self._macros) if "{" in code else ():
            reached = sorted(with_all_upstream(self._calls, [called], through="macros"))
            if own := [key for key in reached if not key.startswith(self._built_in)]:
                bodies = [(key, _joined([self._macros[key]["macro_sql"].text()])) for key in own]
                yield f"{called.removeprefix('macro.')} ({digest_of(bodies)[:16]})"


def _hooks(node: Node, name: str) -> Iterator[str]:
    stated = node["config"][name]
    for hook in stated if isinstance(stated.value, list) else [stated] if stated.value else []:
        yield (hook["sql"] if isinstance(hook.value, dict) else hook).any_as_text()


def _joined(statements: Iterable[str]) -> str:
    """Joins statements without their layout, except in strings and at the end of a comment, where it matters."""
    code = "; ".join(statements).replace("\r\n", "\n")
    return _KEPT_OR_SPACE.sub(lambda found: found[1] or " ", code).strip()
