"""A program that was written for a release works with today's code."""

import argparse
import copy
import json
import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, reduce
from operator import getitem

import pytest

from tests.releases import FOLDER, RELEASES
from tests.releases.interfaces import INTERFACES, addresses, client, commands, openapi
from tieout_engine.versions import RELEASE

GONE = object()
FILE = ("paths", "/api/v1/reports/{slug}/filings", "post")
LINE = ("paths", "/api/v1/filings/{filing_id}/lines/{code}", "get")
TRACE = ("paths", "/api/v1/trace", "get")
BODY = ("requestBody", "content", "application/json", "schema")
REPLY = ("responses", "200", "content", "application/json", "schema")


# A report has no text line, and no other currency, until someone defines one.
ONLY_FOR_NEW_REPORTS = re.compile(
    r"/filings/.*\.(filed|before|after) has changed its type|(lines\[\]|\.line)\.(dataset|column) may be (null|missing)"
    r"|/preview: .*values\[\]\.amount may be null|/comparison: .*\.difference may be null"
)


@cache
def recorded(release, name):
    return json.loads((FOLDER / release / f"{name}.json").read_text())


@cache
def today(name):
    return INTERFACES[name].describe()


def test_this_release_has_its_fixtures():
    assert RELEASE in RELEASES, "Record them: python -m tests.releases"


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", INTERFACES)
def test_nothing_that_was_released_is_broken(name, release):
    assert recorded(release, name)
    breaks = INTERFACES[name].breaks(recorded(release, name), today(name))
    assert "\n".join(each for each in breaks if not ONLY_FOR_NEW_REPORTS.search(each)) == ""


def api_breaks(*path, to):
    """Those of the first release's schema with one change. References on the way are followed."""
    old = recorded("1.0.0", "openapi")
    new = copy.deepcopy(old)

    def step(node, key):
        found = node[key]
        return reduce(getitem, found["$ref"].split("/")[1:], new) if "$ref" in found else found

    parent, last = reduce(step, path[:-1], new), path[-1]
    if to is GONE:
        del parent[last]
    else:
        parent[last] = to(parent[last]) if callable(to) else to
    return "\n".join(openapi.breaks(old, new))


def adding(*more):
    return lambda listed: [*listed, *more]


def parameter(is_required):
    return {"in": "query", "name": "extra", "required": is_required, "schema": {"type": "string"}}


@pytest.mark.parametrize(
    ("path", "to", "words"),
    [
        (LINE[:2], GONE, "GET /api/v1/filings/{filing_id}/lines/{code} is gone"),
        (FILE, GONE, "POST /api/v1/reports/{slug}/filings is gone"),
        ((*TRACE, "parameters"), [], "query parameter depth is gone"),
        ((*TRACE, "parameters"), adding(parameter(True)), "query parameter extra has become required"),
        ((*LINE, "parameters", 0, "schema"), {"type": "boolean"}, "has changed its type"),
        ((*FILE, "responses", "201"), GONE, "status 201 is gone"),
        ((*LINE, *REPLY[:-1]), GONE, "as application/json is gone"),
        ((*LINE, *REPLY, "properties", "filed"), GONE, "reply 200.filed is gone"),
        ((*LINE, *REPLY, "properties", "filed", "type"), "number", "reply 200.filed has changed its type"),
        ((*LINE, *REPLY, "properties", "filed", "nullable"), True, "reply 200.filed may be null"),
        ((*LINE, *REPLY, "required"), [], "reply 200.filed may be missing"),
        ((*LINE, *REPLY, "properties", "hops", "items", "properties", "run_id"), GONE, "hops[].run_id is gone"),
        ((*LINE, *REPLY, "properties", "status"), {"type": "string", "enum": []}, "status has lost the value"),
        ((*FILE, *BODY, "required"), adding("runs"), "body.runs has become required"),
        ((*FILE, *BODY, "properties", "runs"), GONE, "body.runs is gone"),
        ((*FILE, *BODY, "properties", "entity", "maxLength"), 3, "body.entity takes fewer values"),
        ((*FILE, *BODY, "properties", "entity"), {"oneOf": [{"type": "integer"}]}, "body.entity has other forms"),
    ],
)
def test_a_break_in_the_api_is_named(path, to, words):
    assert words in api_breaks(*path, to=to)


@pytest.mark.parametrize(
    ("path", "to"),
    [
        (("paths", "/api/v1/extra"), {"get": {"responses": {}}}),
        ((*TRACE, "parameters"), adding(parameter(False))),
        ((*LINE, "responses", "202"), {}),
        ((*LINE, *REPLY, "properties", "extra"), {"type": "string"}),
        ((*FILE, *BODY, "properties", "extra"), {"type": "object", "required": ["a"], "properties": {"a": {}}}),
        ((*FILE, *BODY, "properties", "entity", "maxLength"), 10**6),
        ((*FILE, *BODY, "required"), []),
    ],
)
def test_the_api_may_grow(path, to):
    assert api_breaks(*path, to=to) == ""


def test_a_page_may_be_added_and_not_moved():
    assert addresses.breaks(["/runs/<int:pk>"], ["/runs/<str:run>", "/jobs"]) == []
    assert addresses.breaks(["/runs/<int:pk>"], ["/run/<int:pk>"]) == ["/runs/<int:pk> is gone"]


def test_a_command_may_gain_options_and_nothing_else():
    usual = {"file": {}, "--port": {"default": 80}, "--role": {"choices": ["a", "b"]}}

    def described(changes):
        parser = argparse.ArgumentParser()
        for name, options in (usual | changes).items():
            if options is not GONE:
                parser.add_argument(name, **options)
        return {"run": commands.describe_one(parser)}

    old = described({})
    assert commands.breaks(old, described({"--new": {}, "more": {"nargs": "?"}, "--role": {}})) == []
    assert commands.breaks(old, {}) == ["run is gone"]
    for changes, words in [
        ({"--port": GONE}, "--port is gone"),
        ({"file": GONE}, "argument 1 is gone"),
        ({"more": {}}, "argument 2 has become required"),
        ({"--new": {"required": True}}, "--new has become required"),
        ({"--port": {"default": 81}}, "--port no longer defaults to 80"),
        ({"--port": {"default": 80, "nargs": 2}}, "--port takes its values another way"),
        ({"--role": {"choices": ["a"]}}, "--role has fewer choices"),
    ]:
        assert commands.breaks(old, described(changes)) == [f"run: {words}"]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (lambda a, b=1, more=0, *, c=2, extra=0, **rest: None, []),
        (lambda a, b=1, c=2: None, []),
        (lambda a, b=1: None, ["f: c is gone"]),
        (lambda a, more=0, b=1, *, c=2: None, ["f: b has moved"]),
        (lambda a, *, b=1, c=2: None, ["f: b is passed another way"]),
        (lambda a, b, *, c=2: None, ["f: b no longer defaults to 1"]),
        (lambda a, b=1, *, c=2, extra: None, ["f: extra is new and required"]),
        (3, ["f was a function, and is an attribute"]),
    ],
)
def test_a_function_may_gain_optional_parameters_and_nothing_else(new, expected):
    old = client.describe_one("f", lambda a, b=1, *, c=2: None)
    assert client.breaks(old, client.describe_one("f", new)) == expected


def test_a_class_keeps_its_members_and_an_enum_its_values():
    class Old:
        def __init__(self, path):
            self.id, self.inputs, self._own = 1, {}, path

        def output(self): ...

    @dataclass
    class New:
        path: str
        id: int = 1

    def breaks(old, new):
        return client.breaks(client.describe_one("C", old), client.describe_one("C", new))

    assert breaks(Old, New) == ["C.inputs is gone", "C.output is gone"]
    assert breaks(IntEnum("E", "A"), IntEnum("E", "B A")) == ["C.A was the value 1, and is the value 2"]
