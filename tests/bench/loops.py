#!/usr/bin/env python3
"""Times whole runs: a cold kernel cache against a warm one, two ranks against one, and records against none."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

PROGRAM = Path(os.environ.get("SLABFLOW_BUILD", Path(__file__).resolve().parents[2] / "build")) / "bin" / "slabflow"
Job = dict[str, Any]


def run(job: Job, backend: str, ranks: int = 1, cache: str = "warm") -> Any:
    """Gives the report, with the time of the whole process."""
    Path("job.yaml").write_text(json.dumps(job))
    command = [*(["mpirun", "-n", str(ranks)] if ranks > 1 else []), str(PROGRAM), "run", "job.yaml"]
    command += [f"--backend={backend}", "--json", "--force", "--quiet"]
    start = time.perf_counter()
    report = json.loads(subprocess.check_output(command, env={**os.environ, "SLABFLOW_CACHE_DIR": cache}))
    report["seconds"]["process"] = time.perf_counter() - start
    return report


def heat(edge: int, times: int, **more: Any) -> Job:
    steps = {"curve": {"op": "laplace", "input": "u"}}
    loop = {"op": "iterate", "state": {"u": "a"}, "steps": steps, "next": {"u": "u + 0.1 * curve"}, "times": times}
    inputs = {"a": {"formula": "random(1)", "shape": [edge, edge], "dtype": "float32"}}
    return {"inputs": inputs, "steps": {"heat": loop | more, "spread": "std(heat.u)"}}


def six_steps(frames: int) -> Job:
    frame = np.random.default_rng(0).integers(100, 4000, (2048, 2048), "u2")
    np.save("stack.npy", np.repeat(frame[None], frames, 0))
    steps = {
        "absorbed": "-log(a / 4000)",
        "clean": {"op": "median_filter", "input": "absorbed", "size": [1, 5, 5]},
        "smooth": {"op": "gaussian_filter", "input": "clean", "sigma": [0, 2, 2]},
        "edges": {"op": "sobel", "input": "smooth", "axis": 2},
        "spread": {"op": "std", "input": "edges"},
        "energy": {"op": "dot", "input": ["smooth", "clean"]},
    }
    return {"inputs": {"a": "stack.npy"}, "steps": steps}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--frames", type=int, default=512, help="of 2048 x 2048 uint16, for the six steps")
    parser.add_argument("--folder", default="/dev/shm")
    options = parser.parse_args()
    agree = True

    def compare(name: str, clock: str, report: Any, twin: Any) -> None:
        nonlocal agree
        same = report["results"]["spread"] == twin["results"]["spread"]
        agree = agree and same
        seconds = f"{report['seconds'][clock]:>8.3f}{twin['seconds'][clock]:>8.3f}"
        print(f"{name:<64}{seconds}{'' if same else '  OTHER BITS'}", flush=True)

    def warm(job: Job, ranks: int = 1) -> Any:
        run(job, options.backend, ranks)
        return run(job, options.backend, ranks)

    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        os.chdir(folder)
        job = six_steps(options.frames)
        twin = warm(job)
        cold = run(job, options.backend, cache="cold")
        compare("six steps with a cold cache; a warm one", "total", cold, twin)
        compare("the same, with starting and ending the process", "process", cold, twin)
        resident = [report["peak_bytes"]["resident"] >> 20 for report in (cold, twin)]
        print(f"they had {resident[0]} and {resident[1]} MiB resident")
        compare(
            "2,000 rounds on 1024x1024 on two ranks; on one", "total", warm(heat(1024, 2000), 2), warm(heat(1024, 2000))
        )
        movie = heat(512, 400, record={"frames": {"value": "u", "every": 10}}) | {"outputs": {"out.h5": "heat.frames"}}
        compare("400 rounds on 512x512 with 40 snapshots; with none", "total", warm(movie), warm(heat(512, 400)))
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
