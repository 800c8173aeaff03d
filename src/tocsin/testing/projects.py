"""Finding the project that a test means, and leaving the test's process as it was."""

import builtins
import functools
import io
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from tocsin.executors.in_process import variables_set_by
from tocsin.model.errors import InvalidError, TocsinError
from tocsin.project import env_file, layout
from tocsin.runner import project_imports
from tocsin.runner.authoring.api import PipelineFunction

P = ParamSpec("P")
T = TypeVar("T")
Folder = str | os.PathLike[str]


def with_short_errors(function: Callable[P, T]) -> Callable[P, T]:
    """A mistake in a test is shown at the test's line."""

    @functools.wraps(function)
    def wrapper(*arguments: P.args, **options: P.kwargs) -> T:
        __tracebackhide__ = True
        try:
            return function(*arguments, **options)
        except TocsinError as error:
            raise error.with_traceback(None) from None

    return wrapper


def name_of(pipeline: str | PipelineFunction) -> str:
    if not isinstance(pipeline, str | PipelineFunction):
        raise InvalidError.at(
            "pipeline", f"give a name or a function with @tocsin.pipeline, not {pipeline!r:.80}"
        )
    return pipeline if isinstance(pipeline, str) else pipeline.name


@contextmanager
def opened(
    pipeline: str | PipelineFunction, project: Folder | None, variables: Mapping[str, str] | None = None
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Its folder, and the settings that follow from how it was named. Its `.env` holds only meanwhile."""
    given = None if project is None else Path(project)

    def set_variables() -> None:
        os.environ.update(variables or {})
        env_file.forget(root)
        env_file.load(root)  # Reading the settings reports its faults.

    with ExitStack() as stack:
        if given or (found := _project_around(pipeline)) is None:
            is_alone = not given and not isinstance(pipeline, str)
            empty = Path(stack.enter_context(TemporaryDirectory(prefix="tocsin-"))) if is_alone else None
            if empty:
                (empty / layout.PIPELINES_FOLDER).mkdir()
            found = layout.find_project(given or empty, "Give its folder as project=.")
        root = found
        stack.callback(env_file.forget, root)
        stack.enter_context(_with_the_real_open())
        stack.enter_context(variables_set_by(set_variables))
        stack.enter_context(_importable(root))
        yield root, layout.overrides_for(given)


@contextmanager
def _with_the_real_open() -> Iterator[None]:
    """A patch of `builtins.open` is meant for the blocks, and not for their logs and outputs."""
    modules = list(sys.modules.items()) if builtins.open is not io.open else []
    ours = [
        vars(module) for name, module in modules if name.startswith("tocsin.") and "open" not in vars(module)
    ]
    for names in ours:
        names["open"] = io.open
    try:
        yield
    finally:
        for names in ours:
            del names["open"]


def _project_around(pipeline: str | PipelineFunction) -> Path | None:
    """Around the pipeline's file. For a name, around the working directory, or else the test's file."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals["__name__"].startswith((f"{__package__}.", "contextlib")):
        frame = frame.f_back
    file = Path(frame.f_code.co_filename if isinstance(pipeline, str) else pipeline.file).absolute()
    # A folder of tests may well have a `pipelines` of its own.
    folders = [*([Path.cwd(), *Path.cwd().parents] if isinstance(pipeline, str) else ()), *file.parents]
    return next((each for each in folders if layout.is_project(each) and each.name != "tests"), None)


@contextmanager
def _importable(root: Path) -> Iterator[None]:
    """Blocks find the project's modules as in a worker, and get those that the test has imported and patched.

    The project's modules stay loaded afterwards only if the test could have imported them itself.
    """
    folder, before, own = os.path.realpath(root), dict(sys.modules), _modules_in(root)
    lists: list[list[Any]] = [sys.path, sys.path_hooks, sys.meta_path]
    earlier = [list(each) for each in lists]
    # Where another project, or a library, has a module of the same name, this project's wins.
    foreign = project_imports.loaded_modules() - {name.partition(".")[0] for name in own}
    with variables_set_by(lambda: project_imports.install(folder, str(root), None, foreign)):
        added = [Counter(now) - Counter(then) for now, then in zip(lists, earlier, strict=True)]
        for name in before.keys() - own.keys():
            if name.partition(".")[0] == layout.PIPELINES_FOLDER:
                sys.modules.pop(name, None)
        hidden = {name: module for name, module in before.items() if name not in sys.modules}
        aliases = {name: module for name, module in _by_own_name(own).items() if name not in sys.modules}
        sys.modules.update(aliases)
        try:
            yield
        finally:
            on_path = set(map(os.path.realpath, earlier[0]))
            for name, (path, _) in _modules_in(root).items():
                top = name.partition(".")[0]
                if top not in own and (top in hidden or _found_in(f"{folder}/{path}", name) not in on_path):
                    del sys.modules[name]
            for name in {*aliases, *filter(_is_supplied, sys.modules.keys() - before.keys())} - own.keys():
                sys.modules.pop(name, None)
            sys.modules.update(hidden)
            for entries, ours in zip(lists, added, strict=True):  # What a library has added since must stay.
                for entry in filter(entries.__contains__, ours.elements()):
                    entries.remove(entry)
            for path in [path for path in sys.path_importer_cache if f"{path}/".startswith(f"{folder}/")]:
                del sys.path_importer_cache[path]


def _is_supplied(name: str) -> bool:
    """A Mage block's file, or a stand-in for Mage."""
    is_mage = name.partition(".")[0] == "mage_ai"
    return name.startswith("block:") or (is_mage and "__file__" not in vars(sys.modules[name]))


def _found_in(file: str, name: str) -> str:
    """The folder that must be on the path for an import of this name to find the file."""
    return file.removesuffix("/__init__.py").rsplit("/", name.count(".") + 1)[0]


def _modules_in(root: Path) -> dict[str, tuple[str, ModuleType]]:
    """By the name that each is loaded under: its path in the project, and the module."""
    prefixes, found = {f"{root}/", f"{os.path.realpath(root)}/"}, {}
    for name, module in list(sys.modules.items()):
        if type(module) is not ModuleType or name == "__main__" or name.partition(".")[0] == "tocsin":
            continue
        names = vars(module)  # Not getattr, which makes some libraries import more.
        folders = getattr(names.get("__path__"), "_path", None) or [""]  # Of a package without a file.
        place = str(names.get("__file__") or folders[0])
        for prefix in prefixes:
            if place.startswith(prefix) and "-packages/" not in place.removeprefix(prefix):
                found[name] = place.removeprefix(prefix), module
    return found


def _by_own_name(modules: dict[str, tuple[str, ModuleType]]) -> dict[str, ModuleType]:
    """A test may know `etl` as `shop.etl`. A second copy would lack its patches."""
    return {
        path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): module
        for path, module in modules.values()
        if "." not in path.removesuffix(".py")
    }
