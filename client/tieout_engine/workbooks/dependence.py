"""Finds all that a cell's value can depend on, whichever way its conditions go."""

from collections.abc import Callable, Iterable, Iterator

from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.book import Block, Book
from tieout_engine.workbooks.parsing import tree_of
from tieout_engine.workbooks.trees import Call, Node, Ref, nodes_in, refs_in


class Precedents:
    def __init__(self, book: Book, refs_of: Callable[[Node], Iterable[Ref]] | None = None) -> None:
        """Follows all of a formula's references, or only those that `refs_of` gives for it."""
        self.book, self._refs_of = book, refs_of or refs_read
        self._direct: dict[Area, list[Area]] = {}

    def behind(self, areas: Iterable[Area]) -> list[Area]:
        """Returns some areas and all those that they depend on, nearest first."""
        found = list(seen := dict.fromkeys(areas))
        for area in found:  # it grows meanwhile
            for each in self.of(area):
                if each not in seen:
                    seen[each] = None
                    found.append(each)
        return found

    def of(self, area: Area) -> list[Area]:
        if area not in self._direct:
            self._direct[area] = [each for block in self.book.blocks_in(area) for each in self._of_block(block, area)]
        return self._direct[area]

    def _of_block(self, block: Block, area: Area) -> Iterator[Area]:
        refs = list(self._refs_of(tree_of(self.book, block)))
        first, last = max(area.top, block.top) - block.top, min(area.bottom, block.bottom) - block.top
        if any(ref.over(first, last).overlaps(block.area) for ref in refs):  # a running total is taken whole
            first, last = 0, block.lanes[-1]
        return (ref.over(first, last) for ref in refs)


def refs_read(tree: Node) -> list[Ref]:
    """Returns a formula's references. SUMIF adds up a range of the size that it tests, whatever size it is given."""
    refs = refs_in(tree)
    for node in nodes_in(tree):
        match node:
            case Call("SUMIF" | "AVERAGEIF", (Ref() as tested, _, Ref() as added)):
                refs.append(Ref(sized_as(added.area, tested.area), (*added.moves[:2], *added.moves[:2])))
    return refs


def sized_as(area: Area, other: Area) -> Area:
    return area._replace(bottom=area.top + other.bottom - other.top, right=area.left + other.right - other.left)
