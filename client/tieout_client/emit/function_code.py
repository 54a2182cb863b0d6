"""Works out the version of one function: a digest of its source, and of the helpers and values that it uses.

Comments, docstrings and layout do not count, nor does other code in the same file. An installed library counts by name.
"""

import ast
import copy
import dis
import functools
import hashlib
import importlib
import inspect
import linecache
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from itertools import pairwise
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from tieout_client.emit import code, frame_files

_PLAIN = (str, bytes, int, float, bool, type(None))
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# How pandas' `query` and `eval` name a variable.
_IN_QUERY = re.compile(r"@([\w.]+)")
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_ATTR")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class _Definition(NamedTuple):
    text: str
    globals: list[str]
    # Every name that it mentions, which includes what it takes from a module.
    names: list[str]
    # What it imports as it runs, each with the dots of a relative import.
    imports: list[str]
    # The names that it uses whole, and not just to take an attribute from.
    passed: set[str]


def version_of(function: Callable[..., Any], ignore: Collection[str] = ()) -> str:
    """Returns the function's version as it is now. `ignore` names variables that are no part of its logic."""
    return f"code.{digest_of(function, function, ignore)}"


def digest_of(value: object, function: Callable[..., Any], ignore: Collection[str] = ()) -> str:
    """Returns a digest of a value that the function uses, which is the same in every process."""
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    return _Digester(package, ignore).digest(value)[:16]


class _Digester:
    def __init__(self, package: str, ignore: Collection[str]) -> None:
        self._package, self._ignore = package, ignore
        # Each with its value, so that no id is used again.
        self._seen: dict[int, tuple[object, str]] = {}

    def digest(self, value: object) -> str:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            text = repr(value if type(value) in _PLAIN else (type(value).__name__, self._describe(value)))
            self._seen[id(value)] = value, hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
        return self._seen[id(value)][1]

    def _each(self, *values: object) -> list[str]:
        return list(map(self.digest, values))

    def _describe(self, value: Any) -> object:
        match value:
            case FunctionType() if self._is_own(value.__globals__.get("__name__"), value.__code__.co_filename):
                return self._describe_function(value)
            case type() if self._is_own_class(value):
                members = {name: each for name, each in vars(value).items() if callable(each) or name[:2] != "__"}
                return self._each(value.__bases__, members)
            case ModuleType() if self._is_own_module(value):
                named = ((name, each) for name, each in vars(value).items() if name not in self._ignore)
                return self._each({n: each for n, each in named if n[:2] != "__" and not inspect.ismodule(each)})
            case ModuleType():
                return value.__name__
            case MethodType():
                return self._each(value.__func__, value.__self__)
            case functools.partial():
                return self._each(value.func, value.args, value.keywords)
            case property():
                return self._each(value.fget)
            case functools.cached_property():
                return self._each(value.func)
            case PurePath():
                return value.name  # the same wherever the pipeline is installed
        held = self._contents(value)
        if self._is_own_class(type(value)):
            return held, self._each(type(value), object.__getstate__(value))
        return held

    def _contents(self, value: Any) -> object:
        """Describes a container, or any object of a library."""
        if isinstance(value, Mapping | SimpleNamespace) and value is not os.environ:
            pairs = vars(value) if isinstance(value, SimpleNamespace) else value
            return [self._each(*pair) for pair in list(pairs.items())]
        if isinstance(value, list | tuple):
            return self._each(*value)
        if isinstance(value, set | frozenset):
            return sorted(self._each(*value))
        if (library := frame_files.library_of(value)) and library != "ibis":
            return repr((frame_files.as_arrow(value).to_pydict(), list(value.index) if library == "pandas" else None))
        if (module := type(value).__module__).startswith(("numpy", "pandas", "pyarrow")) and hasattr(value, "tolist"):
            return self._each(value.tolist())
        if module.startswith("polars") and type(value).__name__ == "Expr":
            return value.meta.serialize()  # its text leaves out the middle of a long list
        if inspect.isroutine(value) or isinstance(value, type):
            return self._each(*(getattr(value, name, None) for name in ("__qualname__", "__wrapped__", "__self__")))
        if library or value is os.environ or self._is_own_class(type(value)):
            return ""
        if callable(value) and (wrapped := inspect.getattr_static(value, "__wrapped__", None)):
            return self._each(wrapped)
        # A date, a decimal or a pattern is a value. A connection or a logger is not, and counts by its type alone.
        is_value = callable(value) or any("__eq__" in vars(kind) for kind in type(value).__mro__[:-1])
        return _ADDRESS.sub("", repr(value)) if is_value else ""

    def _describe_function(self, function: FunctionType) -> object:
        definition, space = _definition(function.__code__, function.__code__.co_filename), function.__globals__
        used = {name: space[name] for name in definition.globals if name in space}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                used[name] = cell.cell_contents
        for name in definition.imports:
            with suppress(ImportError, ValueError):
                spec = find_spec((whole := resolve_name(name, space.get("__package__"))).partition(".")[0])
                if spec and self._is_own(whole, spec.origin or next(iter(spec.submodule_search_locations or ()), "")):
                    used[name] = importlib.import_module(whole)
        modules = [(name, each) for name, each in used.items() if self._is_own_module(each)]
        for path, module in modules:  # the list grows
            for name in definition.names:
                if name in vars(module) and name not in self._ignore and not name.startswith("__"):
                    member = used[f"{path}.{name}"] = vars(module)[name]
                    if self._is_own_module(member) and all(member is not each for _, each in modules):
                        modules.append((f"{path}.{name}", member))
        # A module counts by what is taken from it, unless it is passed on. Where the code is installed does not count.
        values = {
            name: each
            for name, each in used.items()
            if not (name in self._ignore or name in ("__file__", "__name__"))
            and (name.rpartition(".")[2] in definition.passed or not self._is_own_module(each))
        }
        return definition.text, self._each(values, function.__defaults__, function.__kwdefaults__)

    def _is_own_module(self, value: object) -> bool:
        if not isinstance(value, ModuleType):
            return False
        known = vars(value)
        return self._is_own(value.__name__, known.get("__file__") or next(iter(known.get("__path__", ())), "built-in"))

    def _is_own_class(self, kind: type) -> bool:
        return kind.__module__ == self._package or self._is_own_module(sys.modules.get(kind.__module__))

    def _is_own(self, module: str | None, filename: str) -> bool:
        """Returns whether code is the pipeline's: in the function's own package, or else not installed."""
        package = (module or "").partition(".")[0]
        return package == self._package or not (
            package in sys.stdlib_module_names or code.is_library(package, filename)
        )


@functools.lru_cache(4096)
def _definition(compiled: CodeType, filename: str) -> _Definition:
    """Reads a function's code. Where its source is lost, or was edited after it was loaded, the bytecode stands in."""
    parts = list(_code_in(compiled))
    steps = [list(dis.get_instructions(each)) for each in parts]
    loaded = {step.argval for some in steps for step in some if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    texts = " ".join(text for each in parts for text in each.co_consts if isinstance(text, str))
    queried = _IN_QUERY.findall(texts)
    loaded.update(each.partition(".")[0] for each in queried)
    imports, passed = [], set()
    for some in ([step for step in each if step.opname != "EXTENDED_ARG"] for each in steps):
        whole = (step for step, following in pairwise(some) if following.opname not in ("LOAD_ATTR", "LOAD_METHOD"))
        passed |= {step.argval for step in whole if step.opname in _LOADS}
        for level, members, step in zip(some, some[1:], some[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                name = "." * level.argval + step.argval
                imports += [name, *(f"{name}{'.' * bool(step.argval)}{each}" for each in members.argval or ())]
    text = _source_of(compiled) or repr([(each.co_code, each.co_names, _constants(each)) for each in parts])
    names = {name for each in parts for name in each.co_names}.union(*(each.split(".") for each in queried))
    return _Definition(text, sorted(loaded), sorted(names), imports, passed)


def _constants(compiled: CodeType) -> list[object]:
    values = (each for each in compiled.co_consts if not isinstance(each, CodeType))
    return [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in values]


def _code_in(compiled: CodeType) -> Iterator[CodeType]:
    yield compiled
    for each in filter(inspect.iscode, compiled.co_consts):
        yield from _code_in(each)


def _source_of(compiled: CodeType) -> str:
    try:
        definitions, loadable = _parsed("".join(linecache.getlines(compiled.co_filename)))
    except (SyntaxError, ValueError):
        return ""
    found = definitions.get((compiled.co_firstlineno, compiled.co_name), []) if compiled in loadable else []
    return "\n".join(map(ast.unparse, found))


@functools.lru_cache(32)
def _parsed(source: str) -> tuple[dict[tuple[int, str], list[ast.AST]], set[CodeType]]:
    """Returns a file's functions by their first line and name, and the code that it compiles to."""
    tree, definitions = ast.parse(source), dict[tuple[int, str], list[ast.AST]]()
    loadable = set(_code_in(compile(tree, "", "exec", dont_inherit=True)))
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            definitions.setdefault((node.lineno, "<lambda>"), []).append(node)
        elif isinstance(node, _FUNCTIONS):
            bare = copy.copy(node)
            # What a decorator does to the function is reached through the function that it returns.
            bare.body, bare.decorator_list = node.body[ast.get_docstring(node) is not None :], []
            definitions[min(each.lineno for each in (node, *node.decorator_list)), node.name] = [bare]
    return definitions, loadable
