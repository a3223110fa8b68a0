#!/usr/bin/env python3
"""Times compressed reading and writing against h5py, and how time grows with many chunks or frames."""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image

BUILD = Path(os.environ.get("SLABFLOW_BUILD", Path(__file__).resolve().parents[2] / "build"))
CHUNKS = (1, 512, 512)
SUM = "steps: {s: sum(a)}"


def median_seconds(run: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def time_job(folder: Path, job: str, cores: int, total: float, repeats: int = 3) -> float:
    """The whole process, held to so many cores."""
    (folder / "job.yaml").write_text(job)
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "-c", allowed, str(BUILD / "bin" / "slabflow"), "run", "job.yaml"]

    def run() -> None:
        printed = subprocess.check_output([*command, "--backend=cpu", "--json", "--quiet", "--force"], cwd=folder)
        report = json.loads(printed)
        assert math.isclose(report["results"]["s"], total, rel_tol=1e-10)
        inside.append(report["seconds"]["total"])

    inside: list[float] = []
    seconds = median_seconds(run, repeats)
    print(f"  (starting and ending the next takes {seconds - statistics.median(inside):.2f} s)")
    return seconds


def samples(frames: int) -> dict[str, NDArray[Any]]:
    """Photon counts over a smooth background, as a detector gives them, and a field with a little noise."""
    y, x = np.ogrid[:2048, :2048]
    wave = np.sin(x / 300) * np.cos(y / 200)
    random = np.random.default_rng(0)
    counts = random.poisson(600 + 500 * wave, (8, 2048, 2048)).astype("u2")
    field = (wave + random.normal(0, 0.01, (4, 2048, 2048))).astype("f4")
    return {name: np.tile(some, (frames // 8, 1, 1)) for name, some in {"counts": counts, "field": field}.items()}


def read_share(folder: Path, name: str, shares: int, share: int) -> float:
    """Reads every so many frames with h5py and checks them. Only the reading counts in the seconds that it gives."""
    plain = np.load(folder / "plain.npy", mmap_mode="r")
    frame = np.empty(plain.shape[1:], plain.dtype)
    seconds = 0.0
    with h5py.File(folder / name) as file:
        packed = file["a"]
        assert packed.shape == plain.shape
        for index in range(share, len(plain), shares):
            seconds += median_seconds(partial(packed.read_direct, frame, index), 1)
            assert np.array_equal(frame, plain[index])
    return seconds


def read_with_h5py(folder: Path, name: str, processes: int) -> float:
    """The seconds of the slowest process. h5py holds one lock for all calls, so threads would not help it."""
    with ProcessPoolExecutor(processes) as pool:
        return max(pool.map(partial(read_share, folder, name, processes), range(processes)))


def compression(folder: Path, data: NDArray[Any]) -> None:
    total = float(data.sum(dtype="f8"))
    np.save(folder / "plain.npy", data)

    def write() -> None:
        with h5py.File(folder / "packed.h5", "w") as file:
            file.create_dataset("a", data=data, chunks=CHUNKS, shuffle=True, compression="gzip", compression_opts=4)

    def report(what: str, cores: int, seconds: float) -> None:
        print(f"{what:<40}cores: {cores:<4}{seconds:7.2f} s {data.nbytes / seconds / 1e6:8.0f} MB/s", flush=True)

    all_cores = len(os.sched_getaffinity(0))
    report("h5py writes level 4", 1, median_seconds(write, 1))
    for level, cores, repeats in ((4, 1, 1), (4, all_cores, 3), (2, all_cores, 3)):
        output = f"outputs: {{out.h5: {{save: a, compression: gzip, level: {level}, chunks: {list(CHUNKS)}}}}}"
        seconds = time_job(folder, f"inputs: {{a: plain.npy}}\n{SUM}\n{output}", cores, total, repeats)
        size = (folder / "out.h5").stat().st_size / (folder / "packed.h5").stat().st_size
        report(f"slabflow writes level {level}, size {size:.3f}", cores, seconds)
        read_with_h5py(folder, "out.h5", all_cores)
    for cores in (1, all_cores):
        peer = "h5py reads" if cores == 1 else "our own pool of h5py processes reads"
        report(peer, cores, read_with_h5py(folder, "packed.h5", cores))
        report("slabflow reads", cores, time_job(folder, f"inputs: {{a: packed.h5}}\n{SUM}", cores, total))


def growth(folder: Path) -> None:
    for count in (25_000, 100_000, 400_000):
        with h5py.File(folder / "tiny.h5", "w") as file:
            tiny = file.create_dataset("a", (count, 16), "u2", chunks=(1, 16), compression="gzip")
            for first in range(0, count, 1000):
                tiny[first : first + 1000] = np.ones((1000, 16), "u2")
        print(f"{count} chunks: {time_job(folder, f'inputs: {{a: tiny.h5}}{os.linesep}{SUM}', 2, 16 * count):.2f} s")
    for count in (1250, 5000, 20_000):
        (folder / str(count)).mkdir()
        for i in range(count):
            Image.new("L", (64, 64), 1).save(folder / str(count) / f"{i}.tif")
        job = f"inputs: {{a: '{count}/*.tif'}}\n{SUM}"
        print(f"{count} frames: {time_job(folder, job, 2, 4096 * count):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", default="/dev/shm")
    parser.add_argument("--frames", type=int, default=128, help="of 8 MiB each")
    parser.add_argument("--only", choices=["counts", "field", "growth"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        for name, sample in samples(arguments.frames).items():
            if arguments.only in (None, name):
                print(name, sample.dtype, sample.shape)
                compression(Path(scratch), sample)
        if arguments.only in (None, "growth"):
            growth(Path(scratch))
