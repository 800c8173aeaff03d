"""The instances that may start, in the order in which their blocks became ready."""

from collections import OrderedDict
from collections.abc import Callable

from tocsin.model.pipeline import Block
from tocsin.rules.runs.instances import Instance


class ReadyInstances:
    """They are kept by block, so that passing over a block passes over its thousands of items at once."""

    def __init__(self) -> None:
        # A plain dict is slow to find its first entry once many have been taken from the front.
        self._by_block: OrderedDict[str, OrderedDict[Instance, None]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._by_block)

    def __contains__(self, instance: Instance) -> bool:
        return instance in self._by_block.get(instance.block.uuid, ())

    def add(self, instance: Instance) -> None:
        self._by_block.setdefault(instance.block.uuid, OrderedDict())[instance] = None

    def discard(self, instance: Instance) -> None:
        if (ready := self._by_block.get(instance.block.uuid)) is not None:
            ready.pop(instance, None)
            if not ready:
                del self._by_block[instance.block.uuid]

    def first(self, allows: Callable[[Block], bool]) -> Instance | None:
        firsts = (next(iter(ready)) for ready in self._by_block.values())
        return next((instance for instance in firsts if allows(instance.block)), None)
