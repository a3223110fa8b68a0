#!/usr/bin/env python3
"""Times jobs/reconstruct.yaml as a whole process, beside the time to read its scan and write its slices' bytes."""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from plain_write import PIECE, write_seconds
from streaming import SLABFLOW, Study

JOBS = Path(__file__).resolve().parents[2] / "jobs"


def read_seconds(path: Path) -> float:
    """Each of 16 threads reads pieces into one buffer of its own."""
    threads = 16

    def read_share(first: int) -> int:
        piece = bytearray(PIECE)
        with path.open("rb") as file:
            offsets = range(first * PIECE, path.stat().st_size, threads * PIECE)
            return sum(os.preadv(file.fileno(), [piece], offset) for offset in offsets)

    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        if sum(pool.map(read_share, range(threads))) != path.stat().st_size:
            raise SystemExit(f"the plain read missed some of {path}")
    return time.perf_counter() - start


def check_slices(path: Path, columns: int) -> None:
    """The scan's rod attenuates by 0.4 over the detector's width, and has no bead in its first slice."""
    with h5py.File(path) as file:
        center, inner = file["center"][()], slice(columns * 3 // 8, columns * 5 // 8)
        density = columns * np.mean(file["slices"][0, inner, inner])
    print(f"  the axis is at {center}, and the rod's density is {density:.4f}")
    if abs(center - columns / 2) > 1 or abs(density - 0.4) > 0.02:
        raise SystemExit(f"they should be {columns / 2} and 0.4")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--shape", type=int, nargs=3, default=[1800, 512, 2048], help="angles, rows and columns")
    parser.add_argument("--folder", default=".", help="on the storage to measure")
    parser.add_argument("--repeats", type=int, default=2, help="the first fills the cache of kernels")
    options = parser.parse_args()
    angles, rows, columns = options.shape
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        study = Study(options.backend, Path(folder), 1)
        run = [SLABFLOW, "run", "--backend", options.backend, "--json", "--quiet", "--force"]
        sizes = [f"--set={name}={n}" for name, n in zip(("angles", "rows", "columns"), options.shape, strict=True)]
        study.timed([*run, JOBS / "make_scan.yaml", *sizes])
        for _ in range(options.repeats):
            seconds, printed = study.timed([*run, JOBS / "reconstruct.yaml", "--set=group=/", "--set=out=out"])
            print(f"{angles} x {rows} x {columns}: {seconds:.2f} s; phases: {json.loads(printed)['seconds']}")
        check_slices(study.folder / "out.h5", columns)
        total = -(-4 * rows * columns**2 // PIECE) * PIECE
        reading = read_seconds(study.folder / "scan.h5")
        writing = min(write_seconds(study.folder / "out.h5", total, 16, direct) for direct in (False, True))
        print(f"our own plain read from the page cache takes {reading:.2f} s, and our plain write {writing:.2f} s")
        print(f"slabflow takes {seconds / (reading + writing):.2f} times as long as both")


if __name__ == "__main__":
    main()
