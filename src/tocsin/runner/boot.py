"""The script that the project's interpreter starts: `boot.py serve|work|read ARGUMENTS`."""

import importlib.util
import os
import sys


def _load_tocsin() -> None:
    """Make this one package importable. Putting its parent on the path would bring our dependencies too."""
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    spec = importlib.util.spec_from_file_location(
        "tocsin", os.path.join(os.path.dirname(here), "__init__.py")
    )
    assert spec is not None
    assert spec.loader is not None
    sys.modules["tocsin"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


if sys.version_info < (3, 9):  # noqa: UP036 - the project chooses the interpreter.
    sys.exit("tocsin: blocks need Python 3.9 or newer; change the setting `python`")

if __name__ in ("__main__", "__mp_main__"):
    _load_tocsin()

if __name__ == "__mp_main__":
    from tocsin.runner import project_imports

    project_imports.install_as_parent_did()

if __name__ == "__main__":
    role, *arguments = sys.argv[1:]
    del sys.argv[1:]  # User code that parses its command line must not find ours.
    from tocsin.runner.worker import prepare

    prepare()
    if role == "serve":
        from tocsin.runner.forkserver import serve

        serve(int(arguments[0]), start_method=arguments[1], preload=arguments[2:])
    elif role == "read":
        from tocsin.runner.authoring.reader import read_files

        read_files(int(arguments[0]))
    else:
        from tocsin.runner.project_imports import loaded_modules
        from tocsin.runner.worker import work

        channel, output, lifeline = map(int, arguments)
        work(channel, output, lifeline, loaded_modules())
