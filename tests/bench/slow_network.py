#!/usr/bin/env python3
"""Times loops on CPU ranks, with and without a delay on each of MPI's messages and collectives."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("SLABFLOW_BUILD", Path(__file__).resolve().parents[2] / "build"))
LOOPS: dict[str, dict[str, Any]] = {
    "heat": {},
    "heat, tested every tenth round": {"until": "max(abs(warmer - u)) < 0", "every": 10},
    "heat, tested every round": {"until": "max(abs(warmer - u)) < 0"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--microseconds", default="200")
    options = parser.parse_args()
    launcher = ["mpirun", "-n", str(options.ranks), "env", f"LD_PRELOAD={BUILD / 'lib' / 'tests' / 'other_site.so'}"]
    run = [str(BUILD / "bin" / "slabflow"), "run", "job.yaml", "--backend=cpu", "--threads=1", "--json", "--quiet"]
    for name, more in LOOPS.items():
        steps = {"curve": {"op": "laplace", "input": "u"}, "warmer": "u + 0.1 * curve"}
        loop = {"op": "iterate", "state": {"u": "a"}, "steps": steps, "next": {"u": "warmer"}, "times": options.rounds}
        job = {
            "inputs": {"a": {"formula": "random(1)", "shape": [512 * options.ranks, 2048]}},
            "steps": {"heat": loop | more, "total": "sum(heat.u)"},
        }
        reports: dict[str, list[Any]] = {"0": [], options.microseconds: []}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "job.yaml").write_text(json.dumps(job))
            for delay in list(reports) * options.repeats:
                command = [*launcher, f"SITE_LATENCY_US={delay}", *run]
                done = subprocess.run(command, cwd=folder, check=True, capture_output=True)
                reports[delay].append(json.loads(done.stdout))
        if len({report["results"]["total"] for own in reports.values() for report in own}) > 1:
            raise SystemExit(f"the delay has changed the result of {name}")
        fast, slow = (min(report["seconds"]["total"] for report in own) for own in reports.values())
        times = " and ".join(f"{1e3 * seconds / options.rounds:.3f}" for seconds in (fast, slow))
        print(f"{name}: {times} ms for a round, which keeps {fast / slow:.0%}", flush=True)


if __name__ == "__main__":
    main()
