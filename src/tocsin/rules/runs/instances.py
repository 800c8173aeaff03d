"""A run's graph as it unfolds: a block has one instance, or one for each item of a dynamic block."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from tocsin.model.pipeline import MAX_ITEMS, Block, Pipeline
from tocsin.model.run import Attempt, BlockStatus

# A block, and the item on each of its axes. With None for those, all of the block's instances.
_Key = tuple[str, tuple[int | None, ...] | None]


@dataclass(frozen=True, slots=True)
class Place:
    """Which items an instance is for. An axis holds None if its dynamic block gave no item to stand on."""

    items: dict[str, int | None] = field(default_factory=dict)
    labels: tuple[str, ...] = ()
    index: int = 0  # Tells the block's instances apart.
    breadth: int = 1  # The product of the numbers of items on the way here.
    is_void: bool = False  # A dynamic block returned no items. It only holds its place in the graph.

    @property
    def is_item(self) -> bool:
        return any(index is not None for index in self.items.values())

    @property
    def is_past_limit(self) -> bool:
        return self.breadth > MAX_ITEMS


_NOWHERE = Place()


@dataclass(eq=False, slots=True)
class Instance:
    name: str  # Its attempts are stored under this.
    block: Block
    place: Place
    status: BlockStatus = BlockStatus.PENDING
    latest: Attempt | None = None
    trying_since: datetime | None = None  # The start of its first attempt after the last failure.
    failures: int = 0
    restarts: int = 0
    crashes: int = 0  # The restarts that lost work.
    unmet: int = 1

    @property
    def completed(self) -> Attempt | None:
        return self.latest if self.status is BlockStatus.COMPLETED else None

    @property
    def items(self) -> list[tuple[str, int]]:
        return (self.completed.summary or {}).get("items", []) if self.completed else []

    @property
    def outcome(self) -> bool | None:
        return (self.completed.summary or {}).get("outcome", False) if self.completed else None


class Instances:
    """Makes each instance once its items are known, and calls `on_due` once all that it needs has ended.

    What exists and what is due depend only on what has ended, never on the order of the endings.
    """

    def __init__(self, pipeline: Pipeline, on_due: Callable[[Instance], None]) -> None:
        self.by_name: dict[str, Instance] = {}
        self.pipeline = pipeline
        self._on_due = on_due
        self._of_block: dict[str, list[Instance]] = {name: [] for name in pipeline.by_name}
        self._by_key: dict[_Key, Instance] = {}
        self._unended = dict.fromkeys(pipeline.by_name, 1)  # Instances, and places yet to branch.
        self._ended: set[_Key] = set()
        self._unsorted: set[str] = set()
        self._final_statuses: dict[str, frozenset[BlockStatus]] = {}
        self._waiting: dict[_Key, list[Callable[[], None]]] = defaultdict(list)
        self._watching: dict[_Key, list[Callable[[], None]]] = defaultdict(list)
        # A queue instead of calls: one failure may end a chain of thousands.
        self._agenda = deque[Callable[[], None]](
            partial(self._expand, block, _NOWHERE) for block in pipeline.blocks
        )

    def unfold(self) -> None:
        while self._agenda:
            self._agenda.popleft()()

    def of_block(self, name: str) -> list[Instance]:
        """In the order of the items."""
        found = self._of_block[name]
        if name in self._unsorted:
            self._unsorted.remove(name)
            found.sort(key=lambda each: [index or 0 for index in each.place.items.values()])
        return found

    def statuses_of(self, name: str) -> frozenset[BlockStatus]:
        """Those that any of the block's instances has. Every item of a later block may ask."""
        if (found := self._final_statuses.get(name)) is None:
            found = frozenset(each.status for each in self._of_block[name])
            if self.has_ended(name):
                self._final_statuses[name] = found
        return found

    def beside(self, instance: Instance, name: str) -> Instance:
        """The instance of an earlier block that is for the same items."""
        return self._by_key[self._key(name, instance.place)]

    def needed_by(self, instance: Instance) -> Iterator[Instance | str]:
        """What it comes right after: instances, and the names of blocks of which it takes them all."""
        for key in () if instance.place.is_past_limit else self._needs(instance.block, instance.place):
            if key[1] is None or key in self._by_key:
                yield self._by_key.get(key, key[0])

    def is_gathered(self, name: str) -> bool:
        """Whether the blocks that follow this one take all its instances at once."""
        return self.pipeline.by_name[name].reduce_output and bool(self.pipeline.axes[name])

    def has_ended(self, name: str) -> bool:
        return (name, None) in self._ended

    def end(self, instance: Instance) -> None:
        name = instance.block.uuid
        self._final_statuses.pop(name, None)
        self._release(self._key(name, instance.place))
        self.tell_callbacks(instance)
        self._unended[name] -= 1
        if not self._unended[name]:
            self._release((name, None))

    def tell_callbacks(self, instance: Instance) -> None:
        self._agenda.extend(self._watching.pop(self._key(instance.block.uuid, instance.place), ()))

    def _key(self, name: str, place: Place) -> _Key:
        return name, tuple(place.items[axis] for axis in self.pipeline.axes[name])

    def _release(self, key: _Key) -> None:
        self._ended.add(key)
        self._agenda.extend(self._waiting.pop(key, ()))

    def _after(self, key: _Key, action: Callable[[], None], is_callback: bool = False) -> None:
        if key in self._ended:
            self._agenda.append(action)
        else:
            (self._watching if is_callback else self._waiting)[key].append(action)

    def _expand(self, block: Block, place: Place) -> None:
        left = self.pipeline.axes[block.uuid][len(place.items) :]
        if left and place.is_past_limit:
            self._add(block, replace(place, items=place.items | dict.fromkeys(left)))
        elif left:
            self._after(self._key(left[0], place), partial(self._branch, block, place, left[0]))
        else:
            self._add(block, place)

    def _branch(self, block: Block, place: Place, axis: str) -> None:
        source = self._by_key[self._key(axis, place)]
        count = len(source.items)
        breadth = place.breadth * max(count, 1)
        if not count or breadth > MAX_ITEMS:
            is_void = place.is_void or (not count and source.status is BlockStatus.COMPLETED)
            items, labels = place.items | {axis: None}, (*place.labels, "-")
            self._expand(block, Place(items, labels, place.index, breadth, is_void))
            return
        self._unended[block.uuid] += count - 1
        for number, (label, _) in enumerate(source.items):
            # A nested block's count varies from place to place, so it cannot be the lowest digit.
            index = (
                place.index + place.breadth * number if source.place.items else place.index * count + number
            )
            items, labels = place.items | {axis: number}, (*place.labels, label)
            self._expand(block, Place(items, labels, index, breadth, place.is_void))

    def _add(self, block: Block, place: Place) -> None:
        instance = Instance(
            ":".join([block.uuid, *place.labels]) if place.is_item else block.uuid, block, place
        )
        self.by_name[instance.name] = self._by_key[self._key(block.uuid, place)] = instance
        self._of_block[block.uuid].append(instance)
        self._unsorted.add(block.uuid)
        meet = partial(self._meet, instance)
        for key in () if place.is_past_limit else self._needs(block, place):
            instance.unmet += 1
            self._after(key, meet, is_callback=bool(block.watches))
        meet()

    def _needs(self, block: Block, place: Place) -> Iterator[_Key]:
        if block.watches:
            yield self._key(block.watches, place)
            return
        for name in block.upstream_blocks:
            yield (name, None) if self.is_gathered(name) else self._key(name, place)
        yield from (self._key(name, place) for name in (*block.when, *block.conditions))
        yield from ((name, None) for name in block.reads)

    def _meet(self, instance: Instance) -> None:
        instance.unmet -= 1
        if not instance.unmet:
            self._on_due(instance)
