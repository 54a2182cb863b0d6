"""The addresses outside the API: pages, which are pasted into workpapers, and probes."""

import re

from django.urls import URLResolver, get_resolver


def describe():
    return sorted({f"/{each}" for each in _patterns(get_resolver()) if not each.startswith(("api/v1/", "^"))})


def breaks(old, new):
    known = set(map(_unnamed, new))
    return [f"{address} is gone" for address in old if _unnamed(address) not in known]


def _patterns(resolver):
    for each in resolver.url_patterns:
        for rest in _patterns(each) if isinstance(each, URLResolver) else [""]:
            yield f"{each.pattern}{rest}"


def _unnamed(address):
    return re.sub(r"<[^>]*>", "<>", address)
