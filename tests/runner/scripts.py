"""Ordinary programs. Each has a `main`, and leaves its effects in its output and in the folder `OUT`."""

HEADER = """\
import os, sys, time
OUT = os.path.join(os.environ["EFFECTS"], {name!r})
def note(text):
    with open(f"{{OUT}}/notes", "a") as file:
        print(text, file=file)
def square(n): return n * n
"""

# What the script before it may have done to its process must not show.
LOOK_AROUND = """
    import atexit, builtins, decimal, gc, logging, signal, socket, threading, warnings
    def main():
        umask = os.umask(0)
        return (
            os.environ.get("LEFT"), os.path.exists("tocsin.yaml"), umask, "/left" in sys.path, time.tzname,
            sys.getrecursionlimit(), decimal.getcontext().prec, socket.getdefaulttimeout(), gc.isenabled(),
            signal.getsignal(signal.SIGUSR1), signal.getsignal(signal.SIGCHLD), signal.alarm(0),
            logging.root.handlers, logging.root.level, warnings.filters[0][0], threading.active_count(),
            hasattr(builtins, "left"), time.time() > 1, sys.argv[1:],
        )
    """

SCRIPTS = {
    "logs_by_default": "import logging\ndef main(): logging.warning('first')",
    "configures_logging": """
        import logging
        def main():
            logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(levelname)s %(message)s")
            logging.info("seen")
        """,
    "changes_its_process": """
        import builtins, decimal, gc, signal, socket, threading, warnings
        def main():
            os.environ.update(LEFT="behind", TZ="Asia/Tokyo")
            time.tzset(), os.chdir("/"), os.umask(0o77), sys.path.append("/left"), sys.setrecursionlimit(500)
            socket.setdefaulttimeout(1), gc.disable(), warnings.simplefilter("error"), sys.argv.append("-x")
            signal.signal(signal.SIGUSR1, signal.SIG_IGN), signal.alarm(600)
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            decimal.getcontext().prec, builtins.left, time.time = 2, 1, lambda: 0
        """,
    "looks_around": LOOK_AROUND,
    "changes_a_module": "import common\ndef main(): common.seen.append(1)",
    "reads_that_module": "import common\ndef main(): return common.seen",
    "redirects_its_output": "def main():\n    sys.stdout = open(f'{OUT}/out', 'w')\n    print('kept')",
    "prints_without_a_newline": "def main(): sys.stdout.write('no newline')",
    "holds_a_lock": """
        import fcntl
        def main():
            fcntl.flock(os.open(f"{OUT}/../lock", os.O_CREAT), fcntl.LOCK_EX)
        """,
    "takes_that_lock": """
        import fcntl
        def main():
            fcntl.flock(os.open(f"{OUT}/../lock", os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
        """,
    "leaves_a_thread": """
        import threading
        def main(): threading.Thread(target=lambda: (threading.main_thread().join(), note("late"))).start()
        """,
    "leaves_a_timer": "import threading\ndef main(): threading.Timer(0.1, print, ['rang']).start()",
    "leaves_a_thread_pool": """
        from concurrent.futures import ThreadPoolExecutor
        def main():
            pool = ThreadPoolExecutor(1)
            pool.submit(time.sleep, 0.1)
            for number in range(3): pool.submit(note, number)
        """,
    "leaves_a_process_pool": """
        from concurrent.futures import ProcessPoolExecutor
        def main():
            global pool
            pool = ProcessPoolExecutor(1)
            pool.submit(time.sleep, 0.1), pool.submit(note, "pooled")
        """,
    "leaves_a_process": """
        import multiprocessing
        def work(): time.sleep(0.1), note("child")
        def main(): multiprocessing.Process(target=work).start()
        """,
    "leaves_a_daemon_process": """
        import multiprocessing
        def main():
            for _ in range(5): multiprocessing.Process(target=time.sleep, args=[600], daemon=True).start()
        """,
    "leaves_a_daemon_thread": """
        import threading
        WORD = "whole"
        def watch():
            while WORD == "whole": time.sleep(0)
            note("saw its module torn down")
        def main(): threading.Thread(target=watch, daemon=True).start()
        """,
    "has_a_thread_that_raises": """
        import threading
        def main():
            sys.stderr = open(os.devnull, "w")
            threading.Thread(target=lambda: 1 / 0).start()
            return "returned"
        """,
    "maps_in_pools": """
        import multiprocessing
        def main():
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.map(square, [2, 3]))
        """,
    "forks": """
        def main():
            if not (child := os.fork()): sys.exit(3)
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        """,
    "runs_a_program": "import subprocess\ndef main(): return subprocess.call(['sh', '-c', 'exit 4'])",
    "has_exit_handlers": """
        import atexit, threading
        def main():
            atexit.register(note, "last"), atexit.register(note, "second")
            threading.Timer(0.05, note, ["first"]).start()
        """,
    "has_a_finalizer": """
        import weakref
        class Thing: pass
        thing = Thing()
        def main(): weakref.finalize(thing, note, "finalized")
        """,
    "has_a_destructor": """
        class Batch:
            def __del__(self, write=os.write): write(1, b"sent")
        batch = Batch()
        def main(): pass
        """,
    "leaves_a_file_open": "file = open(f'{OUT}/open', 'w')\ndef main(): file.write('flushed')",
    "leaves_a_file_with_a_library": """
        import json
        def main():
            json.kept = open(f"{OUT}/kept", "w")
            json.kept.write("flushed")
        """,
    "leaves_an_archive_open": """
        import gzip
        archive = gzip.GzipFile(f"{OUT}/rows.gz", "w", mtime=0)
        def main(): archive.write(b"rows")
        """,
    "leaves_temporary_files": """
        import tempfile
        kept = tempfile.TemporaryDirectory(dir=OUT), tempfile.NamedTemporaryFile(dir=OUT)
        def main(): open(f"{kept[0].name}/inside", "w").close()
        """,
    "buffers_its_logging": """
        import logging.handlers
        def main():
            target = logging.FileHandler(f"{OUT}/log")
            logging.root.addHandler(logging.handlers.MemoryHandler(100, target=target))
            logging.warning("buffered")
        """,
    "writes_from_c": "import ctypes\ndef main(): ctypes.CDLL(None).puts(b'from C')",
    "is_a_coroutine": "import asyncio\nasync def main(): return await asyncio.to_thread(square, 3)",
    "is_a_generator": "def main():\n    yield 1\n    note('resumed')",
    "is_an_async_generator": "async def main():\n    yield 1\n    note('resumed')\n    yield 2",
    "pickles_its_own_class": """
        import dataclasses, inspect, pickle, typing
        @dataclasses.dataclass
        class Row:
            size: "Size"
        Size = int
        def main():
            return pickle.loads(pickle.dumps(Row(1))), typing.get_type_hints(Row), inspect.getsource(Row)
        """,
    "finds_its_own_file": "def main(): return os.path.basename(__file__), __name__ == '__main__'",
    "imports_names_of_the_standard_library": """
        import csv, resource
        def main(): return csv.OWNER, resource.OWNER
        """,
    "exits_with_zero": "import atexit\ndef main():\n    atexit.register(note, 'at exit')\n    sys.exit(0)",
    "exits_with_a_message": "def main():\n    note('before')\n    sys.exit('no rows')",
    "raises_and_leaves_work": """
        import atexit, threading
        def main():
            atexit.register(note, "at exit"), threading.Timer(0.05, note, ["late"]).start()
            raise ValueError
        """,
    "dies_in_a_thread": "import threading\ndef main(): threading.Timer(0.1, os._exit, [3]).start()",
    "dies_at_exit": "import atexit\ndef main(): atexit.register(os._exit, 3)",
    "dies_in_a_destructor": """
        class Batch:
            def __del__(self, end=os._exit): end(3)
        batch = Batch()
        def main(): pass
        """,
    "looks_around_again": LOOK_AROUND,
}
