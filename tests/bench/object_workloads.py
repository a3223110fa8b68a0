"""What the benchmark of groups and objects times on a GPU, on 256 x 1024 x 1024 elements."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import cupy as cp
import gpu_peers as others
import numpy as np
from cupyx.scipy import ndimage
from gpu_workloads import STACK, Maker, copy, derived, first, hardware, rated_bandwidth, to_host, wait
from workload import Array, Peer, Workload, calling

__all__ = ["copy", "first", "hardware", "rated_bandwidth", "to_host", "wait", "workloads"]

EXACT: dict[str, Any] = {"tolerance": 0, "peer_tolerance": 0}
RINGS = 1000


@cache
def image() -> Array:
    return cp.random.default_rng(0).random(STACK, cp.float32)


def above(quantile: float) -> Maker:
    def cut(noise: Array) -> Array:
        smooth = ndimage.gaussian_filter(noise, 3)
        return smooth > cp.quantile(smooth[::3, ::5, ::7], quantile)

    return derived(image, cut)


MASKS = {"blobs": above(0.9), "pores": above(0.5), "noise": derived(image, lambda noise: noise < 0.3)}
LABELS = {name: derived(mask, lambda a: ndimage.label(a)[0]) for name, mask in MASKS.items()}


def in_scipy_order(labels: Array) -> Array:
    """Renumbers objects by their first elements."""
    flat = labels.ravel()
    firsts = cp.full(int(flat.max()) + 1, flat.size, cp.int32)
    cp.minimum.at(firsts, flat, cp.arange(flat.size, dtype=cp.int32))
    firsts[0] = -1
    return cp.argsort(cp.argsort(firsts)).astype(cp.int32)[labels]


def labelling(name: str) -> Workload:
    peers = [
        calling("CuPy", lambda a: ndimage.label(a)[0]),
        *others.with_cucim("measure", lambda module, a: module.label(a, connectivity=1)),
    ]
    return Workload(
        f"label, {name}",
        {"a": MASKS[name]},
        {"op": "label", "input": "a"},
        lambda a: in_scipy_order(ndimage.label(a)[0]),
        peers,
        answer="result.labels",
        **EXACT,
    )


def sums_by(labels: Array, values: Array) -> Array:
    return cp.bincount(labels.ravel(), cp.broadcast_to(values, labels.shape).astype(float).ravel())


def regions(name: str) -> Workload:
    """The answer is one number for each region, to which all four columns add."""

    def reference(labels: Array, values: Array) -> Array:
        area = cp.bincount(labels.ravel())
        total = area + sums_by(labels, values) / area
        for index in map(cp.asarray, np.indices(STACK, np.int32, sparse=True)):
            whole = cp.broadcast_to(index, labels.shape).ravel()
            low, high = cp.full(area.size, max(STACK), cp.int32), cp.zeros(area.size, cp.int32)
            cp.minimum.at(low, labels.ravel(), whole)
            cp.maximum.at(high, labels.ravel(), whole + 1)
            total += sums_by(labels, index) / area + low + high
        return total[1:]

    def prepare(labels: Array, values: Array) -> Any:
        from cucim.skimage.measure import regionprops_table

        properties = ("area", "bbox", "centroid", "intensity_mean")
        return lambda: sum(column.astype(float) for column in regionprops_table(labels, values, properties).values())

    return Workload(
        f"regionprops, {name}",
        {"k": LABELS[name], "a": image},
        {"op": "regionprops", "input": "k", "intensity": "a"},
        reference,
        others.if_installed("cucim", Peer("cuCIM", prepare)),
        0,
        "result.area + result.mean + sum(result.bbox, axis=1) + sum(result.centroid, axis=1)",
        tolerance=1e-9,
    )


def means() -> Iterator[Workload]:
    def by_labels(a: Array, k: Array) -> Array:
        return sums_by(k, a) / cp.bincount(k.ravel())

    peers = [
        calling("CuPy", lambda a, k: ndimage.mean(a, k, cp.arange(int(k.max()) + 1)), tolerance=1e-3),
        calling("CuPy's bincount", by_labels, ours=True),
    ]
    step = {"op": "mean", "input": "a", "by": "k"}
    yield Workload("mean by the blobs' labels", {"a": image, "k": LABELS["blobs"]}, step, by_labels, peers, 0)

    @cache
    def rings() -> Array:
        y, x = cp.indices(STACK[1:]) - 511.5
        return (cp.hypot(y, x) * (RINGS / 724)).astype(cp.int32)

    def by_rings(a: Array, k: Array) -> Array:
        keys = k + RINGS * cp.arange(len(a), dtype=cp.int32)[:, None, None]
        return sums_by(keys, a).reshape(-1, RINGS) / cp.bincount(k.ravel())

    peers = [calling("CuPy's bincount", by_rings, ours=True)]
    yield Workload(
        "mean by rings in each frame", {"a": image, "k": rings}, {**step, "axes": [1, 2]}, by_rings, peers, 0
    )


def distances(name: str, mask: Maker) -> Workload:
    apply = partial(ndimage.distance_transform_edt, float64_distances=False)
    peers = [calling("CuPy", apply), *others.with_cucim("_vendored.ndimage", lambda _, a: cucim_distances(a))]
    return Workload(
        f"distance_transform, {name}", {"a": mask}, {"op": "distance_transform", "input": "a"}, apply, peers
    )


def cucim_distances(mask: Array) -> Array:
    from cucim.core.operations.morphology import distance_transform_edt

    return distance_transform_edt(mask)


def morphology() -> Iterator[Workload]:
    pores = {"a": MASKS["pores"]}
    fill = ndimage.binary_fill_holes
    peers = [calling("CuPy", fill), *others.cucim_filter("binary_fill_holes")]
    yield Workload("fill_holes, pores", pores, {"op": "fill_holes", "input": "a"}, fill, peers, 1, **EXACT)
    ball = cp.asarray(((np.indices([11] * 3) - 5) ** 2).sum(0) <= 25)
    erode = partial(ndimage.binary_erosion, structure=ball)
    peers = [calling("CuPy", erode), *others.cucim_filter("binary_erosion", structure=ball)]
    step = {"op": "minimum_filter", "input": "a", "footprint": "ball", "size": 11, "mode": "constant"}
    yield Workload("erosion by a ball of radius 5, pores", pores, step, erode, peers, 1, **EXACT)


def flooded(heights: Array, markers: Array, mask: Array) -> Array:
    """The manual's three rules, by sweeps over whole arrays until nothing changes."""

    def around(array: Array, beyond: float) -> Iterator[Array]:
        padded = cp.pad(array, 1, constant_values=beyond)
        for step in sorted(map(tuple, np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)]))):
            yield padded[tuple(slice(1 + by, 1 + by + length) for by, length in zip(step, array.shape, strict=True))]

    def settled(array: Array, sweep: Any) -> Array:
        while not cp.array_equal(lower := sweep(array), array):
            array = lower
        return array

    ground = cp.where(mask, heights, cp.float32(np.inf))
    cross = ndimage.generate_binary_structure(3, 1)
    levels = settled(
        cp.where(markers > 0, ground, cp.float32(np.inf)),
        lambda now: cp.maximum(ndimage.minimum_filter(now, footprint=cross), ground),
    )

    def count_steps(now: Array) -> Array:
        for level, steps in zip(around(levels, np.inf), around(now, np.inf), strict=True):
            now = cp.where(level == levels, cp.minimum(now, steps + 1), now)
        return now

    starts = (markers > 0) | (ndimage.minimum_filter(levels, footprint=cross) < levels)
    steps = settled(cp.where(starts & (levels < np.inf), cp.float32(0), cp.float32(np.inf)), count_steps)
    way, least_level, least_steps = cp.full(mask.shape, -1, cp.int8), levels, steps
    for number, (level, count) in enumerate(zip(around(levels, np.inf), around(steps, np.inf), strict=True)):
        is_better = ((level < least_level) | ((level == least_level) & (count < least_steps))) & (levels < np.inf)
        way[is_better] = number
        least_level, least_steps = cp.where(is_better, level, least_level), cp.where(is_better, count, least_steps)

    def hand_on(now: Array) -> Array:
        for number, theirs in enumerate(around(now, 0)):
            now = cp.where((way == number) & (markers == 0), theirs, now)
        return now

    return settled(markers, hand_on)


def basins() -> Workload:
    blobs = MASKS["blobs"]
    heights = derived(blobs, lambda a: -ndimage.distance_transform_edt(a, float64_distances=False))
    markers = derived(heights, lambda a: ndimage.label(blobs() & (a == ndimage.minimum_filter(a, 7)))[0])
    step = {"op": "watershed", "input": "a", "markers": "m", "mask": "k"}
    return Workload("watershed, blobs", {"a": heights, "m": markers, "k": blobs}, step, flooded, **EXACT)


def workloads() -> Iterator[Workload]:
    yield from map(labelling, MASKS)
    yield from map(regions, ["blobs", "pores"])
    yield from means()
    yield distances("blobs", MASKS["blobs"])
    yield distances("pores", MASKS["pores"])
    yield distances("around the blobs", derived(MASKS["blobs"], cp.logical_not))
    yield from morphology()
    yield basins()
