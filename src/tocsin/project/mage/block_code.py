"""Reading a Mage block's Python without running it: what it imports, and what it expects of its machine."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_CONTAINER_HOME = "/home/src"


class Import(NamedTuple):
    line: int
    module: str
    member: str | None


@dataclass(frozen=True)
class Code:
    imports: list[Import]  # Only those that always execute.
    container_paths: list[tuple[int, str]]
    secrets: list[tuple[int, str]]
    decorators: set[str]


def read(path: Path) -> Code:
    """Raises SyntaxError or OSError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(path.read_bytes())
    nodes = list(ast.walk(tree))
    return Code(
        list(_imports(tree)),
        [
            (node.lineno, node.value)
            for node in nodes
            if isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and f"{node.value}/".startswith(f"{_CONTAINER_HOME}/")
        ],
        [
            (node.lineno, str(node.args[0].value))
            for node in nodes
            if isinstance(node, ast.Call)
            and _last_name(node.func) == "get_secret_value"
            and node.args
            and isinstance(node.args[0], ast.Constant)
        ],
        {_last_name(each) for node in nodes for each in getattr(node, "decorator_list", ())}
        | {_last_name(node.func) for node in nodes if isinstance(node, ast.Call)},
    )


def _imports(tree: ast.Module) -> Iterator[Import]:
    """It stops where the code changes `sys.path`: what can be found after that is not known."""
    for node in tree.body:
        if isinstance(node, ast.Import):
            yield from (Import(node.lineno, alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (Import(node.lineno, node.module, alias.name) for alias in node.names)
        elif not isinstance(node, ast.FunctionDef) and "sys.path" in ast.unparse(node):
            return


def _last_name(node: ast.expr) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")
