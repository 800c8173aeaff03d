"""The `tocsin` command: in the test's own process, which is quick, or as one that can be signalled."""

import io
import json
import signal
import subprocess
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from tests.support.project import clean_environment
from tocsin.cli import main


def tocsin(folder, *arguments):
    """Its exit code, stdout and stderr."""
    out, err = io.StringIO(), io.StringIO()
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with (
        chdir(folder),
        patch.object(sys, "argv", ["tocsin", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    signal.signal(signal.SIGTERM, on_sigterm)
    return ending.value.code or 0, out.getvalue(), err.getvalue()


def printed(folder, *arguments):
    code, out, err = tocsin(folder, *arguments)
    assert code == 0, err
    return out


def data(folder, *arguments):
    return json.loads(printed(folder, *arguments, "--json"))


@contextmanager
def in_background(folder, *arguments):
    """Its stdout and stderr are one pipe."""
    # A shell's background job passes SIGINT on as ignored; a terminal does not.
    script = "import signal, tocsin.cli; signal.signal(2, signal.default_int_handler); tocsin.cli.main()"
    with subprocess.Popen(
        [sys.executable, "-P", "-c", script, *map(str, arguments)],
        cwd=folder,
        env=clean_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
