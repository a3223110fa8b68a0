#!/usr/bin/env python3
"""Times slabflow's kernels beside a plain copy and every peer that is installed, after checking their answers."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from workload import Array, Workload, median_milliseconds

BUILD = Path(os.environ.get("SLABFLOW_BUILD", Path(__file__).resolve().parents[2] / "build"))


class StepTimer:
    """Talks to time_step, which runs a job's step through the runtime with its inputs in place."""

    def __init__(self, backend: str, folder: Path, to_host: Callable[[Array], Array]) -> None:
        self.folder = folder
        self.to_host = to_host
        self.files: dict[Callable[[], Array], str] = {}
        self.process = subprocess.Popen(
            [BUILD / "bin" / "time_step", backend], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def stored(self, make: Callable[[], Array]) -> str:
        if make not in self.files:
            self.files[make] = f"{len(self.files)}.h5"
            with h5py.File(self.folder / self.files[make], "w") as file:
                file["data"] = self.to_host(make())
        return self.files[make]

    def time(self, workload: Workload) -> tuple[float, Array]:
        """Gives the milliseconds of the step, and the answer."""
        job = {
            "inputs": {name: self.stored(make) for name, make in workload.inputs.items()},
            "steps": {"result": workload.step, "answer": workload.answer_step()},
            "outputs": {"answer.h5": "answer"},
        }
        (self.folder / "job.yaml").write_text(json.dumps(job))
        assert self.process.stdin and self.process.stdout
        print("job.yaml", file=self.process.stdin, flush=True)
        milliseconds = float(self.process.stdout.readline())
        if np.isnan(milliseconds):
            return milliseconds, np.nan
        with h5py.File(self.folder / "answer.h5") as file:
            return milliseconds, file["answer"][()]


def measure(workload: Workload, timer: StepTimer, wait: Callable[[], None], with_peers: bool) -> dict[str, Any]:
    arrays = [make() for make in workload.inputs.values()]
    milliseconds, answer = timer.time(workload)
    expected = timer.to_host(workload.expected(arrays))
    right = np.shape(answer) == np.shape(expected) and np.allclose(
        answer, expected, rtol=workload.tolerance, atol=workload.tolerance
    )
    peers = {
        name: median_milliseconds(prepare(*arrays), wait) for name, prepare in workload.peers.items() if with_peers
    }
    moved = sum(array.nbytes for array in arrays) + arrays[0].size * workload.result_bytes
    return {
        "name": workload.name,
        "ms": milliseconds,
        "right": bool(right),
        "bytes": moved,
        "peers": peers,
        "note": workload.note(answer, arrays),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", default="", metavar="REGEX", help="times only the kernels whose name matches")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--json", type=Path, help="also writes the figures to this file")
    parser.add_argument("--folder", default="/dev/shm", help="for the inputs, which take 30 GiB on a GPU")
    options = parser.parse_args()
    suite = __import__("gpu_workloads" if options.backend == "cuda" else "cpu_workloads")

    source = suite.first()
    target = source.copy()
    copy = median_milliseconds(lambda: suite.copy(target, source), suite.wait)
    print(f"{suite.hardware()}: a copy of {source.size} float32 takes {copy:.3f} ms")
    print(f"{'kernel':<28}{'ms':>8}{'copies':>8}{'limit':>8}  peers, in ms")
    rows = []
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        timer = StepTimer(options.backend, Path(folder), suite.to_host)
        for workload in suite.workloads():
            if not re.search(options.only, workload.name):
                continue
            row = measure(workload, timer, suite.wait, not options.no_peers)
            row["limit_ms"] = copy * row["bytes"] / (2 * source.nbytes)
            peers = ", ".join(f"{name} {ms:.3f}" for name, ms in row["peers"].items())
            verdict = "" if row["right"] else "WRONG ANSWER "
            figures = f"{row['ms']:>8.3f}{row['ms'] / copy:>8.2f}{row['limit_ms']:>8.3f}"
            print(f"{row['name']:<28}{figures}  {verdict}{row['note']}{peers}", flush=True)
            rows.append(row)
        timer.process.communicate()
    if options.json:
        options.json.write_text(json.dumps({"hardware": suite.hardware(), "copy_ms": copy, "rows": rows}, indent=1))
    return 0 if all(row["right"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
