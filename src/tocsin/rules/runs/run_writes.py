"""What a run's blocks have written to the state, and which of that each block sees.

A block sees the writes of those that it comes after in the graph, so timing decides nothing.
"""

from itertools import count
from typing import NamedTuple

from tocsin.rules.runs.instances import Instance, Instances
from tocsin.rules.runs.run_if import FAILURES
from tocsin.runner.state_values import Writes


class _Write(NamedTuple):
    order: int
    writer: str
    text: str | None


_Seen = dict[str, _Write]


class RunWrites:
    def __init__(self, instances: Instances) -> None:
        self._instances = instances
        self._order = count()
        self._own: dict[Instance | str, _Seen] = {}
        self._latest: _Seen = {}
        self._after: dict[Instance | str, _Seen] = {}  # An instance, or a whole block, that has ended.

    def __bool__(self) -> bool:
        return bool(self._latest)

    def record(self, instance: Instance, writes: Writes) -> None:
        order = next(self._order)
        self._own[instance] = {key: _Write(order, instance.name, text) for key, text in writes.items()}
        self._latest |= self._own[instance]

    def all(self) -> dict[str, str | None]:
        return {key: each.text for key, each in self._latest.items()}

    def seen_by(self, instance: Instance) -> dict[str, str | None]:
        return {key: each.text for key, each in self._before(instance).items()}

    def failed_follower(self) -> str | None:
        """A block that failed after a write. A watermark would then pass over what it did not process."""
        failed = (each for each in self._instances.by_name.values() if each.status in FAILURES)
        return next((each.name for each in failed if not each.block.watches and self._before(each)), None)

    def clash(self, instance: Instance, writes: Writes) -> str | None:
        """Why these may not stand: one would replace a write that the block has not seen."""
        seen = self._before(instance)
        for key in writes:
            if (latest := self._latest.get(key)) != seen.get(key) and latest:
                return (
                    f"block '{latest.writer}' has changed state[{key!r}] too, and neither comes after the "
                    "other: give each its own key, or set it in a block that follows both"
                )
        return None

    def _before(self, instance: Instance) -> _Seen:
        if not self._latest:
            return {}
        stack = self._needs(instance)  # Instead of calls: a chain may hold thousands.
        while stack:
            if (node := stack[-1]) in self._after:
                stack.pop()
            elif unknown := [each for each in self._needs(node) if each not in self._after]:
                stack += unknown
            else:
                self._after[node] = _merged([*self._handed_to(node), self._own.get(node, {})])
        return _merged(self._handed_to(instance))

    def _handed_to(self, node: Instance | str) -> list[_Seen]:
        return [self._after[each] for each in self._needs(node)]

    def _needs(self, node: Instance | str) -> list[Instance | str]:
        instances = self._instances
        return list(instances.of_block(node) if isinstance(node, str) else instances.needed_by(node))


def _merged(parts: list[_Seen]) -> _Seen:
    """The writers of a key follow one another, so the last to end is the one that counts."""
    distinct = list({id(part): part for part in parts if part}.values())
    if len(distinct) == 1:
        return distinct[0]
    merged: _Seen = {}
    for part in distinct:
        merged |= {
            key: each for key, each in part.items() if key not in merged or merged[key].order < each.order
        }
    return merged
