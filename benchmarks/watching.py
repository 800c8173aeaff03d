"""What a whole server costs while it watches many files, or many triggers: `watching.py [FILES]`."""

import sys
import time

import psutil
import pyarrow
from deltalake import write_deltalake
from figures import figure
from harness import scratch_project, until

IDLE_TRIGGERS = 1000
IDLE_SECONDS = 65  # Long enough for every trigger's safety rescan.
BLOCK = [{"uuid": "note", "function": "blocks:note"}]


def peak_megabytes(process):
    """The server's own peak, plus what its helper processes hold now."""
    with open(f"/proc/{process.pid}/status") as status:
        [peak] = [int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM")]
    return (
        peak + sum(child.memory_full_info().pss for child in psutil.Process(process.pid).children(True))
    ) / 1e6


def many_files(count):
    with scratch_project() as bench:
        bench.pipeline("load", BLOCK, [{"name": "files", "file_arrival": {"url": "landing"}}])
        every_second = {"name": "tick", "schedule": {"quartz_cron_expression": "* * * * * ?"}}
        bench.pipeline("tick", [{"uuid": "tick", "function": "blocks:note"}], [every_second])
        (bench.root / "landing").mkdir()
        for number in range(count):
            (bench.root / f"landing/orders-{number:08}.csv").touch()
        time.sleep(3)  # So that they all count as finished.
        for start in ("first start", "restart"):
            began, ticks = time.time(), len(bench.marks("tick"))
            with bench.serving() as process:
                until(lambda: bench.items("/triggers", name="files")[0]["waiting_for"], pause=0.5)
                bench.next_mark("note", lambda start=start: bench.write(f"landing/{start}", "x"))
                lateness = max(mark % 1 for mark in bench.marks("tick")[ticks + 1 :] or [0])
                peak = peak_megabytes(process)
                measured = (
                    f"a peak of {peak:.0f} MB; watching after {time.time() - began:.0f} s, "
                    f"with a schedule beside it at most {lateness * 1000:.0f} ms late"
                )
                figure(f"A server with {count:,} files, {start}", measured, peak, at_most=300, unit=" MB")


def idle_triggers():
    with scratch_project() as bench:
        write_deltalake(bench.root / "lake/model", pyarrow.table({"id": [1]}))
        commit = (bench.root / f"lake/model/_delta_log/{0:020}.json").read_text()
        triggers, tables = [], {}
        for number in range(IDLE_TRIGGERS // 2):
            bench.write(f"landing/{number}/old.csv", "x")
            bench.write(f"lake/{number}/_delta_log/{0:020}.json", commit)
            tables[f"main.silver.t{number}"] = {"location": f"lake/{number}"}
            triggers.append({"name": f"files {number}", "file_arrival": {"url": f"landing/{number}"}})
            triggers.append(
                {"name": f"table {number}", "table_update": {"table_names": [f"main.silver.t{number}"]}}
            )
        bench.write("tocsin.yaml", {"catalog": {"tables": tables}})
        bench.pipeline("load", BLOCK, triggers)
        with bench.serving() as process:
            until(lambda: all(each["waiting_for"] for each in bench.items("/triggers")), pause=1)
            server = psutil.Process(process.pid)
            server.cpu_percent()
            time.sleep(IDLE_SECONDS)
            name, share = f"{IDLE_TRIGGERS:,} idle triggers, each with its own source", server.cpu_percent()
            figure(name, f"{share:.1f}% of a core", share, at_most=10, unit="%")


if __name__ == "__main__":
    many_files(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
    idle_triggers()
