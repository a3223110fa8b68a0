#!/usr/bin/env python3
"""Times calls of the Python package: small ones, a filter from CuPy to CuPy, and a whole analysis beside dask-image."""

import argparse
import importlib.util
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from workload import time_calls

sys.path.insert(0, str(Path(os.environ.get("SLABFLOW_BUILD", Path(__file__).resolve().parents[2] / "build")) / "site"))

import slabflow as sf


def small_calls(backend: Any) -> None:
    image = np.random.default_rng(0).random((64, 64), "float32")
    sigmas = iter(np.linspace(2, 2.1, 10**6).tolist())
    for name, sigma in (("the same call again", lambda: 2), ("with another sigma each time", lambda: next(sigmas))):
        ms, _ = time_calls(lambda s=sigma: sf.gaussian_filter(image, s()).compute(backend=backend), lambda _: None)  # type: ignore[misc]
        print(f"gaussian_filter of 64 x 64 from NumPy to NumPy, {name}: {ms:.3f} ms", flush=True)
    found = sf.gaussian_filter(image, 2).compute(backend=backend)
    np.testing.assert_allclose(found, ndimage.gaussian_filter(image, 2), atol=1e-6)


def on_the_device(edge: int) -> None:
    cupy = importlib.import_module("cupy")
    image = cupy.random.default_rng(0).random((edge, edge), "float32")

    def wait(_: Any) -> None:
        cupy.cuda.Device().synchronize()

    ms, own = time_calls(lambda: sf.gaussian_filter(image, 2).compute(), wait)
    print(f"gaussian_filter of {edge} x {edge} from CuPy to CuPy: {ms:.3f} ms", flush=True)
    lazy = sf.gaussian_filter(image, 2)
    print(f"  of which compute() takes {time_calls(lazy.compute, wait)[0]:.3f} ms")
    for name in ("cupyx.scipy.ndimage", "cucim.skimage._vendored.ndimage"):
        if importlib.util.find_spec(name.partition(".")[0]):
            peer = importlib.import_module(name).gaussian_filter
            ms, theirs = time_calls(lambda peer=peer: peer(image, 2), wait)  # type: ignore[misc]
            if abs(theirs - own).max() > 1e-5:
                raise SystemExit(f"{name} gives another answer")
            print(f"  {name}: {ms:.3f} ms", flush=True)


def by_slabflow(volume: Any, level: float) -> Any:
    labels = sf.label(sf.gaussian_filter(volume, 3) > level).labels
    table = sf.regionprops(labels, intensity=volume)
    return sf.compute(table.area, table.mean, backend="cpu")


def by_dask_image(volume: Any, level: float) -> Any:
    """Its own measurements take a pass for each label, so ours counts and sums each chunk with bincount."""
    dask, da = importlib.import_module("dask"), importlib.import_module("dask.array")
    filters, measure = (importlib.import_module(f"dask_image.{name}") for name in ("ndfilters", "ndmeasure"))
    chunked = da.from_array(volume, (128, 256, 256), name=False)
    # The filter is fastest in small chunks, and labelling in one slab for each core, of a mask that is kept.
    slabs = (-(-len(volume) // len(os.sched_getaffinity(0))), -1, -1)
    mask = (filters.gaussian_filter(chunked, 3) > level).rechunk(slabs).persist()
    chunked = da.from_array(volume, slabs, name=False)
    labels, count = dask.persist(*measure.label(mask))
    length = int(count) + 1
    pairs = zip(labels.to_delayed().ravel(), chunked.to_delayed().ravel(), strict=True)

    def tally(keys: Any, values: Any) -> Any:
        return np.stack([np.bincount(keys.ravel(), weights, length) for weights in (None, values.ravel())])

    areas, sums = np.sum(dask.compute(*(dask.delayed(tally)(*pair) for pair in pairs)), axis=0)[:, 1:]
    return areas, sums / areas


def analysis(shape: list[int]) -> None:
    volume = np.random.default_rng(0).random(shape, "float32")
    answers = []
    for name, way in (("slabflow", by_slabflow), ("dask_image", by_dask_image)):
        if not importlib.util.find_spec(name):
            continue
        start = time.perf_counter()
        areas, means = way(volume, 0.51)
        seconds = time.perf_counter() - start
        print(f"{name} filters, labels and measures {len(areas)} objects in {seconds:.2f} s", flush=True)
        answers.append([len(areas), areas.sum(), areas.max(), areas @ means])
    # The filters round differently, which moves a few elements across the threshold.
    np.testing.assert_allclose(answers[0], answers[-1], rtol=1e-3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--edge", type=int, default=16384, help="of the image on the GPU")
    parser.add_argument("--shape", type=int, nargs=3, default=[256, 1024, 1024], help="of the volume on the CPU")
    options = parser.parse_args()
    small_calls(options.backend)
    if options.backend == "cuda":
        on_the_device(options.edge)
    else:
        analysis(options.shape)
