"""Run peers side by side: python bench.py [PEER ...] [--phases latency,burst,...] [--lock FILE]

Each phase runs a fresh server inside its own network namespace (needs root, `unshare` and `ip`)
and appends one JSON line to the --out file. To add a product, add drivers/<name>_driver.py.
"""

import argparse
import importlib
import json
import math
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from common import HERE, ONLY_LOOPBACK, PEERS_DIR, Meter, alive, kill_tree, pss_mb, wait_for

SETTLE_SECONDS = 3
FRAME_ROWS = 10_000


def summary(values):
    if not values:
        return {"n": 0}
    return {
        "n": len(values),
        "median": round(statistics.median(values), 4),
        "max": round(max(values), 4),
        "all": [round(v, 4) for v in values],
    }


def boot(cls, out, folder, fresh=True, **options):
    work = PEERS_DIR / "work" / f"{cls.name}-{folder}"
    if fresh:
        shutil.rmtree(work, ignore_errors=True)
    peer = cls(work, **options)
    peer.configure()
    meter, t0 = Meter(), time.time()
    peer.start()
    peer.until(peer.ready)
    out["start"] = {"s": round(time.time() - t0, 2), **meter.stop()}
    return peer


def latency(cls, out, n=10):
    """Sequential runs. The pauses, in random order, are spread evenly over the peer's poll cycle."""
    end = time.time() + 235
    peer = boot(cls, out, "latency")
    time.sleep(SETTLE_SECONDS)
    pauses = [0.5 + (i + random.random()) * max(cls.poll_cycle, 0.5) / n for i in range(n)]
    random.shuffle(pauses)
    meter, reply, first, last = Meter(), [], [], []
    for i, pause in enumerate(pauses):
        time.sleep(pause)
        key, t0 = f"api{i}", time.time()
        peer.trigger(key)
        reply.append(time.time() - t0)
        if not wait_for(lambda key=key: key in peer.marks("last"), min(60, end - time.time())):
            break
        first.append(peer.marks("first")[key][0] - t0)
        last.append(peer.marks("last")[key][0] - t0)
    out.update(reply=summary(reply), first=summary(first), last=summary(last), **meter.stop())


def frames(cls, out, n=10):
    """Three pandas blocks, from the request until the peer itself says that the run has completed."""
    peer = boot(cls, out, "frames", frame_rows=FRAME_ROWS)
    took = []
    for i in range(n + 1):
        time.sleep(1 + random.random())  # So that requests fall all over a one-second poll.
        key, t0 = f"frames{i}", time.time()
        peer.trigger(key)
        if not wait_for(lambda key=key: key in peer.marks("last") and peer.has_completed(key), 60, 0.005):
            raise TimeoutError(f"run {i} did not complete: {peer.states()}")
        took.append(time.time() - t0)
    out.update(first_run=round(took[0], 4), end=summary(took[1:]))


def burst(cls, out, n=40, limit=120, in_flight=40, frame_rows=0):
    peer = boot(cls, out, out["phase"], frame_rows=frame_rows)
    if frame_rows:  # Any scheduler has had a run before. Tocsin learns from it what to preload.
        peer.trigger("earlier")
        peer.until(lambda: peer.has_completed("earlier"))
        peer.write("marks", "")
    time.sleep(SETTLE_SECONDS)

    def ask(i):
        if time.time() > t0 + limit:
            return "not sent"
        try:
            peer.trigger(f"burst{i}")
        except Exception as e:
            return repr(e)[:200]

    meter, t0 = Meter(), time.time()
    with ThreadPoolExecutor(in_flight) as pool:
        errors = [e for e in pool.map(ask, range(n)) if e]
    replied = time.time() - t0
    wait_for(lambda: len(peer.marks("last")) >= n - len(errors), t0 + limit - time.time(), 0.25)
    done = peer.marks("last")
    took = max(t[0] for t in done.values()) - t0 if done and len(done) >= n - len(errors) else limit
    out.update(
        asked=n,
        errors=errors,
        all_replied_s=round(replied, 2),
        finished=len(done),
        duplicates=sum(len(t) - 1 for t in done.values()),
        seconds=round(took, 3),
        runs_per_s=round(len(done) / took, 3),
        **meter.stop(),
    )


def sustained(cls, out):
    burst(cls, out, n=2000)


def frames_burst(cls, out):
    burst(cls, out, frame_rows=FRAME_ROWS)


def frames_sustained(cls, out):
    """A peer that has not finished in 90 s is judged by what it has done by then."""
    burst(cls, out, n=2000, limit=90, frame_rows=FRAME_ROWS)


def burst_serial(cls, out):
    """The same 40 runs, requested back to back: for peers whose API fails under 40 at once."""
    burst(cls, out, in_flight=1)


def idle(cls, out, n=20, lead=600):
    """Idle cost with n schedules that are due every minute, starting at least `lead` seconds from now."""
    due = math.ceil((time.time() + lead) / 60) * 60
    cron = ",".join(map(str, sorted((due // 60 + i) % 60 for i in range(10)))) + " * * * *"
    peer = boot(cls, out, out["phase"], schedules=n, cron=cron, not_before=due - 30)
    time.sleep(max(0, min(20, due - cls.prefetch - 22 - time.time())))
    meter, pss = Meter(), []
    for _ in range(5):
        time.sleep(4)
        pss.append(pss_mb())
    out["idle"] = {
        "pss_mb": round(statistics.median(pss)),
        "processes": len(alive()),
        **meter.stop(),
        "valid": time.time() < due - cls.prefetch and not peer.marks("first"),
    }
    return peer, due


def schedule(cls, out, n=20):
    """Idle cost before the first tick, then the lateness of that tick."""
    peer, due = idle(cls, out, n, cls.start_budget + cls.prefetch + 32)
    time.sleep(max(0, due - time.time()))
    meter = Meter()

    def late():
        return sorted(t[0] - due for key, t in peer.marks("first").items() if key.endswith(f"@{due}"))

    wait_for(lambda: len(late()) >= n, 110)
    out.update(expected=n, late=summary(late()), **meter.stop())


def kill(cls, out):
    """Crash test, first half: kill -9 with three runs mid-step and two only just accepted."""
    peer = boot(cls, out, "crash", schedules=1, not_before=int(time.time()))
    for i in range(3):
        peer.trigger(f"slow{i}")
    wait_for(lambda: len(peer.marks("middle")) == 3, 70)
    time.sleep(1)
    for i in range(2):
        peer.trigger(f"accepted{i}")
    kill_tree()
    out.update(killed_at=time.time(), before={s: sorted(peer.marks(s)) for s in ("first", "middle", "last")})
    peer.write("killed.json", json.dumps(out))


def killed_at(cls):
    return json.loads((PEERS_DIR / "work" / f"{cls.name}-crash" / "killed.json").read_text())["killed_at"]


def restart(cls, out, watch=100):
    """Crash test, second half: restart at least two ticks later, and watch."""
    killed, t0 = killed_at(cls), time.time()
    peer = boot(cls, out, "crash", fresh=False, schedules=1, not_before=int(killed) - 120)
    time.sleep(watch)
    out.update(
        down_s=round(t0 - killed),
        watched_s=watch,
        states=peer.states(),
        missed_ticks=list(range(math.ceil(killed / 60) * 60, int(t0), 60)),
        marks_s_after_restart={
            s: {k: [round(t - t0, 1) for t in v] for k, v in peer.marks(s).items()}
            for s in ("first", "middle", "last")
        },
    )


BURSTS = (burst, sustained, frames_burst, frames_sustained, burst_serial)
PHASES = {f.__name__: f for f in (latency, frames, *BURSTS, idle, schedule, kill, restart)}


def main():
    known = sorted(p.name.removesuffix("_driver.py") for p in (HERE / "drivers").glob("*_driver.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="*", default=known, help=" ".join(known))
    parser.add_argument(
        "--phases",
        default="install,latency,burst,schedule",
        help=f"of install,{','.join(PHASES)}",
    )
    parser.add_argument("--lock", help="hold `flock` on this file during each phase")
    parser.add_argument("--out", default=str(PEERS_DIR / "raw.jsonl"))
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    failed = False
    for phase in args.phases.split(","):
        for name in args.peers:
            cls = importlib.import_module(f"drivers.{name}_driver").Peer
            out = {"peer": name, "phase": phase, "at": time.strftime("%FT%TZ", time.gmtime())}
            if phase == "install":
                out.update(cls.install())
            elif args.inside:
                if not os.path.exists(cls.venv()) or (
                    len(socket.if_nameindex()) > 1
                    and os.path.samefile("/proc/self/ns/net", f"/proc/{os.getppid()}/ns/net")
                ):
                    sys.exit("--inside is internal: it needs an installed peer and its own network namespace")
                try:
                    PHASES[phase](cls, out)
                except Exception as e:
                    out["error"], failed = repr(e).replace(str(PEERS_DIR), "$PEERS_DIR"), True
                finally:
                    kill_tree()
            else:
                cls.prepare(phase)
                if phase == "restart":
                    time.sleep(max(0, math.ceil(killed_at(cls) / 60) * 60 + 62 - time.time()))
                failed |= bool(
                    subprocess.call(
                        [
                            *(["flock", "-o", args.lock] if args.lock else []),
                            *ONLY_LOOPBACK,
                            sys.executable,
                            __file__,
                            name,
                            "--inside",
                            "--phases",
                            phase,
                            "--out",
                            args.out,
                        ]
                    )
                )
                continue
            with open(args.out, "a") as f:
                f.write(json.dumps(out) + "\n")
            print(json.dumps({k: v for k, v in out.items() if k != "freeze"}), flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
