#!/usr/bin/env python3
"""Times slabflow's kernels beside a plain copy and every peer that is installed, and checks all their answers."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

# The CPU's kernels are timed on one thread, and OpenBLAS reads this when NumPy is imported.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import h5py
import numpy as np
from workload import Array, Peer, Workload, peer_error, time_calls

BUILD = Path(os.environ.get("SLABFLOW_BUILD", Path(__file__).resolve().parents[2] / "build"))
SUITES = {
    "pipeline": "loops and chains",
    "object": "groups and objects",
    "transform": "FFTs, resampling and tomography",
}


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
            "steps": {**workload.earlier, "result": workload.step, "answer": workload.answer_step()},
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


def measure_peer(peer: Peer, workload: Workload, expected: Array, suite: ModuleType) -> dict[str, Any]:
    """A peer that raises counts as wrong, and the benchmark goes on."""
    facts = {"name": peer.name, "ours": peer.ours}
    try:
        milliseconds, whole = time_calls(peer.prepare(*(make() for make in workload.inputs.values())), suite.wait)
        error = peer_error(peer, suite.to_host(workload.sampled(whole)), expected)
    except Exception as failure:
        return {**facts, "right": False, "failure": repr(failure)}
    tolerance = workload.peer_tolerance if peer.tolerance is None else peer.tolerance
    return {
        **facts,
        "right": error <= tolerance,
        "ms": milliseconds / workload.rounds,
        "error": error,
        "tolerance": tolerance,
    }


def measure(workload: Workload, timer: StepTimer, suite: ModuleType, with_peers: bool) -> dict[str, Any]:
    arrays = [make() for make in workload.inputs.values()]
    milliseconds, answer = timer.time(workload)
    expected = suite.to_host(workload.sampled(workload.reference(*arrays)))
    right = np.shape(answer) == np.shape(expected) and np.allclose(
        answer, expected, rtol=workload.tolerance, atol=workload.tolerance, equal_nan=True
    )
    return {
        "name": workload.name,
        "ms": milliseconds / workload.rounds,
        "right": bool(right),
        "bytes": sum(array.nbytes for array in arrays) + arrays[0].size * workload.result_bytes,
        "peers": [measure_peer(peer, workload, expected, suite) for peer in workload.peers if with_peers],
        "note": workload.note(answer, arrays),
    }


def print_row(row: dict[str, Any], copy: float) -> None:
    verdict = "" if row["right"] else "WRONG ANSWER "
    print(f"{row['name']:<40}{row['ms']:>9.4g}{row['ms'] / copy:>8.2f}  {verdict}{row['note']}".rstrip())
    for peer in row["peers"]:
        if "failure" in peer:
            print(f"  {peer['name']:<38}FAILED: {peer['failure']}")
            continue
        verdict = "WRONG ANSWER" if not peer["right"] else "faster than slabflow" if peer["ms"] < row["ms"] else ""
        check = f"error {peer['error']:.1e}, allowed {peer['tolerance']:g}"
        print(f"  {peer['name']:<38}{peer['ms']:>9.4g}{peer['ms'] / copy:>8.2f}  {check}  {verdict}".rstrip())
    sys.stdout.flush()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", default="", metavar="REGEX", help="times only the kernels whose name matches")
    for name, work in SUITES.items():
        parser.add_argument(f"--{name}s", action="store_const", const=name, dest="suite", help=f"times {work} on a GPU")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--json", type=Path, help="also writes the figures to this file")
    parser.add_argument("--folder", default="/dev/shm", help="for the inputs, which take 30 GiB on a GPU")
    options = parser.parse_args()
    suite = __import__((options.suite or {"cuda": "gpu", "cpu": "cpu"}[options.backend]) + "_workloads")

    source = suite.first()
    target = source.copy()
    copy, _ = time_calls(lambda: suite.copy(target, source), suite.wait)
    print(f"{suite.hardware()}: a copy of {source.size} float32 takes {copy:.3f} ms")
    print(f"{'kernel, and its peers':<40}{'ms':>9}{'copies':>8}")
    rows: list[dict[str, Any]] = []
    figures = {"hardware": suite.hardware(), "rated_bandwidth": suite.rated_bandwidth(), "copy_ms": copy, "rows": rows}
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        timer = StepTimer(options.backend, Path(folder), suite.to_host)
        for workload in suite.workloads():
            if re.search(options.only, workload.name):
                rows.append(measure(workload, timer, suite, not options.no_peers))
                print_row(rows[-1], copy)
                if options.json:
                    options.json.write_text(json.dumps(figures, indent=1))
        timer.process.communicate()
    return 0 if all(each["right"] for row in rows for each in (row, *row["peers"])) else 1


if __name__ == "__main__":
    sys.exit(main())
