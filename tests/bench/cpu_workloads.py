"""What the kernel benchmark times on one thread of a CPU: 4096 x 4096 elements."""

import importlib.util
import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import fft, ndimage
from workload import Array, Peer, Workload, calling, time_calls

copy = np.copyto
to_host = np.asarray


def wait(_result: object) -> None:
    """The CPU has no queue."""


def rated_bandwidth() -> None:
    """A CPU does not report one."""


def hardware() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"one thread of {found[1] if found else 'this CPU'}"


@cache
def first() -> Array:
    return np.random.default_rng(1).standard_normal((4096, 4096), np.float32)


def opencv(function: str, *arguments: object) -> list[Peer]:
    """Its median repeats the edge, which differs from reflecting it for windows wider than 3."""
    if not importlib.util.find_spec("cv2"):
        return []
    cv2 = importlib.import_module("cv2")
    cv2.setNumThreads(1)
    reflects = function != "medianBlur"
    apply = partial(getattr(cv2, function), **({"borderType": cv2.BORDER_REFLECT} if reflects else {}))
    return [Peer("OpenCV", lambda a: partial(apply, a, *arguments, dst=np.zeros_like(a)), makes_border=reflects)]


def filtering(name: str, op: str, option: str, value: float, peers: list[Peer]) -> Workload:
    reference = partial(getattr(ndimage, op), **{option: value})
    return Workload(
        name,
        {"a": first},
        {"op": op, "input": "a", option: value},
        reference,
        [calling("SciPy", reference), *peers],
        peer_tolerance=0 if op == "median_filter" else 1e-5,
    )


def heat(rounds: int) -> Workload:
    @cache
    def plate() -> Array:
        return np.random.default_rng(2).random((6144, 6144), np.float32)

    def reference(u: Array) -> Array:
        for _ in range(rounds):
            u = u + np.float32(0.1) * ndimage.laplace(u)
        return u

    def beside_a_copy(_answer: Array, arrays: list[Array]) -> str:
        return f"a copy of it takes {time_calls(partial(copy, arrays[0].copy(), arrays[0]), wait)[0]:.4g} ms"

    steps = {"curve": {"op": "laplace", "input": "u"}}
    step = {"op": "iterate", "state": {"u": "a"}, "steps": steps, "next": {"u": "u + 0.1 * curve"}, "times": rounds}
    return Workload(
        "a round of heat, 6144x6144",
        {"a": plate},
        step,
        reference,
        answer="result.u",
        note=beside_a_copy,
        rounds=rounds,
    )


def transform(op: str, name: str, axes: list[int], shape: tuple[int, ...]) -> Workload:
    """The input is scaled so that the points are near 1."""

    @cache
    def scaled() -> Array:
        reals = first().ravel() / np.float32(np.prod([shape[axis] for axis in axes]) ** 0.5)
        return (reals.view(np.complex64) if op == "fft" else reals)[: np.prod(shape)].reshape(shape)

    apply = partial(getattr(fft, op + "n"), axes=axes)
    step = {"op": op, "input": "a", "axes": axes}
    return Workload(f"{op}, {name}", {"a": scaled}, step, lambda a: apply(a * np.ones(1)), [calling("SciPy", apply)])


def back_projection() -> Iterator[Workload]:
    if not importlib.util.find_spec("skimage"):
        return
    iradon = importlib.import_module("skimage.transform").iradon

    @cache
    def scan() -> Array:
        distance = (np.arange(512) - 256 - 50 * np.cos(np.arange(450)[:, None, None] * np.pi / 450)) / 150
        return (np.linspace(300, 600, 8)[:, None] * np.sqrt(np.maximum(1 - distance**2, 0))).astype(np.float32)

    def slices(projections: Array) -> Array:
        return np.array([iradon(sinogram) for sinogram in projections.transpose(1, 2, 0)])

    peers = [calling("scikit-image", slices)]
    step = {"op": "tomo.fbp", "input": "a"}
    yield Workload("tomo.fbp, 8 of 512x512, 450 angles", {"a": scan}, step, slices, peers, tolerance=1e-3)


def workloads() -> Iterator[Workload]:
    yield filtering("mean 3x3", "uniform_filter", "size", 3, opencv("blur", (3, 3)))
    yield filtering("Gaussian 2", "gaussian_filter", "sigma", 2, opencv("GaussianBlur", (17, 17), 2))
    yield filtering("median 3x3", "median_filter", "size", 3, opencv("medianBlur", 3))
    yield filtering("median 5x5", "median_filter", "size", 5, opencv("medianBlur", 5))
    yield Workload(
        "dot",
        {"a": first},
        {"op": "dot", "input": ["a", "a"]},
        lambda a: np.square(a, dtype=float).sum(),
        [
            calling("NumPy's einsum", lambda a: np.einsum("ij,ij", a, a)),
            # The reference BLAS keeps one float32 total, which drops the small squares and ends 3% short.
            calling("NumPy's vdot", lambda a: np.vdot(a, a), tolerance=5e-2),
        ],
        0,
        tolerance=1e-12,
        peer_tolerance=1e-4,
    )
    yield heat(48)
    yield transform("rfft", "last axis of 4096", [1], (4096, 4096))
    yield transform("rfft", "256x256x256", [0, 1, 2], (256, 256, 256))
    yield transform("fft", "2000x3000", [0, 1], (2000, 3000))
    yield transform("fft", "last axis of 1801", [1], (4096, 1801))
    yield transform("fft", "one line of 2^23", [0], (1 << 23,))
    yield from back_projection()
