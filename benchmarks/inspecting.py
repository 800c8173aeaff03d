"""What a preview costs its worker, and what a search of logs costs the server. Times are CPU time."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy
import pandas
import polars
import pyarrow
from figures import figure, milliseconds
from harness import scratch_project, until
from measuring import cpu_seconds

from tocsin.runner import masking
from tocsin.runner.preview.trailer import trailer_for

LOG = "for n in range(100_000): print(f'2027-06-01 09:00:00 INFO loaded batch {n} of orders, 500 rows')"
RUNS = 10
# RE2 cannot keep the states of this one, and takes a step for each of them at each byte.
SLOWEST = r"[0-9o-s ].{300}x|[a-n ].{200}y"
NOISE = "import random; print(''.join(random.choices('a0 b1oc', k=3_000_000)))"


def previews():
    masking.known.add(f"secret-{number}-Zq8vault9fK2" for number in range(10))
    data = {f"column_{number}": numpy.arange(1_000_000) for number in range(10)}
    values = {
        "a number": 7,
        "a dict of 5 values": {"day": "2027-06-01", "region": "eu", "rows": 500, "ok": True, "share": 0.5},
        "a list of a million texts": ["text"] * 1_000_000,
        "a pandas frame of a million rows": pandas.DataFrame(data),
        "a polars frame of a million rows": polars.DataFrame(data),
        "a pyarrow table of a million rows": pyarrow.table(data),
    }
    for name, value in values.items():
        trailer_for(value)
        began = time.thread_time()
        for _ in range(20):
            trailer_for(value)
        figure(f"Preview of {name}, with 10 secrets", f"{(time.thread_time() - began) / 20 * 1000:.2f} ms")


def searches():
    with scratch_project() as bench:
        for name, code in (("chatty", LOG), ("noisy", NOISE)):
            bench.pipeline(name, [{"uuid": "only", "command": ["python3", "-c", code]}])
        with bench.serving() as server, ThreadPoolExecutor() as pool:
            for name in ["chatty"] * RUNS + ["noisy"]:
                bench.http.post("/runs", json={"pipeline": name}).raise_for_status()
            until(lambda: len(bench.items("/runs", status="completed")) > RUNS)

            def search(**query):
                return bench.http.get("/logs", params=query).raise_for_status().json()

            search(grep="batch")
            before, page = cpu_seconds(server.pid), {"next_cursor": ""}
            while page["next_cursor"] is not None:
                page = search(grep="timeout|refused", pipeline="chatty", cursor=page["next_cursor"])
            figure("A search of a million lines", milliseconds(cpu_seconds(server.pid) - before))
            began, slow, waits = time.monotonic(), pool.submit(search, grep=SLOWEST, pipeline="noisy"), []
            while not slow.done():
                asked = time.monotonic()
                bench.items("/runs", limit=1)
                waits.append(time.monotonic() - asked)
            took = f"{time.monotonic() - began:.1f} s by the clock, stopped by {slow.result()['stopped']}"
            figure("A very slow pattern", f"{took}; other requests took at most {milliseconds(max(waits))}")


if __name__ == "__main__":
    previews()
    searches()
