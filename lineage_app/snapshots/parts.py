"""Looks up which files lie under a list of parts, and which lists lie above a file. Each takes a query a level."""

from collections.abc import Iterable, Mapping

from django.db.models import Sum

from lineage_app.snapshots import store
from lineage_app.snapshots.models import Part, Snapshot
from tieout_engine.text import counted

# For each of some files, the next ones down or up.
Links = dict[str, set[str]]


def files_under(names: Iterable[str]) -> set[str]:
    """Returns these snapshots with all that they name, at any depth: parts, further lists, and deleted rows."""
    return reached(names := set(names), links_down(names))


def lists_above(names: Iterable[str]) -> set[str]:
    """Returns these files with every list that has any of them, at any depth."""
    return reached(names := set(names), links_up(names))


def lists_awaiting(names: Iterable[str]) -> set[str]:
    """Returns the lists that wait for any of these files, at any depth."""
    return set().union(*_links(set(names), "name", "list", is_awaited=True).values())


def total_size(names: Iterable[str]) -> int:
    return Snapshot.objects.filter(name__among=files_under(names)).aggregate(size=Sum("size"))["size"] or 0


def links_down(names: Iterable[str]) -> Links:
    return _links(set(names), "list", "name")


def links_up(names: Iterable[str]) -> Links:
    return _links(set(names), "name", "list")


def reached(names: Iterable[str], links: Mapping[str, set[str]]) -> set[str]:
    """Returns the names with all that the links lead to from them."""
    found = set(level := set(names))
    while level := {each for name in level for each in links.get(name, ())} - found:
        found |= level
    return found


def turned(links: Mapping[str, set[str]]) -> Links:
    """Returns the links the other way round."""
    back: Links = {}
    for name, others in links.items():
        for other in others:
            back.setdefault(other, set()).add(name)
    return back


def lacking(name: str) -> list[str]:
    """Returns the files that a list itself names, and that are not stored whole and with all of their own parts."""
    links = links_down([name])
    under = reached([name], links) - {name}
    awaited = set(Part.objects.filter(list__among=links, is_awaited=True).values_list("name", flat=True))
    faulty = awaited | {each for each in under - awaited if not store.is_intact(each)}
    return sorted(reached(faulty, turned(links)) & links.get(name, set()))


def awaited_by(name: str) -> list[str]:
    """Returns the files under a list that have yet to be uploaded."""
    awaited = Part.objects.filter(list__among=links_down([name]), is_awaited=True).values_list("list", "name")
    return sorted({part for _, part in awaited} - {incomplete for incomplete, _ in awaited})


def why_not_stored(name: str) -> str:
    """Returns what keeps a snapshot that has not expired from being stored, as the end of a sentence."""
    if not (awaited := awaited_by(name)):
        return "has not been uploaded"
    return f"is waiting for {counted(len(awaited), 'part')}{', such as' if awaited[1:] else ','} {awaited[0]}"


def _links(level: set[str], start: str, end: str, **only: bool) -> Links:
    links: Links = {}
    seen = set(level)
    while level:
        for one, other in Part.objects.filter(**{f"{start}__among": level}, **only).values_list(start, end):
            links.setdefault(one, set()).add(other)
        level = {other for one in level for other in links.get(one, ())} - seen
        seen |= level
    return links
