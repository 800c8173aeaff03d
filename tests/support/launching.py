"""`tocsin` as a process of its own. It is forked from one that has its imports, which outlast most tests.

With variables that only a new interpreter heeds, such as PYTHONPATH or LANG, it gets a new interpreter.
"""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import time

_HEEDED_AT_START = ("PYTHON", "LC_", "LANG", "LD_", "FAULT_")
_FORKING = multiprocessing.get_context("forkserver")
_FORKING.set_forkserver_preload(
    ["tocsin.cli", "tocsin.cli.api", "tocsin.cli.offline", "tocsin.server.serve", "psycopg", __name__]
)


def _for_the_interpreter(environment):
    return {name: value for name, value in environment.items() if name.startswith(_HEEDED_AT_START)}


_USUAL = _for_the_interpreter(os.environ)


def launch(arguments, folder, environment, stdout, stderr):
    """Like a `Popen`, whose output is appended to these two files."""
    arguments = list(map(str, arguments))
    if _for_the_interpreter(environment) == _for_the_interpreter(os.environ) == _USUAL:
        return _Forked(arguments, folder, environment, stdout, stderr)
    with open(stdout, "ab") as out, open(stderr, "ab") as err:
        command = [sys.executable, "-P", "-m", "tocsin", *arguments]
        return subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )


class _Forked:
    def __init__(self, *arguments):
        self._process = _FORKING.Process(target=_main, args=arguments)
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self):
        self._process.join()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def _main(arguments, folder, environment, stdout, stderr):
    from tocsin.cli import main

    gc.freeze()
    for descriptor, file in enumerate([os.devnull, stdout, stderr]):
        with open(file, "ab" if descriptor else "rb") as opened:
            os.dup2(opened.fileno(), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["tocsin", *arguments]
    main()
