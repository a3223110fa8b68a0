#!/usr/bin/env python3
"""Times whole processes on a cached HDF5 stack, beside our own script and a plain write, and checks the answers."""

import argparse
import importlib.util
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from plain_write import seconds_of_each_way

HERE = Path(__file__).resolve().parent
SLABFLOW = Path(os.environ.get("SLABFLOW_BUILD", HERE.parents[1] / "build")) / "bin" / "slabflow"
STEPS: dict[str, dict[str, Any]] = {
    "stream": {"scaled": "(raw - 100) / 4096", "smooth": {"op": "mean_filter", "input": "scaled", "size": 3}},
    "denoise": {
        "clean": {"op": "median_filter", "input": "raw", "size": [1, 3, 3]},
        "smooth": {"op": "gaussian_filter", "input": "clean", "sigma": 2},
    },
}


class Study:
    def __init__(self, backend: str, folder: Path, repeats: int) -> None:
        self.backend = backend
        self.folder = folder
        self.repeats = repeats

    def timed(self, command: list[Any], repeats: int = 0) -> tuple[float, str]:
        """The median seconds of a process, and what it printed."""
        times = []
        for _ in range(repeats or self.repeats):
            (self.folder / "out.h5").unlink(missing_ok=True)
            os.sync()
            start = time.perf_counter()
            printed = subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.PIPE, text=True).stdout
            times.append(time.perf_counter() - start)
        return statistics.median(times), printed

    def slabflow(self, job: dict[str, Any], *options: str, repeats: int = 0) -> tuple[float, dict[str, Any]]:
        (self.folder / "job.yaml").write_text(json.dumps(job))
        seconds, printed = self.timed(
            [SLABFLOW, "run", "job.yaml", "--backend", self.backend, "--json", "--quiet", *options], repeats
        )
        return seconds, json.loads(printed)

    def make_stack(self, name: str, shape: list[int]) -> None:
        stack = {"formula": "4096 * random(1)", "shape": shape, "dtype": "uint16"}
        (self.folder / name).unlink(missing_ok=True)
        self.slabflow({"inputs": {"raw": stack}, "outputs": {name: "raw"}}, repeats=1)

    @staticmethod
    def job(kind: str, stack: str, saves: bool = False) -> dict[str, Any]:
        steps = {**STEPS[kind], "energy": {"op": "dot", "input": ["smooth", "smooth"]}}
        return {"inputs": {"raw": stack}, "steps": steps, **({"outputs": {"out.h5": "smooth"}} if saves else {})}

    def beside_the_script(self, kind: str, shape: list[int]) -> None:
        self.make_stack("stack.h5", shape)
        job = self.job(kind, "stack.h5")
        self.slabflow(job, repeats=1)  # fills the cache of kernels
        seconds, report = self.slabflow(job)
        limited, limited_report = self.slabflow(job, "--memory", "512M")
        library = "CuPy" if self.backend == "cuda" else "OpenCV" if importlib.util.find_spec("cv2") else "SciPy"
        command = [sys.executable, HERE / "streaming_peer.py", library, kind, "stack.h5"]
        if library == "CuPy":
            self.timed(command, 1)  # fills CuPy's cache
        script, printed = self.timed(command)
        if (
            not math.isclose(report["results"]["energy"], float(printed), rel_tol=1e-6)
            or report["results"] != limited_report["results"]
        ):
            raise SystemExit(f"the answers differ: {report['results']}, {limited_report['results']} and {printed}")
        print(f"{kind} {shape}: {seconds:.3f} s, and {script:.2f} s for our own script with h5py and {library}")
        print(f"  in 512M {limited:.3f} s; phases: {report['seconds']}")

    def beside_a_plain_write(self, shape: list[int]) -> None:
        job = self.job("stream", "stack.h5", saves=True)
        limited, _ = self.slabflow(job, "--memory", "512M")
        seconds, report = self.slabflow(job)
        with h5py.File(self.folder / "out.h5") as file:
            saved = sum(float(np.square(frame, dtype=float).sum()) for frame in file["smooth"])
        if not math.isclose(report["results"]["energy"], saved, rel_tol=1e-12):
            raise SystemExit(f"the saved array has the energy {saved}, not {report['results']['energy']}")
        print(f"saving: {seconds:.2f} s; in 512M {limited:.2f} s")
        writes = seconds_of_each_way(self.folder / "out.h5", 4 * math.prod(shape))
        for way, taken in writes.items():
            print(f"  our own plain write with {way}: {taken:.2f} s")
        fastest = min(writes.values())
        if min(seconds, limited) < fastest:
            print("  slabflow beat every plain write, so none of them is a lower bound on this storage")
        else:
            print(f"  slabflow takes {seconds / fastest:.2f} times as long as the fastest")

    def resident_memory(self, shape: list[int]) -> None:
        for frames in (shape[0] // 10, shape[0] // 10 * 10):
            job = self.job("stream", "stack.h5")
            job["inputs"]["raw"] = {"file": "stack.h5", "select": f":{frames}"}
            _, report = self.slabflow(job, "--memory", "64M", repeats=1)
            print(f"{frames} frames in 64M: {report['peak_bytes']['resident'] / 2**20:.0f} MiB resident")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--frames", type=int, default=512, help="of 2048 x 2048; each needs 24 MiB in the folder")
    parser.add_argument("--folder", default=".", help="on the storage to measure")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    shape = [options.frames, 2048, 2048]
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        study = Study(options.backend, Path(folder), options.repeats)
        study.beside_the_script("stream", shape)
        study.beside_a_plain_write(shape)
        study.resident_memory(shape)
        if options.backend == "cpu":
            study.beside_the_script("denoise", [16, 1024, 1024])


if __name__ == "__main__":
    main()
