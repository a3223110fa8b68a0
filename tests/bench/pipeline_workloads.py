"""What the benchmark of pipelines times on a GPU: loops and chains as a user writes them, beside ours in JAX."""

from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from typing import Any

import cupy as cp
import gpu_peers as others
from cupyx.scipy import ndimage
from gpu_workloads import IMAGE, STACK, Maker, copy, first, hardware, rated_bandwidth, stack, to_host, wait
from workload import Array, Peer, Workload, calling

__all__ = ["copy", "first", "hardware", "rated_bandwidth", "to_host", "wait", "workloads"]

# These take NumPy's functions from CuPy or from JAX, an array, and a mode of numpy.pad.
Laplacian = Callable[[Any, Array, str], Array]


@cache
def uniform(shape: tuple[int, ...], low: float = 0, high: float = 1) -> Maker:
    return cache(lambda: low + (high - low) * cp.random.default_rng(len(shape)).random(shape, cp.float32))


def along(array: Array, axis: int, start: int | None, end: int | None) -> Array:
    return array[(slice(None),) * axis + (slice(start, end),)]


def by_padding(numpy: Any, u: Array, mode: str) -> Array:
    def curvature(axis: int) -> Array:
        padded = numpy.pad(u, [(1, 1) if other == axis else (0, 0) for other in range(u.ndim)], mode)
        return (along(padded, axis, None, -2) - u) + (along(padded, axis, 2, None) - u)

    return reduce(numpy.add, map(curvature, reversed(range(u.ndim))))


def by_joining(numpy: Any, u: Array, mode: str) -> Array:
    def curvature(axis: int) -> Array:
        ends = along(u, axis, None, 1), along(u, axis, -1, None)
        start, end = {"edge": ends, "wrap": ends[::-1], "constant": (0 * ends[0], 0 * ends[1])}[mode]
        before = numpy.concatenate([start, along(u, axis, None, -1)], axis)
        return (before - u) + (numpy.concatenate([along(u, axis, 1, None), end], axis) - u)

    return reduce(numpy.add, map(curvature, reversed(range(u.ndim))))


def by_scipy(_numpy: Any, u: Array, mode: str) -> Array:
    weights = ndimage.generate_binary_structure(u.ndim, 1).astype(cp.float32)
    weights[(1,) * u.ndim] = -2 * u.ndim
    return ndimage.correlate(u, weights, mode="nearest" if mode == "edge" else mode)


def loop(
    name: str,
    inputs: dict[str, Maker],
    step: dict[str, Any],
    start: Callable[..., tuple[Array, ...]],
    advance: Callable[..., tuple[Array, ...]],
    **more: Any,
) -> Workload:
    """`advance` takes NumPy's functions, a Laplacian and the states. With `until`, its last state says to stop."""
    times = step["times"]

    def reference(*arrays: Array) -> Array:
        return reduce(lambda states, _: advance(cp, by_scipy, *states), range(times), start(cp, *arrays))[0]

    def in_jax(laplacian: Laplacian, jax: Any, *arrays: Array) -> Array:
        def body(_: int, states: tuple[Array, ...]) -> tuple[Array, ...]:
            return advance(jax.numpy, laplacian, *states)

        firsts = start(jax.numpy, *arrays)
        if "until" not in step:
            # With two rounds in the body, XLA need not copy the states after each.
            return jax.lax.fori_loop(0, times, body, firsts, unroll=2)[0]
        _, lasts = jax.lax.while_loop(
            lambda both: (both[0] < times) & ~both[1][-1], lambda both: (both[0] + 1, body(*both)), (0, firsts)
        )
        return lasts[0]

    peers: list[Peer] = []
    for way, laplacian in (("pad", by_padding), ("concatenate", by_joining)):
        peers += others.with_jax(partial(in_jax, laplacian), library=f"JAX, {way}", ours=True)
    answer = "result." + next(iter(step["state"]))
    return Workload(name, inputs, {"op": "iterate", **step}, reference, peers, answer=answer, rounds=times, **more)


def heat(shape: tuple[int, ...], times: int, tested: bool = False) -> Workload:
    def advance(numpy: Any, laplacian: Laplacian, u: Array, *_: Array) -> tuple[Array, ...]:
        warmer = u + 0.1 * laplacian(numpy, u, "edge")
        return (warmer, abs(warmer - u).max() < 1e-9) if tested else (warmer,)

    step = {
        "state": {"u": "a"},
        "steps": {"curve": {"op": "laplace", "input": "u"}, "warmer": "u + 0.1 * curve"},
        "next": {"u": "warmer"},
        "times": times,
        **({"until": "max(abs(warmer - u)) < 1e-9"} if tested else {}),
    }
    name = f"heat {'x'.join(map(str, shape))}{', until' if tested else ''}"
    limits = {"tolerance": 1e-4, "peer_tolerance": 1e-4}
    return loop(name, {"a": uniform(shape)}, step, lambda _, a: (a, False) if tested else (a,), advance, **limits)


def gray_scott(shape: tuple[int, ...], times: int) -> Workload:
    def advance(numpy: Any, laplacian: Laplacian, u: Array, v: Array) -> tuple[Array, ...]:
        made = u * v * v
        return (
            u + 0.16 * laplacian(numpy, u, "wrap") - made + 0.035 * (1 - u),
            v + 0.08 * laplacian(numpy, v, "wrap") + made - 0.1 * v,
        )

    step = {
        "state": {"u": "a", "v": "b"},
        "steps": {f"d{name}": {"op": "laplace", "input": name, "mode": "wrap"} for name in "uv"}
        | {"made": "u * v * v"},
        "next": {"u": "u + 0.16 * du - made + 0.035 * (1 - u)", "v": "v + 0.08 * dv + made - 0.1 * v"},
        "times": times,
    }
    inputs = {"a": uniform(shape), "b": uniform(shape, 0.4, 0)}
    return loop(
        "Gray-Scott 8192x8192", inputs, step, lambda _, a, b: (a, b), advance, tolerance=1e-3, peer_tolerance=1e-3
    )


def conjugate_gradients(shape: tuple[int, ...], times: int) -> Workload:
    def dot(numpy: Any, a: Array, b: Array) -> Array:
        return (a * b).sum(dtype=float if numpy is cp else None)

    def advance(numpy: Any, laplacian: Laplacian, x: Array, r: Array, p: Array, rs: Array) -> tuple[Array, ...]:
        curve = laplacian(numpy, p, "constant")
        alpha = (-rs / dot(numpy, p, curve)).astype("float32")
        rest = r + alpha * curve
        left = dot(numpy, rest, rest)
        return x + alpha * p, rest, rest + (left / rs).astype("float32") * p, left

    step = {
        "state": {"x": "0 * b", "r": "b", "p": "b", "rs": "sum(b * b)"},
        "steps": {
            "curve": {"op": "laplace", "input": "p", "mode": "constant"},
            "bend": {"op": "dot", "input": ["p", "curve"]},
            "alpha": "-rs / bend",
            "rest": "r + alpha * curve",
            "left": {"op": "dot", "input": ["rest", "rest"]},
        },
        "next": {"x": "x + alpha * p", "r": "rest", "p": "rest + left / rs * p", "rs": "left"},
        "times": times,
    }
    return loop(
        f"conjugate gradients {'x'.join(map(str, shape))}",
        {"b": uniform(shape, -0.01, 0.01)},
        step,
        lambda numpy, b: (0 * b, b, b, dot(numpy, b, b)),
        advance,
        tolerance=2e-3,
        peer_tolerance=1e-2,
    )


def chains() -> Iterator[Workload]:
    def despiked(a: Array) -> Array:
        middle = ndimage.median_filter(a, (1, 3, 3))
        return cp.where(abs(a - middle) > 1, middle, a)

    def steepness(numpy: Any, a: Array) -> Array:
        z, y, x = numpy.gradient(a)
        return numpy.sqrt(z * z + y * y + x * x)

    yield Workload(
        "median 1x3x3, then where",
        {"a": stack},
        "where(abs(a - middle) > 1, middle, a)",
        despiked,
        [calling("CuPy", despiked, ours=True)],
        earlier={"middle": {"op": "median_filter", "input": "a", "size": [1, 3, 3]}},
    )
    yield Workload(
        "three gradients, then their norm",
        {"a": stack},
        "sqrt(z * z + y * y + x * x)",
        partial(steepness, cp),
        others.with_jax(lambda jax, a: steepness(jax.numpy, a), ours=True),
        earlier={name: {"op": "gradient", "input": "a", "axis": axis} for axis, name in enumerate("zyx")},
    )


def wide(name: str, op: str, **options: Any) -> Workload:
    apply = partial(getattr(ndimage, op), **options)
    peers = [calling("CuPy", apply), *others.cucim_filter(op, **options)]
    return Workload(name, {"a": first}, {"op": op, "input": "a", **options}, apply, peers, peer_tolerance=1e-4)


def workloads() -> Iterator[Workload]:
    yield heat(IMAGE, 400)
    yield heat(IMAGE, 100, tested=True)
    yield heat(STACK, 100)
    yield heat((2048, 2048), 4000)
    yield heat((256, 256), 10_000)
    yield gray_scott((8192, 8192), 400)
    yield conjugate_gradients(STACK, 100)
    yield conjugate_gradients((1024, 1024), 2000)
    yield from chains()
    yield wide("Gaussian 50", "gaussian_filter", sigma=50)
    yield wide("minimum 101x101", "minimum_filter", size=101)
