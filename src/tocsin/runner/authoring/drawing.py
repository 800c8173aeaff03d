"""The graph that a pipeline's function draws by its calls."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from enum import Enum
from typing import Any, Literal

from tocsin.runner.authoring.keys import BlockKeys
from tocsin.runner.authoring.options import Options
from tocsin.runner.authoring.references import DefinitionError, Reference, is_output, outputs_in, replaced
from tocsin.runner.authoring.scope import Scope, place_of_caller

MAX_CALLS = 10_000  # Above the model's limit, which has the better message. This one ends an endless loop.
# How a call takes another's output: as it is or gathered, split into items, or beside that of its own item.
Use = Literal["whole", "items", "each"]
RELATIONS = ("after", "when", "conditions", "reads", "watches", "for_each")

current: ContextVar[Drawing | None] = ContextVar("drawing", default=None)


class Input:
    """Stands in a call's arguments for another call's output."""

    def __init__(self, call: Call, use: Use, path: tuple[Any, ...] = ()) -> None:
        self.call = call
        self.use = use
        self.path = path

    @property
    def axes(self) -> set[Call]:
        """The calls for whose items it repeats the block that takes it."""
        return (
            set() if self.use == "whole" else self.call.axes | ({self.call} if self.use == "items" else set())
        )


class Call:
    """One block. It has a `function` with its arguments, or an `action`: the keys that say what to do."""

    def __init__(self, stem: str, options: Options, function: Any = None, scope: Scope | None = None) -> None:
        self.stem = self.name = options.name_or(stem)
        self.label: str | None = None  # What tells it from the other calls of its stem,
        self.mark: str | None = None  # or else a digest of that.
        self.options = options
        self.place = place_of_caller()
        self.function = function
        self.scope = (scope or Scope()).at_call(function)
        self.takes_context = True  # Whether variables and built-in values fill its other parameters.
        self.action: dict[str, Any] = {}
        self.arguments: dict[str, Any] = {}  # By parameter, with references.
        self.inputs: list[Input] = []  # One for each output in `arguments`, in their order.
        self.after: list[Input] = []
        self.when: dict[Call, bool] = {}
        self.conditions: list[Call] = []
        self.reads: list[Call] = []
        self.watches: Call | None = None
        self.axes: set[Call] = set()
        self.is_dynamic = bool(options.values.get("dynamic"))
        self.is_reduced = bool(options.values.get("reduce_output"))

    @property
    def output(self) -> Reference:
        example = f"{self.stem}()" if self.stem.isidentifier() else "result"
        return Reference(self, example, f"the result of {self.stem}")

    @property
    def identity(self) -> str:
        """The same in every process that draws it."""
        return self.mark or self.name

    def follow(self, outputs: Iterable[Reference]) -> None:
        self.after += [Input(each._source_, "whole") for each in outputs]


class Drawing:
    def __init__(self) -> None:
        self.calls: list[Call] = []

    def call(
        self, call: Call, args: Sequence[Any], kwargs: Mapping[str, Any], repeat: str | None = None
    ) -> Reference:
        """`repeat` is `map` or `product`, which go over the positional arguments."""
        for name, value in call.scope.values().items():
            if isinstance(value, Reference):
                value._refuse_(
                    f"{call.stem} cannot take it from the variable '{name}': pass it as an argument"
                )
        for value in (*args, *kwargs.values()):
            if hasattr(value, "__tocsin_block__"):
                raise DefinitionError(f"{call.stem} is given the block {value.__name__} itself; call it")
        self._relate(call)
        mapped = self._mapped(call, args, repeat) if repeat else {}
        try:
            args, kwargs = beside(call.function, list(mapped), kwargs) if mapped else (args, kwargs)
            bound = inspect.signature(call.function).bind_partial(*args, **kwargs)
        except TypeError as error:
            raise DefinitionError(f"{call.stem}(): {error}") from None

        def note(reference: Reference) -> Reference:
            if is_output(reference):
                use = mapped.get(reference, "each" if reference._source_ is call.watches else "whole")
                call.inputs.append(Input(reference._source_, use, reference._path_))
            return reference

        call.arguments = replaced(dict(bound.arguments), note)
        return self._add(call)

    def act(self, call: Call, action: dict[str, Any], inputs: Sequence[Any] = ()) -> Reference:
        """A block that is not a function. It gets its upstreams' outputs whole."""
        call.action = action
        self._relate(call)
        if (items := call.options.values.get("for_each")) is not None:
            [(reference, use)] = self._mapped(call, [items], "map").items()
            if reference._path_:
                reference, use = self._value(f"{call.stem}_item", reference, "map"), "each"
            call.inputs.append(Input(reference._source_, use))
        for value in inputs:
            if not isinstance(value, Reference):
                raise DefinitionError(f"{call.stem} takes only other blocks' results as its inputs")
            call.inputs.append(Input(self._as_block(value, f"{call.stem}_input", None), "whole"))
        return self._add(call)

    def finish(self) -> None:
        """A block is dynamic, or reduces, for all that follow it. So two uses need a second block."""
        takers: dict[Call, list[Input]] = {}
        for call in self.calls:
            for each in (*call.inputs, *call.after):
                if each.call is not call.watches:
                    takers.setdefault(each.call, []).append(each)
        for call, inputs in takers.items():
            whole = [each for each in inputs if each.use == "whole"]
            split = [each for each in inputs if each.use != "whole"]
            if not call.axes:
                call.is_dynamic = not whole
                if whole and split:
                    self._redirect(split, "items", Input(call, "whole")).is_dynamic = True
            elif whole and call.is_dynamic:
                raise DefinitionError(
                    f"{call.stem} is both repeated and dynamic, so only `.map` can follow it"
                )
            elif whole and split and not call.is_reduced:
                self._redirect(whole, "all", Input(call, "each")).is_reduced = True
            elif whole:
                call.is_reduced = True

    def _redirect(self, inputs: list[Input], suffix: str, source: Input) -> Call:
        call = Call(f"{source.call.stem}_{suffix}", Options({}, BlockKeys), passed_on)
        call.place, call.arguments, call.inputs = source.call.place, {"value": source.call.output}, [source]
        self.calls.insert(self.calls.index(source.call) + 1, call)
        for each in inputs:
            each.call = call
        return call

    def _add(self, call: Call) -> Reference:
        if len(self.calls) >= MAX_CALLS:
            raise DefinitionError(f"the pipeline has made {MAX_CALLS:,} calls; for that many, use `.map`")
        deciders = [*call.when, *call.conditions, *filter(None, [call.watches])]
        call.axes = set[Call]().union(*(each.axes for each in call.inputs), *(each.axes for each in deciders))
        self.calls.append(call)
        return call.output

    def _relate(self, call: Call) -> None:
        given = call.options.values
        call.follow(outputs_in(given.get("after"), "after"))
        call.reads = [each._source_ for each in outputs_in(given.get("reads"), "reads")]
        if len(watched := outputs_in(given.get("watches"), "watches")) > 1:
            raise DefinitionError("a callback watches one block; call it once for each")
        call.watches = watched[0]._source_ if watched else None
        for key in ("when", "conditions"):
            value = given.get(key, ())
            tests = value if isinstance(value, (dict, list, tuple)) else [value]
            for test in tests:
                if not isinstance(test, Reference):
                    raise DefinitionError(f"{key} takes a block's result, or a parameter of the pipeline")
                wanted = tests[test] if isinstance(tests, dict) else True
                if not isinstance(wanted, bool):
                    comparison = Call(f"{call.stem}_condition", Options({}, BlockKeys), is_equal)
                    repeat = "map" if is_output(test) and test._source_.axes else None
                    block, wanted = self.call(comparison, [test], {"wanted": wanted}, repeat)._source_, True
                else:
                    block = self._as_block(test, f"{call.stem}_condition", "map")
                if key == "when":
                    call.when[block] = wanted
                elif wanted:
                    call.conditions.append(block)
                else:
                    raise DefinitionError(
                        "conditions must all say yes; to run on a no, write when={...: False}"
                    )

    def _as_block(self, reference: Reference, stem: str, repeat: str | None) -> Call:
        """A parameter, or a part of an output, becomes the output of a block."""
        if not is_output(reference) or reference._path_:
            is_repeated = is_output(reference) and reference._source_.axes
            stem = stem if is_output(reference) or reference._path_ else f"{reference._source_}_value"
            reference = self._value(stem, reference, repeat if is_repeated else None)
        block: Call = reference._source_
        return block

    def _value(self, stem: str, value: Any, repeat: str | None = None) -> Reference:
        return self.call(Call(stem, Options({}, BlockKeys), passed_on), [value], {}, repeat)

    def _mapped(self, call: Call, args: Sequence[Any], repeat: str) -> dict[Reference, Use]:
        if not args:
            raise DefinitionError(
                f"write the list to go over as a positional argument: {call.stem}.map(items)"
            )
        mapped = dict(self._items(call, each) for each in args)
        axes = [Input(each._source_, use).axes for each, use in mapped.items()]
        if repeat == "map" and set[Call]().union(*axes) not in axes:
            raise DefinitionError(
                f"{call.stem}.map is given several lists. Pass what each item shares by keyword; for every "
                f"pair, write {call.stem}.product(a, b); to pair them in order, return pairs from one block"
            )
        return mapped

    def _items(self, call: Call, value: Any) -> tuple[Reference, Use]:
        """A new reference each time, since the same output may also be passed whole."""
        source = value._source_ if is_output(value) else None
        if source and (source.is_dynamic or (source.axes and not source.is_reduced)):
            same = Reference(source, value._example_, value._what_, value._path_)
            return same, "items" if source.is_dynamic else "each"
        if source and not value._path_ and not source.axes:
            return source.output, "items"
        if not isinstance(value, Reference):
            if isinstance(value, (str, bytes)) or not isinstance(value, Iterable):
                kind = type(value).__name__
                raise DefinitionError(
                    f"{call.stem} cannot be repeated for a {kind}; pass a constant by keyword"
                )
            value = value if isinstance(value, dict) or hasattr(value, "columns") else list(value)
        return self._value(f"{call.stem}_items", value), "items"


def beside(function: Any, items: Sequence[Any], shared: Mapping[str, Any]) -> tuple[Sequence[Any], Any]:
    """The arguments for one item. The items go to the first parameters that no keyword has taken."""
    parameters = inspect.signature(function).parameters
    if shared.keys().isdisjoint(list(parameters)[: len(items)]):
        return items, shared
    free = [
        name
        for name, each in parameters.items()
        if name not in shared and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    ]
    return (items, shared) if len(free) < len(items) else ((), {**dict(zip(free, items)), **shared})


def passed_on(value: Any) -> Any:
    return value


def is_equal(value: Any, wanted: Any) -> bool:
    """A member of an Enum is equal to its value."""
    left, right = (each.value if isinstance(each, Enum) else each for each in (value, wanted))
    return bool(left == right)
