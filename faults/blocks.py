"""The blocks of the project under test. Each execution writes what it does to a journal of its own making."""

import json
import os
import secrets
import subprocess
import time
from pathlib import Path

_BEAT_SECONDS = 0.5


def first(**keywords):
    return _execute("first", None, **keywords)


def second(given, **keywords):
    return _execute("second", given, **keywords)


def _execute(block, given, folder, pipeline_run_id, seconds, long_block=None, **_):
    folder, execution = Path(folder), secrets.token_hex(8)

    def note(what, **more):
        entry = {"what": what, "at": time.time(), "execution": execution, **more}
        with (folder / "journal.jsonl").open("ab", buffering=0) as journal:
            journal.write(json.dumps(entry).encode() + b"\n")

    # A long block outlasts a lease. It is long only once, or few would ever finish.
    has_begun = folder / "begun" / str(pipeline_run_id)
    is_long = block == long_block and not has_begun.exists()
    if is_long:
        has_begun.touch()
    node = os.environ["FAULT_NODE"]
    note("start", run=pipeline_run_id, block=block, node=node, given=given and given[0])
    helper = subprocess.Popen(["sleep", "3600"])  # An orphan, unless it is killed with an interrupted block.
    end_at = time.monotonic() + (30 if is_long else seconds)
    try:
        while time.monotonic() < end_at and not (folder / "calm").exists():
            time.sleep(_BEAT_SECONDS)
            note("beat", long_on=node if is_long else None)
        print(execution * 20)
    finally:
        helper.kill()
        helper.wait()
    note("end")
    return execution, "x" * (5000 if pipeline_run_id % 2 else 0)  # A large output goes to a file.
