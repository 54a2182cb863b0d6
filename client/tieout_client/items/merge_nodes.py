"""Defines the nodes that make one item of several: the join and the aggregate."""

from dataclasses import dataclass, field
from numbers import Number
from typing import Any

from tieout_client.items.identity import correlation_id
from tieout_client.items.recorder import Tag
from tieout_client.items.steps import FAILED, Flow, Function, Parent, Step
from tieout_engine.item_outcomes import Outcome


@dataclass(slots=True)
class _Row:
    item: Any
    position: int
    tag: Tag | None
    outputs: int = 0

    def name(self) -> str:
        # Escaped, so that a+b with c and a with b+c do not get the same id.
        return self.tag.id.replace("\\", "\\\\").replace("+", "\\+") if self.tag else f"\\{self.position}"


@dataclass(eq=False, kw_only=True)
class Join(Step):
    """Joins two streams, holding the right and streaming the left. It needs those rows anyway, so no cap applies."""

    kind = "join"
    on: Function
    right_on: Function
    keep_unmatched: bool

    async def flow(self) -> Flow:
        table: dict[Any, list[_Row]] = {}
        position = 0
        async with self.read(1) as inputs:
            async for item, tag in inputs:
                await self.attempt(self._hold, (table, _Row(item, position, tag)), [item], [tag])
                position += 1
        position = 0
        async with self.read() as inputs:
            async for item, tag in inputs:
                left = _Row(item, position, tag)
                position += 1
                pairs, retries = await self.attempt(self._match, (table, item), [item], [tag])
                if pairs is FAILED:
                    continue
                for output, right in pairs:
                    rows = [left, right] if right else [left]
                    for row in rows:
                        row.outputs += 1
                    name = "+".join([row.name() for row in rows]) if tag or (right and right.tag) else ""
                    parents = [(row.position, row.tag) for row in rows]
                    yield output, self.new_item(output, parents, name, Outcome.JOINED, retries=retries)
                self.release(tag, Outcome.JOINED, left.outputs, retries)
        for rows in table.values():
            for row in rows:
                self.release(row.tag, Outcome.JOINED, row.outputs)

    async def _hold(self, table: dict[Any, list[_Row]], row: _Row) -> None:
        table.setdefault(await self.call(self.right_on, row.item), []).append(row)

    async def _match(self, table: dict[Any, list[_Row]], item: Any) -> list[tuple[Any, _Row | None]]:
        rows = table.get(await self.call(self.on, item), [])
        if not rows and self.keep_unmatched:
            return [(await self.call(self.function, item, None), None)]
        return [(await self.call(self.function, item, row.item), row) for row in rows]


@dataclass(slots=True)
class _Group:
    total: Any
    count: int = 0
    tainted: bool = False
    parents: list[Parent] = field(default_factory=list)
    retried: dict[int, int] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class Aggregate(Step):
    kind = "aggregate"
    by: Function
    initial: Function
    finish: Function

    async def flow(self) -> Flow:
        groups: dict[Any, _Group] = {}
        position, held = -1, 0
        async with self.read() as inputs:
            async for item, tag in inputs:
                position += 1
                group, retries = await self.attempt(self._add, (groups, item), [item], [tag])
                if group is FAILED or not tag:
                    continue
                # A group's first parent is held even past the cap, so that the group is still tracked.
                if self.must_degrade(held + 1) and group.parents:
                    self.release(tag, Outcome.AGGREGATED, 1, retries, guessed=True)
                    continue
                held += 1
                group.parents.append((position, tag))
                if retries:
                    group.retried[position] = retries
        for value, group in groups.items():
            tags, pair = (tag for _, tag in group.parents), (value, group.total)
            output, retries = await self.attempt(self.call, (self.finish, *pair), [pair], tags)
            if output is FAILED:
                continue
            name = correlation_id(value)
            born = self.new_item(
                output,
                group.parents,
                name,
                Outcome.AGGREGATED,
                inputs=group.count,
                guessed=group.tainted,
                retries=retries,
            )
            for position, tag in group.parents:
                self.release(tag, Outcome.AGGREGATED, 1, group.retried.get(position, 0))
            yield output, born

    async def _add(self, groups: dict[Any, _Group], item: Any) -> _Group:
        value = await self.call(self.by, item)
        group = groups.get(value) or _Group(await self.call(self.initial))
        try:
            group.total = await self.call(self.function, group.total, item)
        except Exception:
            # The item may be in the total already, though its record will say that it was left out.
            group.tainted |= not _is_immutable(group.total)
            raise
        group.count += 1
        groups[value] = group  # only now, so that a skipped item leaves no empty group
        return group


def _is_immutable(total: object) -> bool:
    return all(map(_is_immutable, total)) if isinstance(total, tuple) else isinstance(total, Number | str | None)
