"""Whether the functions that blocks name are in the project, and fit their blocks. Nothing is imported."""

import ast
import symtable
import warnings
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from tocsin.model.errors import Fault, suggestion
from tocsin.model.fields import RESERVED_VARIABLES
from tocsin.model.pipeline import Block, Pipeline
from tocsin.project.triggers import TriggersFile

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Functions:
    """Only warnings: the project's interpreter may have other syntax, and modules that we cannot see."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._names_in = cache(_names_in)

    def faults(
        self, pipeline: Pipeline, triggers: TriggersFile, from_parents: Collection[str] = ()
    ) -> Iterator[Fault]:
        """`from_parents` are the variables that `run_pipeline` blocks give it."""
        definitions = [entry.definition for entry in triggers.entries.values() if entry.definition]
        variables = {
            *pipeline.declared,
            *from_parents,
            *(name for each in definitions for name in each.variables),
        }
        for index, block in enumerate(pipeline.blocks):
            if block.function:
                module, attributes = block.function.split(":")
                messages = [self._fault(module, attributes), *self._clashes(pipeline, block, variables)]
                yield from (
                    Fault(("blocks", index, "function"), each, "warning") for each in messages if each
                )

    def _file_of(self, module: str) -> Path | None:
        place = self._root.joinpath(*module.split("."))
        return next(filter(Path.is_file, (place / "__init__.py", place.with_suffix(".py"))), None)

    def _function_of(self, block: Block) -> _Function | None:
        module, _, attributes = (block.function or "").partition(":")
        return _definition(self._file_of(module), attributes) if module else None

    def _clashes(self, pipeline: Pipeline, block: Block, variables: Collection[str]) -> Iterator[str]:
        """The parameters that get a value where an output may have been meant."""
        upstreams = [block.watches] if block.watches else block.upstream_blocks
        if not upstreams or (function := self._function_of(block)) is None:
            return
        kinds = dict.fromkeys(variables, "variable") | dict.fromkeys(RESERVED_VARIABLES, "built-in value")
        positional = _positional(function)
        names = {*positional, *(each.arg for each in function.args.kwonlyargs)}
        for name in (each for each in upstreams if each in names and each in kinds):
            gets = f"the parameter '{name}' gets the {kinds[name]}"
            yield f"{gets}, not that block's output; rename one of them"
        if function.args.vararg or block.watches:
            return
        by_place = [each for each in positional if each not in upstreams]
        spare = [each for each in upstreams if each not in names or each in kinds]
        left_out = spare[sum(each not in kinds for each in by_place) :]
        lost = (each for each in left_out if each not in names and self._has_output(pipeline.by_name[each]))
        if (name := next(filter(kinds.__contains__, by_place), "")) and (upstream := next(lost, None)):
            yield (
                f"the parameter '{name}' gets the {kinds[name]}, and none gets the output of '{upstream}'; "
                f"rename it or, if that is meant, write `*, {name}`"
            )

    def _has_output(self, block: Block) -> bool:
        """As far as its text shows. A sensor's is only its answer."""
        if block.check_every:
            return False
        if block.command:
            return "TOCSIN_OUTPUT" in str(block.command)
        if function := self._function_of(block):
            return _returns_a_value(function)
        return block.kind == "mage" and block.type in ("data_loader", "transformer")

    def _fault(self, module: str, attributes: str) -> str | None:
        place, name = self._root.joinpath(*module.split(".")), attributes.partition(".")[0]
        if (file := self._file_of(module)) is None:
            return self._misspelt(place)
        try:
            names = self._names_in(file)
        except SyntaxError as error:
            return f"{file.relative_to(self._root)}:{error.lineno} is not valid Python: {error.msg}"
        except (OSError, ValueError, RecursionError):
            return None  # The run will say more than we could.
        if names is None or name in names:
            return None
        return f"{file.relative_to(self._root)} has no function '{name}'{suggestion(name, names)}"

    def _misspelt(self, place: Path) -> str | None:
        """With nothing like it in the project, it is taken for an installed library."""
        hint = suggestion(place.name, [each.stem for each in place.parent.glob("*.py")])
        return f"there is no file {place.relative_to(self._root)}.py{hint}" if hint else None


def _definition(file: Path | None, attributes: str) -> _Function | None:
    """None if the file does not show it."""
    try:
        body = _parsed(file).body if file else []
    except (SyntaxError, OSError, ValueError, RecursionError):
        return None
    node = None
    for name in attributes.split("."):
        node = next((each for each in reversed(body) if getattr(each, "name", None) == name), None)
        body = getattr(node, "body", [])
    return node if isinstance(node, _Function) else None


def _positional(function: _Function) -> list[str]:
    is_bound = any(getattr(each, "id", None) == "classmethod" for each in function.decorator_list)
    return [each.arg for each in (*function.args.posonlyargs, *function.args.args)][is_bound:]


def _returns_a_value(function: _Function) -> bool:
    nodes = list[ast.AST](function.body)
    for node in nodes:
        if isinstance(node, ast.Yield | ast.YieldFrom) or (isinstance(node, ast.Return) and node.value):
            return True
        if not isinstance(node, _Function | ast.Lambda):
            nodes += ast.iter_child_nodes(node)
    return False


def _parsed(file: Path) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(file.read_bytes())


def _names_in(file: Path) -> list[str] | None:
    """None if the module may get names in a way that its text does not show."""
    tree = _parsed(file)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        names = list(symtable.symtable(ast.unparse(tree), file.name, "exec").get_identifiers())
    has_star = any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree))
    return None if has_star or {"__getattr__", "globals"} & {*names} else names
