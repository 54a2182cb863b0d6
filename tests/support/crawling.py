"""Follows every link that the pages offer to one person."""

import re
from collections import Counter
from html import unescape
from urllib.parse import parse_qs, urljoin, urlsplit

from django.urls import resolve

from lineage_app.core.work.models import Work
from tests.support.bank import settle

_LINK = re.compile(r'<a\s[^>]*?\bhref="([^"#]+)')


def crawl(person, *, start=("/",), of_each_kind=2):
    """Yields each address, the page that offered it, and its response.

    Addresses are of one kind if they share their route, the route that offered them, and their parameters' names.
    """
    waiting, seen, kinds = [(each, "/") for each in start], set(start), Counter()
    for address, offered_by in waiting:
        response = person.browser.get(address, follow=True)
        if Work.objects.exists():  # the page asked for a study
            settle()
            response = person.browser.get(address, follow=True)
        yield address, offered_by, response
        is_a_page = response.status_code == 200 and response["Content-Type"].startswith("text/html")
        for link in _LINK.findall(response.text) if is_a_page else ():
            parts = urlsplit(link := urljoin(address, unescape(link)))
            if parts.netloc or link in seen or re.search(r"-(sort|page)=|=xlsx", parts.query):
                continue
            kind = resolve(parts.path).view_name, resolve(urlsplit(address).path).view_name, *parse_qs(parts.query)
            kinds[kind] += 1
            if kinds[kind] <= of_each_kind:
                seen.add(link)
                waiting.append((link, address))
