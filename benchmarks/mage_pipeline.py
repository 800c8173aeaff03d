"""A three-block pandas pipeline, from request to end, on tuned Mage and on Tocsin, one after the other.

It needs what peers/bench.py needs, and installs both products on first use.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", default="10000")
parser.add_argument("--runs", default="10", help="after a first one, which is shown apart")
options = parser.parse_args()

with tempfile.NamedTemporaryFile("r") as results:
    bench = [sys.executable, Path(__file__).parent / "peers/bench.py", "mage_tuned", "tocsin"]
    done = subprocess.run(
        [*bench, "--phases", "install,frames", "--out", results.name],
        env=os.environ | {"BENCH_ROWS": options.rows, "BENCH_RUNS": options.runs},
        stdout=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stdout)
    mage, tocsin = (each for each in map(json.loads, results) if each["phase"] == "frames")

for name, each in (("Mage, tuned", mage), ("Tocsin", tocsin)):
    end, first = each["end"], each["first_run"]
    print(f"{name:12} median {end['median']:.3f} s, slowest {end['max']:.3f} s, first run {first:.3f} s")
print(f"Tocsin is {mage['end']['median'] / tocsin['end']['median']:.1f} times as fast (target: 5)")
