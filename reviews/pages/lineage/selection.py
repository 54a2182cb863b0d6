"""Chooses which nodes are drawn: those near the start, and those that clicks have opened."""

import re
from collections.abc import Sequence

from reviews.pages.lineage.network import Network, Node, Side
from reviews.pages.lineage.state import State

# Of one node's neighbours: how many are shown when it is opened, and how many each click on the rest adds.
AT_FIRST, PER_CLICK = 6, 20
# How many nodes are opened unasked, for each hop, and how many can be drawn at all.
NODES_PER_HOP, MAX_NODES = 40, 250
Branch = tuple[Node, Side]


class Selection:
    def __init__(self, network: Network, starts: Sequence[Node], state: State) -> None:
        self._network, self._state = network, state
        # In the order in which they were reached.
        self.nodes = dict.fromkeys(starts)
        # For each branch that is open, how many of its neighbours it shows.
        self.counts: dict[Branch, int] = {}
        self.is_full = False
        # Worked out apart from the clicks, so that a click changes nothing but its own branch.
        self._unasked = self._near(starts)
        self._walk(starts)

    def hidden(self, node: Node, side: Side) -> list[Node]:
        return [each for each in self._network.neighbours(node, side) if each not in self.nodes]

    def is_found(self, node: Node) -> bool:
        return bool(self._state.find) and self._state.find.casefold() in self._network.details[node].name.casefold()

    def _near(self, starts: Sequence[Node]) -> set[Branch]:
        """Returns the branches within the hops that were asked for, nearest first, as far as there is room."""
        opened, reached = set[Branch](), set(starts)
        frontier = [(node, side) for node in starts for side in Side]
        # A hop is a job and its datasets. A job at the start is the first hop.
        for _ in range(2 * self._state.hops - any(node.is_job for node in starts)):
            self._network.load(node for node, _ in frontier)
            following = []
            for node, side in frontier:
                if (node, side) not in opened and (node.is_job or len(reached) < NODES_PER_HOP * self._state.hops):
                    opened.add((node, side))
                    reached.update(near := self._first(node, side, AT_FIRST))
                    following += [(each, side) for each in near]
            frontier = following
        return opened

    def _walk(self, starts: Sequence[Node]) -> None:
        frontier = list(starts)
        while frontier:
            self._network.load(frontier)
            following = []
            for node, side in ((node, side) for node in frontier for side in Side):
                count = self._state.opened.get(f"{node}-{side}", AT_FIRST * ((node, side) in self._unasked))
                if count:
                    self.counts[node, side] = count
                for each in self._first(node, side, count):
                    if each.is_job:  # a job is never shown without what is on its far side
                        self._unasked.add((each, side))
                    if each in self.nodes:
                        continue
                    if len(self.nodes) < MAX_NODES:
                        self.nodes[each] = None
                        following.append(each)
                    else:
                        self.is_full = True
            frontier = following

    def _first(self, node: Node, side: Side, count: int) -> list[Node]:
        """Returns what the search finds first, then what is in scope, and then the rest by name."""
        if not count:
            return []
        neighbours = self._network.neighbours(node, side)

        def rank(each: Node) -> tuple[bool, bool, bool, str, int]:
            details, beyond = self._network.details[each], self._network.neighbours(each, side) if each.is_job else ()
            is_found = self.is_found(each) or any(map(self.is_found, beyond))
            name = re.sub(r"\d+", lambda digits: digits[0].zfill(20), details.name[:200])
            return not is_found, not details.is_in_scope, not neighbours[each], name, each.pk

        # "1 more" would take the room of that one.
        return sorted(neighbours, key=rank)[: count + (len(neighbours) == count + 1)]
