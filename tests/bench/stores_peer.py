"""Our own scripts for the work of stores.py. Usage: stores_peer.py write|read|climatology PATH"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np


def opened(path: str, **more: Any) -> Any:
    import tensorstore

    return tensorstore.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": path}, **more}).result()


def write(path: str) -> None:
    counts = np.load("counts.npy", mmap_mode="r")
    grid = {"name": "regular", "configuration": {"chunk_shape": [1, 512, 2048]}}
    codecs = [{"name": "bytes"}, {"name": "zstd", "configuration": {"level": 3}}]
    metadata = {"shape": counts.shape, "data_type": "uint16", "chunk_grid": grid, "codecs": codecs}
    opened(path, metadata=metadata, create=True).write(counts, can_reference_source_data_indefinitely=True).result()


def read(path: str) -> None:
    store = opened(path)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        print(sum(pool.map(lambda frame: int(store[frame].read().result().sum(1, "u4").sum()), range(store.shape[0]))))


def climatology(path: str) -> None:
    import xarray

    tas = xarray.open_mfdataset("tas_*.nc").tas
    usual = tas.groupby("time.month").mean().compute()
    anomaly = tas - usual.chunk().sel(month=tas.time.dt.month).drop_vars("month").chunk(time=tas.chunksizes["time"])
    xarray.Dataset({"climatology": usual, "anomaly": anomaly}).to_netcdf(path)


if __name__ == "__main__":
    {"write": write, "read": read, "climatology": climatology}[sys.argv[1]](sys.argv[2])
