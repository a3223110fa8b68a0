#!/usr/bin/env python3
"""Times the operations on objects on one CPU thread, beside the libraries that are installed."""

import argparse
import importlib
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

PROGRAM = Path(os.environ.get("SLABFLOW_BUILD", Path(__file__).resolve().parents[2] / "build")) / "bin" / "slabflow"
Array = Any


@dataclass
class Work:
    name: str
    inputs: dict[str, Array]
    step: dict[str, Any]
    result: str
    # Each takes its module. SciPy's is always there.
    peers: dict[str, Callable[[Any], Array]]
    least_agreement: float = 1


def masks(shape: tuple[int, ...]) -> dict[str, Array]:
    noise = np.random.default_rng(0).random(shape, "float32")
    smooth = ndimage.gaussian_filter(noise, 3)
    half, most = np.quantile(smooth[::3, ::5, ::7], [0.5, 0.9])
    return {"blobs": smooth > most, "pores": smooth > half, "noise": noise < 0.3}


def labelling(name: str, mask: Array) -> Work:
    peers = {
        "cc3d": lambda cc3d: cc3d.connected_components(mask, connectivity=6, binary_image=True),
        "scipy": lambda _: ndimage.label(mask)[0],
    }
    return Work(f"label, {name}", {"a": mask}, {"op": "label"}, "it.labels", peers)


def distances(name: str, mask: Array) -> Work:
    peers = {"edt": lambda edt: edt.edt(mask, parallel=1), "scipy": lambda _: ndimage.distance_transform_edt(mask)}
    return Work(f"distance_transform, {name}", {"a": mask}, {"op": "distance_transform"}, "it", peers)


def workloads(shape: tuple[int, ...]) -> Iterator[Callable[[], Work]]:
    inputs = masks(shape)
    blobs, pores = inputs["blobs"], inputs["pores"]
    yield from (partial(labelling, name, mask) for name, mask in inputs.items())
    yield from (partial(distances, name, inputs[name]) for name in ("blobs", "pores"))

    def holes() -> Work:
        peers = {"fill_voids": lambda it: it.fill(pores), "scipy": lambda _: ndimage.binary_fill_holes(pores)}
        return Work("fill_holes, pores", {"a": pores}, {"op": "fill_holes"}, "it", peers)

    def erosion() -> Work:
        ball = ((np.indices([11] * 3) - 5) ** 2).sum(0) <= 25
        step = {"op": "minimum_filter", "footprint": "ball", "size": 11, "mode": "constant"}
        return Work(
            "erosion by a ball, pores",
            {"a": pores},
            step,
            "it",
            {"scipy": lambda _: ndimage.binary_erosion(pores, ball)},
        )

    def means() -> Work:
        labels, count = ndimage.label(blobs)
        image = np.random.default_rng(1).random(shape, "float32")
        peers = {"scipy": lambda _: ndimage.mean(image, labels, np.arange(count + 1))}
        return Work("mean by labels, blobs", {"a": image, "k": labels}, {"op": "mean", "by": "k"}, "it", peers)

    def centroids() -> Work:
        labels = ndimage.label(blobs)[0]
        peers = {
            "cc3d": lambda cc3d: cc3d.statistics(labels, no_slice_conversion=True)["centroids"][1:],
            "scipy": lambda _: np.array(ndimage.center_of_mass(blobs, labels, np.arange(1, labels.max() + 1))),
        }
        return Work("regionprops, centroids of blobs", {"a": labels}, {"op": "regionprops"}, "it.centroid", peers)

    def basins(name: str) -> Work:
        mask = inputs[name]
        depth = ndimage.distance_transform_edt(mask).astype("float32")
        markers = ndimage.label(mask & (depth == ndimage.maximum_filter(depth, 7)))[0]
        arrays = {"a": -depth, "m": markers, "k": mask}
        peers = {"skimage.segmentation": lambda it: it.watershed(arrays["a"], markers, mask=mask)}
        # The peer shares plateaus by the order of its queue.
        return Work(f"watershed, {name}", arrays, {"op": "watershed", "markers": "m", "mask": "k"}, "it", peers, 0.8)

    yield from (holes, erosion, means, centroids, partial(basins, "blobs"), partial(basins, "pores"))


def run(work: Work, saves: bool, *arguments: str) -> Any:
    """The report of the fastest of three runs."""
    job: dict[str, Any] = {
        "inputs": {name: f"{name}.npy" for name in work.inputs},
        "steps": {"it": {"input": "a", **work.step}, "greatest": f"max({work.result})"},
        "outputs": {"out.npy": work.result} if saves else {},
    }
    Path("job.yaml").write_text(json.dumps(job))
    command = [str(PROGRAM), "run", "job.yaml", "--backend=cpu", "--threads=1", "--json", "--force", "--quiet"]
    reports = [json.loads(subprocess.check_output([*command, *arguments])) for _ in range(3)]
    return min(reports, key=lambda report: float(report["seconds"]["total"]))


def time_peer(call: Callable[[], Array]) -> tuple[float, Array]:
    """The fastest of three calls, or of fewer if they are slow."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def measure(work: Work) -> bool:
    for name, array in work.inputs.items():
        np.save(f"{name}.npy", array)
    saved = run(work, True)
    answer = np.load("out.npy")
    volume_bytes = sum(array.nbytes for array in work.inputs.values()) + answer.nbytes
    tight = run(work, True, f"--memory={max(volume_bytes // 10, 4 << 20)}")
    is_right: bool = tight["checksums"] == saved["checksums"]
    line = f"{work.name:<34}" + "".join(
        f"{report['seconds']['total']:>8.2f}" for report in (run(work, False), saved, tight)
    )
    for module, call in work.peers.items():
        if importlib.util.find_spec(module.split(".")[0]) is None:
            continue
        seconds, theirs = time_peer(partial(call, importlib.import_module(module)))
        agreement = (
            np.isclose(theirs, answer, rtol=1e-6)[(theirs != 0) | (answer != 0)].mean()
            if answer.any()
            else float(not theirs.any())
        )
        is_right = is_right and agreement >= work.least_agreement
        line += f"  {module} {seconds:.2f}" + ("" if agreement == 1 else f" ({agreement:.1%} agree)")
    print(line + ("" if is_right else "  WRONG"), flush=True)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=[256, 512, 512])
    parser.add_argument("--only", default="", help="a regular expression for the names")
    parser.add_argument("--folder", default="/dev/shm")
    options = parser.parse_args()
    print(f"{'seconds':<34}{'reduced':>8}{'saved':>8}{'a tenth':>8}")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        os.chdir(folder)
        works = (make() for make in workloads(tuple(options.shape)))
        wrong = [work.name for work in works if re.search(options.only, work.name) and not measure(work)]
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
