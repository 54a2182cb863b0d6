"""The API. A request that was valid has to stay so, and a reply has to have all that it had."""

import json
import re

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.renderers import OpenApiJsonRenderer

_LOWER_BOUNDS, _UPPER_BOUNDS = ("minimum", "minLength", "minItems"), ("maximum", "maxLength", "maxItems")
_IN_PATH = re.compile(r"\{([^}]*)\}")


def describe():
    return json.loads(OpenApiJsonRenderer().render(SchemaGenerator().get_schema(public=True)))


def breaks(old, new):
    return list(_Comparison(old, new).operations())


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new, self.inside = old, new, set()

    def operations(self):
        known = {_IN_PATH.sub("{}", path): path for path in self.new["paths"]}
        for path, methods in self.old["paths"].items():
            new_path = known.get(_IN_PATH.sub("{}", path))
            for method, was in methods.items():
                where = f"{method.upper()} {path}"
                if (now := self.new["paths"].get(new_path, {}).get(method)) is None:
                    yield f"{where} is gone"
                    continue
                yield from self.parameters(where, _parameters_of(path, was), _parameters_of(new_path, now))
                yield from self.request(where, was.get("requestBody", {}), now.get("requestBody", {}))
                for status, reply in was["responses"].items():
                    if status not in now["responses"]:
                        yield f"{where}: status {status} is gone"
                    else:
                        yield from self.content(f"{where}: reply {status}", reply, now["responses"][status], False)

    def parameters(self, where, old, new):
        for name, was in old.items():
            if name not in new:
                yield f"{where}: {name} is gone"
            else:
                yield from self.schema(f"{where}: {name}", was["schema"], new[name]["schema"], True)
        for name, now in new.items():
            if now.get("required") and not old.get(name, {}).get("required"):
                yield f"{where}: {name} has become required"

    def request(self, where, was, now):
        if now.get("required") and not was.get("required"):
            yield f"{where}: body has become required"
        yield from self.content(f"{where}: body", was, now, True)

    def content(self, where, was, now, is_request):
        for media, described in was.get("content", {}).items():
            if media not in now.get("content", {}):
                yield f"{where} as {media} is gone"
            else:
                yield from self.schema(where, described["schema"], now["content"][media]["schema"], is_request)

    def schema(self, where, was, now, is_request):
        if (pair := (id(was), id(now), is_request)) in self.inside:  # a schema that holds itself
            return
        self.inside.add(pair)
        yield from list(self.resolved(where, _resolve(was, self.old), _resolve(now, self.new), is_request))
        self.inside.remove(pair)

    def resolved(self, where, was, now, is_request):
        if "oneOf" in was or "oneOf" in now:
            # What is sent needs some form that takes it, and what comes back some form that was expected.
            olds, news = was.get("oneOf", [was]), now.get("oneOf", [now])
            fits = [[not list(self.schema(where, old, new, is_request)) for new in news] for old in olds]
            if not all(map(any, fits if is_request else zip(*fits, strict=True))):
                yield f"{where} has other forms"
            return
        # A reply may come to state a type that it left open, and a request to leave it open.
        loose = now if is_request else was
        compared = ["type"] if was.get("type") == "integer" else ["type", "format"]  # its width is the database's
        if any(name in loose and was.get(name) != now.get(name) for name in compared):
            yield f"{where} has changed its type"
            return
        if "enum" in now and (lost := [each for each in was.get("enum", ()) if each not in now["enum"]]):
            yield f"{where} has lost the value {lost[0]!r}"
        yield from (_narrowed if is_request else _loosened)(where, was, now)
        yield from self.fields(where, was, now, is_request)
        for name in ("items", "additionalProperties"):
            if isinstance(was.get(name), dict):
                yield from self.schema(f"{where}[]", was[name], now.get(name) or {}, is_request)

    def fields(self, where, was, now, is_request):
        old, new = _fields_of(was, is_request), _fields_of(now, is_request)
        required_then, required_now = old.keys() & was.get("required", ()), new.keys() & now.get("required", ())
        for name in old:
            if name not in new:
                yield f"{where}.{name} is gone"
            else:
                yield from self.schema(f"{where}.{name}", old[name], new[name], is_request)
        if is_request:
            yield from (f"{where}.{name} has become required" for name in sorted(required_now - required_then))
        else:
            yield from (f"{where}.{name} may be missing" for name in sorted(required_then & new.keys() - required_now))


def _narrowed(where, was, now):
    if was.get("nullable") and not now.get("nullable"):
        yield f"{where} can no longer be null"
    if "default" in was and now.get("default") != was["default"]:
        yield f"{where} no longer defaults to {was['default']!r}"
    if (
        any(name in now and (name not in was or now[name] > was[name]) for name in _LOWER_BOUNDS)
        or any(name in now and (name not in was or now[name] < was[name]) for name in _UPPER_BOUNDS)
        or now.get("pattern") not in (None, was.get("pattern"))
        or ("enum" in now and "enum" not in was)
    ):
        yield f"{where} takes fewer values"


def _loosened(where, was, now):
    if now.get("nullable") and not was.get("nullable"):
        yield f"{where} may be null"


def _parameters_of(path, operation):
    """One in the path goes by its number, since its name is never sent."""
    numbers = {name: number for number, name in enumerate(_IN_PATH.findall(path), 1)}
    return {
        f"{each['in']} parameter {numbers[each['name']] if each['in'] == 'path' else each['name']}": each
        for each in operation.get("parameters", ())
    }


def _fields_of(schema, is_request):
    unused = "readOnly" if is_request else "writeOnly"
    return {name: each for name, each in schema.get("properties", {}).items() if not each.get(unused)}


def _resolve(schema, document):
    if "$ref" in schema:
        return _resolve(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], document)
    if "allOf" in schema:
        [only] = schema["allOf"]  # as drf-spectacular writes a reference with remarks
        return _resolve(only, document) | {name: each for name, each in schema.items() if name != "allOf"}
    return schema
