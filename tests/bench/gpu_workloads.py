"""What the kernel benchmark times on a GPU: 2^28 elements, as 16384 x 16384 or 256 x 1024 x 1024."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import cupy as cp
import gpu_peers as others
import numpy as np
from cupy import cublas
from cupyx.scipy import ndimage
from workload import Array, Peer, Workload, calling

IMAGE = (16384, 16384)
STACK = (256, 1024, 1024)
Maker = Callable[[], Array]

copy = cp.copyto


def to_host(array: Array) -> Array:
    """Each library makes its own copy, since only it knows which stream to wait for."""
    if isinstance(array, cp.ndarray):
        return array.get()
    return np.asarray(array.cpu() if hasattr(array, "cpu") else array)


def wait(result: Any) -> None:
    """JAX may not yet have handed its work to the device."""
    if hasattr(result, "block_until_ready"):
        result.block_until_ready()
    cp.cuda.runtime.deviceSynchronize()


def rated_bandwidth() -> float:
    """The bytes a second that the memory's bus can carry, at two transfers for each clock."""
    facts = cp.cuda.Device().attributes
    return float(2 * 1000 * facts["MemoryClockRate"] * facts["GlobalMemoryBusWidth"] / 8)


def hardware() -> str:
    return str(cp.cuda.runtime.getDeviceProperties(0)["name"].decode())


def normal(seed: int, dtype: str = "float32") -> Maker:
    return cache(lambda: cp.random.default_rng(seed).standard_normal(IMAGE, dtype))


def derived(source: Maker, change: Callable[[Array], Array]) -> Maker:
    return cache(lambda: cp.ascontiguousarray(change(source())))


def spread(source: Maker, seed: int) -> Maker:
    return derived(source, lambda a: cp.ldexp(a, cp.random.default_rng(seed).integers(-50, 51, IMAGE, cp.int32)))


first, second = normal(1), normal(2)
doubles = {"a": normal(3, "float64"), "b": normal(4, "float64")}
stack = derived(first, lambda a: a.reshape(STACK))
VARIANTS = {
    "": first,
    ", uint8": derived(first, lambda a: (128 + 30 * a).clip(0, 255).astype(cp.uint8)),
    ", uint16": derived(first, lambda a: (30000 + 5000 * a).clip(0, 65535).astype(cp.uint16)),
    ", odd width": derived(first, lambda a: a[:, 1:]),
}


def dot(name: str, inputs: dict[str, Maker], peer_tolerance: float, more: list[Peer]) -> Workload:
    return Workload(
        name,
        inputs,
        {"op": "dot", "input": ["a", "b"]},
        lambda a, b: (a.astype(float) * b).sum(),
        [calling("cuBLAS", lambda a, b: float(cublas.dot(a.ravel(), b.ravel()))), *more],
        0,
        tolerance=1e-11,
        peer_tolerance=peer_tolerance,
    )


def arithmetic() -> Iterator[Workload]:
    pair = {"a": first, "b": second}
    adders = [calling("CuPy", cp.add), *others.with_pytorch(lambda torch, a, b: torch.add(a, b))]
    yield Workload("add", pair, {"op": "add", "input": ["a", "b"]}, cp.add, adders, peer_tolerance=0)
    yield dot("dot", pair, 1e-5, others.textbook_dots())
    yield dot("dot, float64", doubles, 1e-11, [])
    yield dot("dot over 2^100", {"a": spread(first, 5), "b": spread(second, 6)}, 1e-5, [])
    yield dot("dot over 2^100, float64", {"a": spread(doubles["a"], 5), "b": spread(doubles["b"], 6)}, 1e-11, [])

    def attenuation(library: Any, a: Array, b: Array, c: Array) -> Array:
        return -library.log((a - b) / (c - b))

    frames = {"a": derived(first, lambda a: 100 + a), "b": second, "c": derived(first, lambda a: 200 - a)}
    peers = [
        calling("cupy.fuse", cp.fuse(kernel_name="attenuation")(lambda *abc: attenuation(cp, *abc)), ours=True),
        *others.with_jax(lambda jax, *arrays: attenuation(jax.numpy, *arrays), ours=True),
        *others.with_pytorch(attenuation, compiled=True, ours=True),
    ]
    yield Workload("-log((a-b)/(c-b))", frames, "-log((a - b) / (c - b))", partial(attenuation, cp), peers)


def histogram(name: str, source: Maker, bins: int, limits: tuple[int, int], more: list[Peer]) -> Workload:
    def counts(array: Array) -> Array:
        return cp.histogram(array, bins, limits)[0]

    return Workload(
        name,
        {"a": source},
        {"op": "histogram", "input": "a", "bins": bins, "range": limits},
        lambda a: counts(a.astype(float)),
        [calling("CuPy", counts), *others.cub_histogram(bins, limits), *more],
        0,
        "result.counts",
        tolerance=0,
        # Finding the bin in float32 moves a few elements across an edge.
        peer_tolerance=1e-4 if source().dtype.kind == "f" else 0,
    )


def reductions(suffix: str, source: Maker) -> Iterator[Workload]:
    def reduction(op: str, reference: Callable[[Array], Array], peers: list[Peer]) -> Workload:
        if not suffix:
            peers += others.with_pytorch(lambda torch, a: float(getattr(torch, op)(a)))
            peers += others.with_jax(lambda jax, a: getattr(jax.numpy, op)(a), float)
        # CuPy's std adds long runs of squares in float32.
        peers.append(calling("CuPy", lambda a: float(getattr(cp, op)(a)), tolerance=1e-3 if op == "std" else None))
        return Workload(op + suffix, {"a": source}, {"op": op, "input": "a"}, reference, peers, 0, tolerance=1e-9)

    def std(a: Array) -> Array:
        return cp.sqrt(cp.square(a - a.sum(dtype=float) / a.size, dtype=float).sum() / a.size)

    yield reduction("sum", lambda a: a.sum(dtype=float), others.cub_sum())
    yield reduction("std", std, others.npp_std())
    limits = {", uint8": (0, 256), ", uint16": (0, 65536)}.get(suffix, (-4, 4))
    histc = others.with_pytorch(lambda torch, a: torch.histc(a, 256, *limits))
    yield histogram("histogram" + suffix, source, 256, limits, [] if suffix else histc)


def gaussian_taps(sigma: int) -> Array:
    taps = np.exp(-0.5 * (np.arange(-4 * sigma, 4 * sigma + 1) / sigma) ** 2)
    return taps / taps.sum()


def filters(suffix: str, source: Maker) -> Iterator[Workload]:
    def filtering(name: str, op: str, more: list[Peer], array: Maker = source, **options: Any) -> Workload:
        """On integers, only the filters that keep the type have peers, since these calls give no reals."""
        arguments = {
            key: cp.asarray(value, cp.float32) if key == "weights" else value for key, value in options.items()
        }
        apply = partial(getattr(ndimage, op), **arguments)
        keeps_type = op in ("median_filter", "maximum_filter")
        peers = [calling("CuPy", apply), *others.cucim_filter(op, **arguments), *more]
        if array().ndim == 3 and not keeps_type:
            peers += others.cucim_filter(op, "cuCIM shared_memory", algorithm="shared_memory", **arguments)
        return Workload(
            name + suffix,
            {"a": array},
            {"op": op, "input": "a", **options},
            lambda a: apply(a.astype(cp.float32)),
            peers if keeps_type or not suffix else [],
            array().itemsize if keeps_type else 4,
            tolerance=2e-5,
            peer_tolerance=0 if keeps_type else 1e-5,
        )

    def correlating(weights: Array) -> list[Peer]:
        return others.npp_correlate(weights) + others.jax_correlate(weights)

    def separable(taps: Array) -> list[Peer]:
        return others.npp_separable(taps) + others.jax_separable(taps, 2)

    def mean(size: int) -> Workload:
        peers = others.npp(("FilterBox", *others.npp_window(size))) + others.pytorch_pool("avg_pool2d", size)
        peers += correlating(np.full((size, size), size**-2)) + separable(np.full(size, 1 / size))
        return filtering(f"mean {size}x{size}", "uniform_filter", peers, size=size)

    def gaussian(sigma: int) -> Workload:
        taps = gaussian_taps(sigma)
        peers = others.npp(("FilterGaussAdvanced", len(taps), cp.asarray(taps, cp.float32))) + separable(taps)
        return filtering(f"Gaussian {sigma}", "gaussian_filter", peers, sigma=sigma)

    def median(size: int) -> Workload:
        peers = others.npp(("FilterMedian", *others.npp_window(size)))
        peers += others.jax_median_of_nine() if size == 3 else []
        return filtering(f"median {size}x{size}", "median_filter", peers, size=size)

    weights = np.random.default_rng(1).random((5, 5)).round(2) + 0.01
    maxima = others.npp(("FilterMax", *others.npp_window(5))) + others.jax_maximum(5)
    maxima += [] if suffix else others.pytorch_pool("max_pool2d", 5)
    yield mean(3)
    yield filtering("Sobel", "sobel", others.npp(("FilterSobelVert",)) + correlating(np.outer([1, 2, 1], [-1, 0, 1])))
    yield median(3)
    yield filtering("correlate 5x5", "correlate", correlating(weights), weights=weights.tolist())
    yield filtering("maximum 5x5", "maximum_filter", maxima, size=5)
    yield mean(9)
    yield gaussian(2)
    yield gaussian(8)
    yield median(5)
    yield median(7)
    if suffix:
        return
    star = np.zeros((3, 3, 3))
    star[:, 1, 1] = star[1, :, 1] = star[1, 1, :] = 1
    star[1, 1, 1] = -6
    yield filtering("Laplace 3-D", "laplace", others.jax_correlate(star), stack)
    means = others.jax_correlate(np.full((3, 3, 3), 1 / 27)) + others.pytorch_pool("avg_pool3d", 3)
    yield filtering("mean 3x3x3", "uniform_filter", means, stack, size=3)
    yield filtering("Gaussian 2, 3-D", "gaussian_filter", others.jax_separable(gaussian_taps(2), 3), stack, sigma=2)
    yield filtering("median 3x3x3", "median_filter", [], stack, size=3)


def median_of_sampled_windows(image: Array) -> Array:
    """Right only where the benchmark samples it."""
    windows = cp.lib.stride_tricks.sliding_window_view(cp.pad(image, 15, "symmetric"), (31, 31))[::61, ::67]
    result = cp.zeros_like(image)
    result[::61, ::67] = cp.sort(windows.reshape(*windows.shape[:2], -1))[..., 480]
    return result


def wide_median(suffix: str) -> Workload:
    """It takes a sixteenth of the image, since the peers need many seconds for the whole."""
    corner = derived(VARIANTS[suffix], lambda a: a[:4096, :4096])
    peers = others.with_cucim("filters", lambda module, a: module.median(a, (31, 31), mode="reflect"))
    return Workload(
        f"median 31x31 of 4096x4096{suffix}",
        {"a": corner},
        {"op": "median_filter", "input": "a", "size": 31},
        median_of_sampled_windows,
        peers + others.npp(("FilterMedian", *others.npp_window(31))),
        corner().itemsize,
        peer_tolerance=0,
    )


def terraces(shape: tuple[int, ...], spacing: int) -> Maker:
    """Noise on round steps of height 1."""

    def make(noise: Array) -> Array:
        axes = cp.ix_(*(cp.arange(length, dtype=cp.float32) for length in shape))
        return cp.floor(cp.sqrt(sum(axis**2 for axis in axes)) / spacing) + 0.01 * noise.reshape(shape)

    return derived(first, make)


def trees() -> Iterator[Workload]:
    for shape, spacings in ((IMAGE, (3300, 265, 24)), (STACK, (1220, 200, 19))):
        for share, spacing in zip(("0.1", "1", "10"), spacings, strict=True):
            field = terraces(shape, spacing)
            yield Workload(
                f"refine {len(shape)}-D, {share}%",
                {"a": field},
                {"op": "refine", "input": "a", "tolerance": 0.5},
                partial(others.cupy_refine, tolerance=0.5),
                others.refine_peers(field, 0.5),
                0,
                "result.count",
                tolerance=0,
                peer_tolerance=0,
                note=lambda count, arrays: f"({count / arrays[0].size:.2%} leaves)",
            )

    for name, source in (("2-D", first), ("3-D", stack)):
        yield Workload(
            f"find_peaks {name}",
            {"a": source},
            {"op": "find_peaks", "input": "a", "threshold": 4.5},
            lambda a: ((a > 4.5) & (a == ndimage.maximum_filter(a, 3))).sum(),
            others.peak_peers(4.5),
            0,
            "result.count",
            tolerance=0,
            peer_tolerance=0,
        )


def shapes_and_order() -> Iterator[Workload]:
    def moved(name: str, step: dict[str, Any], function: Callable[[Array], Array], pytorch: Any) -> Workload:
        peers = [calling("CuPy", function), *others.with_pytorch(pytorch)]
        return Workload(name, {"a": stack}, {"input": "a", **step}, function, peers, tolerance=0, peer_tolerance=0)

    for axes in ((0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)):
        yield moved(
            f"transpose {axes}",
            {"op": "transpose", "axes": axes},
            partial(lambda order, a: cp.ascontiguousarray(a.transpose(order)), axes),
            partial(lambda order, torch, a: a.permute(order).contiguous(), axes),
        )
    for axis in range(3):
        running = moved(
            f"cumsum along {axis}",
            {"op": "cumsum", "axis": axis},
            partial(cp.cumsum, axis=axis),
            partial(lambda along, torch, a: a.cumsum(along), axis),
        )
        exact = partial(cp.cumsum, axis=axis, dtype=float)
        yield replace(running, reference=exact, tolerance=1e-6, peer_tolerance=1e-5)
    yield moved("sort along 0", {"op": "sort", "axis": 0}, partial(cp.sort, axis=0), lambda torch, a: a.sort(0).values)
    labels = cache(lambda: cp.random.default_rng(7).integers(0, 40_000, STACK, cp.int32))
    yield Workload(
        "take from 40,000",
        {"a": labels, "table": derived(first, lambda a: a.ravel()[:40_000])},
        {"op": "take", "input": "table", "indices": "a"},
        lambda a, table: table[a],
        [calling("CuPy", lambda a, table: table.take(a)), *others.with_pytorch(lambda torch, a, table: table[a])],
        tolerance=0,
        peer_tolerance=0,
    )


def workloads() -> Iterator[Workload]:
    yield from arithmetic()
    for suffix, source in VARIANTS.items():
        for workload in (*reductions(suffix, source), *filters(suffix, source)):
            # The odd width only shows what unaligned rows cost slabflow.
            yield replace(workload, peers=[]) if suffix == ", odd width" else workload
    bincount = calling("CuPy's bincount", lambda a: cp.bincount(a.ravel(), minlength=65536))
    yield histogram("histogram 65536, uint16", VARIANTS[", uint16"], 65536, (0, 65536), [bincount])
    yield from trees()
    yield from shapes_and_order()
    yield wide_median("")
    yield wide_median(", uint8")
