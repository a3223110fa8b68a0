#!/usr/bin/env python3
"""Times Zarr beside TensorStore, and a climatology beside xarray with Dask, as whole processes on the CPU."""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np

HERE = Path(__file__).resolve().parent
SLABFLOW = Path(os.environ.get("SLABFLOW_BUILD", HERE.parents[1] / "build")) / "bin" / "slabflow"
CORES = len(os.sched_getaffinity(0))
PEER = [sys.executable, HERE / "stores_peer.py"]
LAUNCHERS = {
    "1 rank": "",
    "4 ranks": "mpirun -n 4",
    "4 ranks, and mpirun lists no devices": "env HWLOC_COMPONENTS=-pci,-opencl,-gl,-nvml,-cuda,-linuxio mpirun -n 4",
}


def timed(command: list[Any], repeats: int, output: str = "") -> tuple[float, str]:
    """The least seconds of a process, and what it printed."""
    times = []
    for _ in range(repeats):
        shutil.rmtree(output, ignore_errors=True)
        start = time.perf_counter()
        printed = subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return min(times), printed


def slabflow(job: dict[str, Any], launcher: str = "") -> list[Any]:
    Path("job.yaml").write_text(json.dumps(job))
    ranks = int(launcher.split()[-1]) if launcher else 1
    return [
        *launcher.split(),
        SLABFLOW,
        "run",
        "job.yaml",
        "--backend=cpu",
        f"--threads={max(CORES // ranks, 1)}",
        "--quiet",
        "--force",
        "--json",
    ]


def zarr(frames: int, repeats: int) -> None:
    frame = (
        np.random.default_rng(0).poisson(200 + 150 * np.sin(np.arange(2048) / 100), (2048 + frames, 2048)).astype("u2")
    )
    counts = np.stack([frame[number : number + 2048] for number in range(frames)])
    np.save("counts.npy", counts)
    total = int(counts.sum(dtype="i8"))

    def read_by_slabflow(store: str, launcher: str = "") -> float:
        seconds, printed = timed(slabflow({"inputs": {"a": store}, "steps": {"total": "sum(a)"}}, launcher), repeats)
        if json.loads(printed)["results"]["total"] != total:
            raise SystemExit(f"slabflow read a wrong sum from {store}")
        return seconds

    writing = {
        "inputs": {"a": "counts.npy"},
        "outputs": {"own.zarr": {"save": "a", "chunks": [1, 512, 2048], "level": 3}},
    }
    for title, launcher in LAUNCHERS.items():
        written = timed(slabflow(writing, launcher), repeats, "own.zarr")[0]
        read = read_by_slabflow("own.zarr", launcher)
        print(f"slabflow, {title}: writing {written:.2f} s, reading {read:.2f} s", flush=True)
    if importlib.util.find_spec("tensorstore"):
        written = timed([*PEER, "write", "peer.zarr"], repeats, "peer.zarr")[0]
        read, printed = timed([*PEER, "read", "own.zarr/a"], repeats)
        read_by_slabflow("peer.zarr")
        if int(printed) != total:
            raise SystemExit("TensorStore read a wrong sum")
        print(f"ours in TensorStore: writing {written:.2f} s, reading {read:.2f} s", flush=True)
    for store in ("own.zarr", "peer.zarr"):
        print(f"{store} has {sum(path.stat().st_size for path in Path(store).rglob('*')) / 2**20:.1f} MiB")
        shutil.rmtree(store, ignore_errors=True)


def climatology(years: int, repeats: int) -> None:
    for year in range(1991, 1991 + years):
        inputs = {
            "tas": {
                "formula": f"280 + 10 * sin(index(0) / 58) + random({year})",
                "shape": [365 + (year % 4 == 0), 180, 360],
                "dtype": "float32",
                "dims": ["time", "lat", "lon"],
                "spacing": 1,
                "unit": [f"days since {year}-01-01", "degrees_north", "degrees_east"],
            }
        }
        timed(slabflow({"inputs": inputs, "outputs": {f"tas_{year}.nc": "tas"}}), 1)
    steps = {
        "date": {"op": "calendar", "input": "tas"},
        "month": "date.month - 1",
        "climatology": {"op": "mean", "input": "tas", "axes": ["time"], "by": "month", "groups": 12},
        "usual": {"op": "take", "input": "climatology", "indices": "month"},
        "anomaly": "tas - usual",
    }
    job = {
        "inputs": {"tas": {"file": "tas_*.nc", "join": "time"}},
        "steps": steps,
        "outputs": {"own.nc": ["climatology", "anomaly"]},
    }
    print(f"climatology of {years} years: {timed(slabflow(job), repeats)[0]:.2f} s", flush=True)
    if importlib.util.find_spec("xarray") and importlib.util.find_spec("dask"):
        print(f"ours in xarray with Dask: {timed([*PEER, 'climatology', 'peer.nc'], 1)[0]:.2f} s")
        with h5py.File("own.nc") as own, h5py.File("peer.nc") as peer:
            for name in ("climatology", "anomaly"):
                np.testing.assert_allclose(own[name][::11], peer[name][::11], atol=5e-3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=512, help="of 2048 x 2048 photon counts")
    parser.add_argument("--years", type=int, default=30, help="of daily fields of 180 x 360")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--folder", default="/dev/shm")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        os.chdir(folder)
        zarr(options.frames, options.repeats)
        climatology(options.years, options.repeats)


if __name__ == "__main__":
    main()
