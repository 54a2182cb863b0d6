"""The client's public names, with the parameters of each function and the members of each class."""

import dataclasses
import inspect
import re
from enum import Enum
from importlib import import_module

# Besides those in each package's __all__.
_NAMES = {
    "tieout_client": [],
    "tieout_client.items": [],
    "tieout_client.testing": [],
    "tieout_client.replay.content_hash": ["content_hash"],
    "tieout_client.transport": ["SpoolTransport"],
}
_PROTOCOLS = {"__init__", "__call__", "__enter__", "__exit__", "__iter__"}
_ADDRESS = re.compile(r" at 0x\w+")
_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_GATHERING = ("VAR_POSITIONAL", "VAR_KEYWORD")


def describe():
    described = {}
    for path, names in _NAMES.items():
        module = import_module(path)
        for name in [*getattr(module, "__all__", ()), *names]:
            described |= describe_one(f"{path}.{name}", getattr(module, name))
    return described


def describe_one(name, thing):
    if not inspect.isclass(thing):
        return {name: _member(thing)}
    if issubclass(thing, Enum):
        return {f"{name}.{each.name}": {"kind": f"the value {each.value!r}"} for each in thing}
    members = {}
    for owner in reversed([each for each in thing.__mro__ if each.__module__.split(".")[0] in _packages(thing)]):
        assigned = re.findall(r"self\.([a-z]\w*)(?=[^(\n]* = )", _constructor_of(owner))
        members |= {each: {"kind": "an attribute"} for each in [*assigned, *inspect.get_annotations(owner)]}
        members |= {each: _member(getattr(owner, each)) for each in vars(owner) if _is_public(each)}
    members = {f"{name}.{each}": member for each, member in members.items() if _is_public(each)}
    return {name: {"kind": "a class"}} | members


def breaks(old, new):
    found = []
    for name, was in old.items():
        if (now := new.get(name)) is None:
            found.append(f"{name} is gone")
        elif now["kind"] != was["kind"]:
            found.append(f"{name} was {was['kind']}, and is {now['kind']}")
        else:
            changes = _parameter_breaks(was.get("parameters", {}), now.get("parameters", {}))
            found += [f"{name}: {each}" for each in changes]
    return found


def _parameter_breaks(old, new):
    for name, was in old.items():
        if (now := new.get(name)) is None:
            yield f"{name} is gone"
        elif now["kind"] not in (was["kind"], "POSITIONAL_OR_KEYWORD"):
            yield f"{name} is passed another way"
        elif "position" in was and now["position"] != was["position"]:
            yield f"{name} has moved"
        elif "default" in was and now.get("default") != was["default"]:
            yield f"{name} no longer defaults to {was['default']}"
    for name, now in new.items():
        if name not in old and "default" not in now and now["kind"] not in _GATHERING:
            yield f"{name} is new and required"


def _packages(thing):
    return {"tieout_client", thing.__module__.split(".")[0]}


def _is_public(name):
    return not name.startswith("_") or name in _PROTOCOLS


def _constructor_of(owner):
    is_written = "__init__" in vars(owner) and not dataclasses.is_dataclass(owner)
    return inspect.getsource(owner.__init__) if is_written else ""


def _member(thing):
    if not (inspect.isfunction(thing) or inspect.ismethod(thing)):
        return {"kind": "an attribute"}
    parameters = {}
    for position, each in enumerate(inspect.signature(thing).parameters.values()):
        described = parameters[each.name] = {"kind": each.kind.name}
        if each.kind.name in _BY_POSITION:
            described["position"] = position
        if each.default is not each.empty:
            described["default"] = getattr(each.default, "__name__", None) or _ADDRESS.sub("", repr(each.default))
    kind = "a coroutine function" if inspect.iscoroutinefunction(thing) else "a function"
    return {"kind": kind, "parameters": parameters}
