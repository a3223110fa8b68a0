"""What the kernel benchmark times on a GPU: 2^28 elements, as 16384 x 16384 or 256 x 1024 x 1024."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import cupy as cp
import numpy as np
from cupy import cublas
from cupyx.scipy import ndimage
from gpu_peers import cupy_refine, jax_gaussian, npp, pytorch_add, textbook_dots, with_jax
from workload import Array, Peer, Workload, calling, median_milliseconds

IMAGE = (16384, 16384)
STACK = (256, 1024, 1024)
Maker = Callable[[], Array]

copy = cp.copyto
to_host = cp.asnumpy
wait = cp.cuda.runtime.deviceSynchronize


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


def dot(name: str, inputs: dict[str, Maker], more: dict[str, Peer]) -> Workload:
    peers = {"cuBLAS": calling(lambda a, b: float(cublas.dot(a.ravel(), b.ravel()))), **more}
    return Workload(
        name,
        inputs,
        {"op": "dot", "input": ["a", "b"]},
        lambda a, b: (a.astype(float) * b).sum(),
        peers,
        0,
        tolerance=1e-11,
    )


def arithmetic() -> Iterator[Workload]:
    pair = {"a": first, "b": second}
    yield Workload("add", pair, {"op": "add", "input": ["a", "b"]}, cp.add, {"CuPy": calling(cp.add), **pytorch_add()})
    yield dot("dot", pair, textbook_dots())
    yield dot("dot, float64", doubles, {})
    yield dot("dot over 2^100", {"a": spread(first, 5), "b": spread(second, 6)}, {})
    yield dot("dot over 2^100, float64", {"a": spread(doubles["a"], 5), "b": spread(doubles["b"], 6)}, {})

    def attenuation(library: Any, a: Array, b: Array, c: Array) -> Array:
        return -library.log((a - b) / (c - b))

    frames = {"a": derived(first, lambda a: 100 + a), "b": second, "c": derived(first, lambda a: 200 - a)}
    in_cupy = partial(attenuation, cp)
    yield Workload(
        "-log((a-b)/(c-b))",
        frames,
        "-log((a - b) / (c - b))",
        in_cupy,
        {"CuPy": calling(in_cupy), **with_jax(attenuation)},
    )


def reductions(suffix: str, source: Maker) -> Iterator[Workload]:
    def reduction(op: str, reference: Callable[[Array], Array], peers: dict[str, Peer], **options: Any) -> Workload:
        answer = "result.counts" if op == "histogram" else "result"
        return Workload(
            op + suffix,
            {"a": source},
            {"op": op, "input": "a", **options},
            reference,
            {} if suffix else peers,
            0,
            answer,
            1e-9,
        )

    yield reduction("sum", lambda a: a.sum(dtype=float), {"CuPy": calling(lambda a: float(a.sum()))})
    yield reduction(
        "std",
        lambda a: cp.sqrt(cp.square(a - a.sum(dtype=float) / a.size, dtype=float).sum() / a.size),
        {"CuPy": calling(cp.std), **with_jax(lambda jnp, a: jnp.std(a))},
    )
    limits = {", uint8": (0, 256), ", uint16": (0, 65536)}.get(suffix, (-4, 4))
    counts = partial(cp.histogram, bins=256, range=limits)
    yield reduction("histogram", lambda a: counts(a.astype(float))[0], {"CuPy": calling(counts)}, range=limits)


def filters(suffix: str, source: Maker) -> Iterator[Workload]:
    def filtering(name: str, op: str, peers: dict[str, Peer], array: Maker = source, **options: Any) -> Workload:
        apply = partial(
            getattr(ndimage, op),
            **{key: cp.asarray(value, cp.float32) if key == "weights" else value for key, value in options.items()},
        )
        keeps_type = op in ("median_filter", "maximum_filter")
        return Workload(
            name + suffix,
            {"a": array},
            {"op": op, "input": "a", **options},
            lambda a: apply(a.astype(cp.float32)),
            {} if suffix else {"CuPy": calling(apply), **peers},
            array().itemsize if keeps_type else 4,
            tolerance=2e-5,
        )

    weights = np.random.default_rng(1).random((5, 5)).round(2) + 0.01
    yield filtering("mean 3x3", "uniform_filter", npp("FilterBox", 3), size=3)
    yield filtering("Sobel", "sobel", npp("FilterSobelVert"))
    yield filtering("median 3x3", "median_filter", npp("FilterMedian", 3), size=3)
    yield filtering(
        "correlate 5x5", "correlate", npp("Filter", 5, cp.asarray(weights, cp.float32)), weights=weights.tolist()
    )
    yield filtering("maximum 5x5", "maximum_filter", npp("FilterMax", 5), size=5)
    yield filtering("mean 9x9", "uniform_filter", npp("FilterBox", 9), size=9)
    yield filtering("Gaussian 2", "gaussian_filter", jax_gaussian(2), sigma=2)
    yield filtering("Gaussian 8", "gaussian_filter", {}, sigma=8)
    yield filtering("median 5x5", "median_filter", npp("FilterMedian", 5), size=5)
    yield filtering("median 7x7", "median_filter", npp("FilterMedian", 7), size=7)
    if suffix:
        return
    yield filtering("Laplace 3-D", "laplace", {}, stack)
    yield filtering("mean 3x3x3", "uniform_filter", {}, stack, size=3)
    yield filtering("Gaussian 2, 3-D", "gaussian_filter", jax_gaussian(2), stack, sigma=2)
    yield filtering("median 3x3x3", "median_filter", {}, stack, size=3)


def median_of_sampled_windows(image: Array) -> Array:
    """Right only where the benchmark samples it."""
    windows = cp.lib.stride_tricks.sliding_window_view(cp.pad(image, 15, "symmetric"), (31, 31))[::61, ::67]
    result = cp.zeros_like(image)
    result[::61, ::67] = cp.sort(windows.reshape(*windows.shape[:2], -1))[..., 480]
    return result


def cost_of_sorting(_answer: Array, arrays: list[Array]) -> str:
    """Sorting every window would take minutes, so one in 4,096 is sorted."""
    windows = cp.ascontiguousarray(cp.lib.stride_tricks.sliding_window_view(arrays[0], (31, 31))[::64, ::64])
    windows = windows.reshape(-1, 31 * 31)
    each = median_milliseconds(lambda: cp.sort(windows), wait) / len(windows)
    return f"(sorting each window, at CuPy's rate: {each * arrays[0].size:.0f}) "


def terraces(shape: tuple[int, ...], spacing: int) -> Maker:
    """Noise on round steps of height 1."""

    def make(noise: Array) -> Array:
        axes = cp.ix_(*(cp.arange(length, dtype=cp.float32) for length in shape))
        return cp.floor(cp.sqrt(sum(axis**2 for axis in axes)) / spacing) + 0.01 * noise.reshape(shape)

    return derived(first, make)


def trees() -> Iterator[Workload]:
    def leaf_count(field: Array) -> Array:
        return cp.asarray(sum(len(means) for _, means in cupy_refine(field)))

    for shape, spacings in ((IMAGE, (3300, 265, 24)), (STACK, (1220, 200, 19))):
        for share, spacing in zip(("0.1", "1", "10"), spacings, strict=True):
            yield Workload(
                f"refine {len(shape)}-D, {share}%",
                {"a": terraces(shape, spacing)},
                {"op": "refine", "input": "a", "tolerance": 0.5},
                leaf_count,
                {"CuPy": calling(cupy_refine)},
                0,
                "result.count",
                0,
                lambda count, arrays: f"({count / arrays[0].size:.2%} leaves) ",
            )

    def peak_count(a: Array) -> Array:
        return ((a > 4.5) & (a == ndimage.maximum_filter(a, 3))).sum()

    for name, source in (("2-D", first), ("3-D", stack)):
        yield Workload(
            f"find_peaks {name}",
            {"a": source},
            {"op": "find_peaks", "input": "a", "threshold": 4.5},
            peak_count,
            {"CuPy": calling(peak_count)},
            0,
            "result.count",
            0,
        )


def workloads() -> Iterator[Workload]:
    yield from arithmetic()
    for suffix, source in VARIANTS.items():
        yield from reductions(suffix, source)
        yield from filters(suffix, source)
    yield Workload(
        "median 31x31",
        {"a": first},
        {"op": "median_filter", "input": "a", "size": 31},
        median_of_sampled_windows,
        note=cost_of_sorting,
    )
    counts = partial(cp.histogram, bins=65536, range=(0, 65536))
    step = {"op": "histogram", "input": "a", "bins": 65536, "range": [0, 65536]}
    yield Workload(
        "histogram 65536, uint16",
        {"a": VARIANTS[", uint16"]},
        step,
        lambda a: counts(a)[0],
        {"CuPy": calling(counts)},
        0,
        "result.counts",
        0,
    )
    yield from trees()
