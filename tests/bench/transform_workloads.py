"""What the benchmark of Fourier transforms, resampling and tomography times on a GPU."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import cupy as cp
import gpu_peers as others
import numpy as np
from cupyx.scipy import fft, ndimage, signal
from gpu_workloads import Maker, copy, derived, first, hardware, rated_bandwidth, stack, to_host, wait
from workload import SAMPLE_STEPS, Array, Peer, Run, Workload, calling

__all__ = ["copy", "first", "hardware", "rated_bandwidth", "to_host", "wait", "workloads"]

ANGLES, ROWS, COLUMNS = 1800, 64, 2048


def real_transform(name: str, axes: list[int]) -> Workload:
    """The input is scaled so that the points are near 1."""
    scaled = derived(stack, lambda a: a / cp.float32(np.prod([a.shape[axis] for axis in axes]) ** 0.5))
    peers = [
        calling("CuPy", partial(fft.rfftn, axes=axes)),
        *others.with_pytorch(lambda torch, a: torch.fft.rfftn(a, dim=axes)),
    ]
    step = {"op": "rfft", "input": "a", "axes": axes}
    return Workload(f"rfft, {name}", {"a": scaled}, step, lambda a: fft.rfftn(a.astype(float), axes=axes), peers)


def weights(*shape: int) -> Maker:
    return derived(cache(lambda: cp.random.default_rng(7).random(shape, cp.float32)), lambda w: w / w.sum())


volume = derived(stack, lambda a: 1 + a[:128, :512, :512] ** 2)


def convolution(name: str, data: Maker, kernel: Maker) -> Workload:
    apply = partial(signal.fftconvolve, mode="same")
    peers = [calling("CuPy", apply), calling("CuPy's oaconvolve", partial(signal.oaconvolve, mode="same"))]
    step = {"op": "convolve", "input": "a", "weights": "w", "method": "fft", "mode": "constant"}
    return Workload(f"convolve by FFT, {name}", {"a": data, "w": kernel}, step, lambda a, w: apply(a, w), peers)


def deconvolution() -> Workload:
    """The point spread is symmetric along its last axis, which cuCIM does not mirror."""

    def reference(image: Array, spread: Array) -> Array:
        estimate, spread = cp.ones(image.shape), spread.astype(float)
        for _ in range(10):
            ratio = image / signal.fftconvolve(estimate, spread, "same")
            estimate *= signal.fftconvolve(ratio, cp.flip(spread), "same")
        return estimate

    def prepare(image: Array, spread: Array) -> Run:
        from cucim.skimage.restoration import richardson_lucy

        return partial(richardson_lucy, image, spread, 10, clip=False)

    return Workload(
        "richardson_lucy, 10 rounds",
        {"a": volume, "w": derived(weights(31, 31, 31), lambda w: (w + w[..., ::-1]) / 2)},
        {"op": "richardson_lucy", "input": "a", "psf": "w", "iterations": 10, "mode": "constant"},
        reference,
        others.if_installed("cucim", Peer("cuCIM", prepare)),
        tolerance=1e-4,
        peer_tolerance=1e-4,
    )


def resampling(op: str, options: dict[str, Any], **theirs: Any) -> Workload:
    """The peers find positions in float32."""
    apply = partial(getattr(ndimage, op), order=1, **options, **theirs)
    peers = [calling("CuPy", apply), *others.cucim_filter(op, order=1, **options, **theirs)]
    step = {"op": op, "input": "a", **options}
    return Workload(op, {"a": stack}, step, lambda a: apply(a.astype(float)), peers, peer_tolerance=1e-3)


@cache
def scan() -> Array:
    """The projections of a disc off the axis, whose density differs by row."""
    angle = cp.arange(ANGLES)[:, None, None] * np.pi / ANGLES
    distance = (cp.arange(COLUMNS) - COLUMNS // 2 - 200 * cp.cos(angle)) / 600
    density = 1 + cp.arange(ROWS)[:, None] / ROWS
    return (density * 1200 * cp.sqrt(cp.maximum(1 - distance**2, 0))).astype(cp.float32)


def ramp_filtered(projections: Array) -> Array:
    distance = cp.minimum(cp.arange(2 * COLUMNS), 2 * COLUMNS - cp.arange(2 * COLUMNS))
    ramp = cp.where(distance == 0, 0.25, -(distance % 2) / (np.pi * cp.maximum(distance, 1)) ** 2)
    return fft.irfft(fft.rfft(projections.astype(float), 2 * COLUMNS) * fft.rfft(ramp)) * (np.pi / ANGLES)


def is_in_circle() -> Array:
    return ((cp.indices((COLUMNS, COLUMNS)) - COLUMNS // 2) ** 2).sum(0) <= (COLUMNS // 2) ** 2


def slices_on_lattice(projections: Array) -> Array:
    """Only the elements that are compared are computed."""
    lattice = tuple(slice(None, None, step) for step in SAMPLE_STEPS)
    y, x = (index[lattice[1:]] for index in cp.indices((COLUMNS, COLUMNS)) - COLUMNS // 2)
    total: Array = 0
    for number, lines in enumerate(ramp_filtered(projections[:, lattice[0]])):
        position = COLUMNS // 2 + x * np.cos(number * np.pi / ANGLES) - y * np.sin(number * np.pi / ANGLES)
        column = cp.floor(position).astype(int)
        total += lines[:, column] + (position - column) * (lines[:, column + 1] - lines[:, column])
    slices = cp.zeros((ROWS, COLUMNS, COLUMNS), cp.float32)
    slices[lattice] = total
    return slices * is_in_circle()


def with_astra(projections: Array) -> Run:
    """Only the back-projection is timed. Its grids are moved by half a pixel, to put the axis on an element."""
    import astra
    import astra.experimental

    filtered = cp.ascontiguousarray(ramp_filtered(projections)[..., :COLUMNS].transpose(1, 0, 2), cp.float32)
    edges = (-COLUMNS / 2 - 0.5, COLUMNS / 2 - 0.5)
    grid = astra.create_vol_geom(COLUMNS, COLUMNS, ROWS, *edges, *edges, -ROWS / 2, ROWS / 2)
    views = astra.create_proj_geom("parallel3d", 1, 1, ROWS, COLUMNS, -np.arange(ANGLES) * np.pi / ANGLES)
    projector = astra.create_projector("cuda3d", astra.geom_postalignment(views, [-0.5]), grid)
    slices, circle = cp.zeros((ROWS, COLUMNS, COLUMNS), cp.float32), is_in_circle()

    def run() -> Array:
        astra.experimental.direct_BP3D(projector, slices, filtered)
        return cp.multiply(slices, circle, out=slices)

    return run


def workloads() -> Iterator[Workload]:
    yield real_transform("last axis", [2])
    yield real_transform("all axes", [0, 1, 2])
    yield convolution("63x63", first, weights(63, 63))
    yield convolution("31x31x31", volume, weights(31, 31, 31))
    yield deconvolution()
    yield resampling("shift", {"shift": [0.3, 1.7, -2.4]}, mode="grid-constant")
    yield resampling("rotate", {"angle": 30, "axes": [1, 2]}, mode="grid-constant", reshape=False)
    yield resampling("zoom", {"zoom": 0.7}, mode="nearest", grid_mode=True)
    peers = others.if_installed("astra", Peer("ASTRA, with no filter", with_astra, tolerance=1e-2))
    step = {"op": "tomo.fbp", "input": "a"}
    yield Workload("tomo.fbp", {"a": scan}, step, slices_on_lattice, peers, tolerance=1e-3)
