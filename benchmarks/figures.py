"""How a benchmark says what it has measured."""

import json
import os

COLLECTED_IN = "BENCH_FIGURES"


def figure(name, measured, judged=None, *, at_most=None, at_least=None, unit="x"):
    """`measured` is text. `judged` is the number in it that has a target, in `unit`."""
    target = verdict = ""
    if (at_most, at_least) != (None, None):
        is_met = judged <= at_most if at_least is None else judged >= at_least
        target = f"at most {at_most:g}{unit}" if at_least is None else f"at least {at_least:g}{unit}"
        verdict = "met" if is_met else "MISSED"
    print(f"{name}: {measured}" + (f" ({target}: {verdict})" if target else ""), flush=True)
    if file := os.environ.get(COLLECTED_IN):
        with open(file, "a") as rows:
            print(json.dumps([name, measured, target, verdict]), file=rows)


def ratio(name, ours, theirs, beside, show="{:.2f} s".format, **target):
    figure(
        name, f"{ours / theirs:.2f}x {beside}: {show(ours)} against {show(theirs)}", ours / theirs, **target
    )


def milliseconds(seconds):
    return f"{seconds * 1000:,.1f} ms"
