"""Other ways to do the benchmark's work on a GPU. Those whose library is absent are left out."""

import ctypes
import importlib.util
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
from workload import Array, Peer, Run, calling

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "true")

Levels = list[tuple[Array, Array, Array]]


def if_installed(module: str, peer: Peer) -> list[Peer]:
    return [peer] if importlib.util.find_spec(module) else []


def with_cucim(module: str, function: Callable[..., Any], library: str = "cuCIM") -> list[Peer]:
    """`function` takes this module of cucim.skimage, and then the array."""

    def prepare(array: Array) -> Run:
        return partial(function, importlib.import_module(f"cucim.skimage.{module}"), array)

    return if_installed("cucim", Peer(library, prepare))


def cucim_filter(op: str, library: str = "cuCIM", **options: Any) -> list[Peer]:
    """These filters lie under cuCIM's public ones, and take SciPy's arguments."""
    return with_cucim("_vendored.ndimage", lambda module, array: getattr(module, op)(array, **options), library)


def with_pytorch(function: Callable[..., Any], compiled: bool = False, **traits: Any) -> list[Peer]:
    """`function` takes the module torch, and then the arrays."""

    def prepare(*arrays: Array) -> Run:
        import torch

        def apply(*tensors: Array) -> Any:
            return function(torch, *tensors)

        return partial(torch.compile(apply) if compiled else apply, *map(torch.from_dlpack, arrays))

    return if_installed("torch", Peer("torch.compile" if compiled else "PyTorch", prepare, **traits))


def pytorch_pool(name: str, size: int) -> list[Peer]:
    def pool(torch: Any, array: Array) -> Array:
        return getattr(torch.nn.functional, name)(array[None], size, 1, size // 2)[0]

    return with_pytorch(pool, makes_border=False)


def with_jax(
    function: Callable[..., Any],
    then: Callable[[Any], Any] = lambda result: result,
    library: str = "JAX",
    **traits: Any,
) -> list[Peer]:
    """`function` takes the module jax, and then the arrays. It is compiled, and `then` is not."""

    def prepare(*arrays: Array) -> Run:
        import jax

        compiled = jax.jit(partial(function, jax))
        own = [jax.dlpack.from_dlpack(array) for array in arrays]
        return lambda: then(compiled(*own))

    return if_installed("jax", Peer(library, prepare, **traits))


def shifted_views(jax: Any, array: Array, window: tuple[int, ...]) -> list[Array]:
    """Gives a view for each place in the window, in C order. XLA fuses a border of zeros, which so costs no pass."""
    padded = jax.numpy.pad(array, [(length // 2, length // 2) for length in window])
    return [jax.lax.slice(padded, place, np.add(place, array.shape).tolist()) for place in np.ndindex(*window)]


def jax_correlate(*kernels: Array) -> list[Peer]:
    """Applies each array of weights in turn. The barrier keeps XLA from repeating one pass for each tap of the next."""

    def correlate(jax: Any, array: Array) -> Array:
        for weights in kernels:
            views = shifted_views(jax, jax.lax.optimization_barrier(array), weights.shape)
            array = sum(float(weight) * view for weight, view in zip(weights.flat, views, strict=True) if weight)
        return array

    library = "JAX" if len(kernels) == 1 else "JAX, axis by axis"
    return with_jax(correlate, library=library, ours=True, makes_border=False)


def jax_separable(taps: Array, axes: int) -> list[Peer]:
    return jax_correlate(*(np.expand_dims(taps, tuple({*range(axes)} - {axis})) for axis in range(axes)))


def jax_maximum(size: int) -> list[Peer]:
    def pool(jax: Any, image: Array) -> Array:
        lowest = image.dtype.type(-np.inf if image.dtype.kind == "f" else 0)
        return jax.lax.reduce_window(image, lowest, jax.lax.max, (size, size), (1, 1), "SAME")

    def of_views(jax: Any, image: Array) -> Array:
        return reduce(jax.numpy.maximum, shifted_views(jax, image, (size, size)))

    return with_jax(pool) + with_jax(of_views, ours=True, makes_border=False)


def jax_median_of_nine() -> list[Peer]:
    """With each row sorted, the median is that of the greatest low, the median middle and the least high."""

    def median(jax: Any, image: Array) -> Array:
        low, high = jax.numpy.minimum, jax.numpy.maximum

        def in_order(a: Array, b: Array, c: Array) -> tuple[Array, Array, Array]:
            a, b = low(a, b), high(a, b)
            return low(a, c), high(a, low(b, c)), high(b, c)

        views = shifted_views(jax, image, (3, 3))
        lows, middles, highs = zip(*(in_order(*views[first : first + 3]) for first in (0, 3, 6)), strict=True)
        return in_order(reduce(high, lows), in_order(*middles)[1], reduce(low, highs))[1]

    return with_jax(median, ours=True, makes_border=False)


def call_c(function: Any, *arguments: Any) -> None:
    """Passes CuPy's arrays by their addresses, and raises unless the status is 0."""
    status = function(*(ctypes.c_void_p(one.data.ptr) if isinstance(one, cp.ndarray) else one for one in arguments))
    if status != 0:
        raise RuntimeError(f"{function.__name__} gave the status {status}")


class Pair(ctypes.Structure):
    _fields_ = (("x", ctypes.c_int), ("y", ctypes.c_int))


class NppContext(ctypes.Structure):
    _fields_ = (
        ("stream", ctypes.c_void_p),
        ("device", ctypes.c_int * 4),
        ("shared_bytes", ctypes.c_size_t),
        ("version", ctypes.c_int * 4),
    )


@cache
def npp_library(name: str) -> ctypes.CDLL | None:
    folders = [os.environ.get("CUDA_HOME", "/usr/local/cuda"), cp.cuda.get_cuda_path()]
    paths = [path for folder in folders for path in Path(folder).glob(f"lib*/lib{name}.so*")]
    return ctypes.CDLL(str(paths[0])) if paths else None


def npp_function(library: str, name: str, image: Array) -> Callable[..., None]:
    """The function for the image's type, with its last argument, the context, already given."""
    device = cp.cuda.Device()
    facts = device.attributes
    sizes = (0, facts["MultiProcessorCount"], facts["MaxThreadsPerMultiProcessor"], facts["MaxThreadsPerBlock"])
    version = (*divmod(int(device.compute_capability), 10), 0, 0)
    context = NppContext(None, sizes, facts["MaxSharedMemoryPerBlock"], version)
    function = getattr(npp_library(library), f"nppi{name}_{8 * image.itemsize}{image.dtype.kind}_C1R_Ctx")
    return lambda *arguments: call_c(function, *arguments, context)


def with_spare_rows(image: Array) -> Array:
    """NPP makes no border: its windows reach into the neighbouring rows, so some must lie above and below."""
    return cp.pad(image, ((64, 64), (0, 0)))[64:-64]


def npp_window(size: int) -> tuple[Pair, Pair]:
    return Pair(size, size), Pair(size // 2, size // 2)


def npp(*passes: tuple[Any, ...]) -> list[Peer]:
    """Each pass is the name of one of NPP's filters, and then its arguments between the region and the context."""

    def prepare(image: Array) -> Run:
        region, stride = Pair(*image.shape[::-1]), image.strides[0]
        result, calls = with_spare_rows(image), []
        for name, *arguments in passes:
            if name == "FilterMedian":
                needed = ctypes.c_uint()
                npp_function("nppif", "FilterMedianGetBufferSize", image)(region, arguments[0], ctypes.byref(needed))
                arguments.append(cp.empty(needed.value + 1, cp.uint8))
            source, result = result, with_spare_rows(cp.zeros_like(image))
            function = npp_function("nppif", name, image)
            calls.append(partial(function, source, stride, result, stride, region, *arguments))

        def run() -> Array:
            for call in calls:
                call()
            return result

        return run

    names = " + ".join(name for name, *_ in passes)
    return [Peer(f"NPP {names}", prepare, ours=len(passes) > 1, makes_border=False)] if npp_library("nppif") else []


def npp_correlate(weights: Array) -> list[Peer]:
    """NPP convolves, so it gets the weights in reverse."""
    return npp(("Filter", cp.asarray(weights[::-1, ::-1].copy(), cp.float32), *npp_window(len(weights))))


def npp_separable(taps: Array) -> list[Peer]:
    arguments = cp.asarray(taps[::-1].copy(), cp.float32), len(taps), len(taps) // 2
    return npp(("FilterRow", *arguments), ("FilterColumn", *arguments))


def npp_std() -> list[Peer]:
    def prepare(image: Array) -> Run:
        region, needed = Pair(*image.shape[::-1]), ctypes.c_size_t()
        npp_function("nppist", "MeanStdDevGetBufferHostSize", image)(region, ctypes.byref(needed))
        scratch, mean, deviation = cp.empty(needed.value, cp.uint8), cp.zeros(()), cp.zeros(())
        function = npp_function("nppist", "Mean_StdDev", image)

        def run() -> float:
            function(image, image.strides[0], region, scratch, mean, deviation)
            return float(deviation)

        return run

    return [Peer("NPP", prepare)] if npp_library("nppist") else []


CUB_ENTRY_POINTS = """
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#define ENTRY_POINTS(NAME, T, TOTAL, LEVEL)                                                                        \\
  extern "C" int sum_##NAME(void* scratch, size_t* bytes, const T* data, int count, TOTAL* total) {                \\
    return cub::DeviceReduce::Sum(scratch, *bytes, data, total, count);                                            \\
  }                                                                                                                \\
  extern "C" int histogram_##NAME(void* scratch, size_t* bytes, const T* data, int count, int* counts, int bins,   \\
                                  int low, int high) {                                                             \\
    return cub::DeviceHistogram::HistogramEven(scratch, *bytes, data, counts, bins + 1, LEVEL(low), LEVEL(high),   \\
                                               count);                                                             \\
  }
ENTRY_POINTS(float32, float, float, float)
ENTRY_POINTS(uint8, unsigned char, long long, int)
ENTRY_POINTS(uint16, unsigned short, long long, int)
"""


@cache
def cub_library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cub.cu").write_text(CUB_ENTRY_POINTS)
        command = ["nvcc", "-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC", "cub.cu", "-o", "cub.so"]
        subprocess.run(command, cwd=folder, check=True)
        return ctypes.CDLL(f"{folder}/cub.so")


def cub(name: str, make_result: Callable[[Array], Array], *arguments: int) -> list[Peer]:
    def prepare(array: Array) -> Run:
        function = getattr(cub_library(), f"{name}_{array.dtype}")
        result, needed = make_result(array), ctypes.c_size_t()
        rest = ctypes.byref(needed), array, array.size, result, *arguments
        call_c(function, None, *rest)
        scratch = cp.empty(needed.value, cp.uint8)

        def run() -> Array:
            call_c(function, scratch, *rest)
            return result.get()

        return run

    return [Peer("CUB", prepare)] if shutil.which("nvcc") else []


def cub_sum() -> list[Peer]:
    return cub("sum", lambda array: cp.zeros((), cp.float32 if array.dtype.kind == "f" else cp.int64))


def cub_histogram(bins: int, limits: tuple[int, int]) -> list[Peer]:
    return cub("histogram", lambda _: cp.zeros(bins, cp.int32), bins, *limits)


TEXTBOOK_DOT = """
extern "C" __global__ void dot(const float* a, const float* b, float* out, int way) {
  __shared__ float parts[256];
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (way == 2) { atomicAdd(out, a[i] * b[i]); return; }
  parts[threadIdx.x] = a[i] * b[i];
  for (int half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
  }
  if (threadIdx.x == 0 && way == 0) out[blockIdx.x] = parts[0];
  if (threadIdx.x == 0 && way == 1) atomicAdd(out, parts[0]);
}"""


def textbook_dots() -> list[Peer]:
    def prepare(way: int, a: Array, b: Array) -> Run:
        kernel = cp.RawKernel(TEXTBOOK_DOT, "dot")

        def run() -> float:
            out = cp.zeros(a.size // 256 if way == 0 else 1, cp.float32)
            kernel((a.size // 256,), (256,), (a, b, out, cp.int32(way)))
            return float(out.get().sum())

        return run

    # Each atomic rounds the one float32 total, so the error grows as the root of their number, and varies by run.
    return [
        Peer("CUDA, tree and host sum", partial(prepare, 0), ours=True),
        Peer("CUDA, tree and atomic", partial(prepare, 1), ours=True, tolerance=1e-3),
        Peer("CUDA, atomics alone", partial(prepare, 2), ours=True, tolerance=1e-2),
    ]


def pyramid(library: Any, add_in_float64: Callable[[Array, Array], Array], field: Array) -> Levels:
    """The least, the greatest and the sum of the cells of each edge from 2 to 64."""

    def halved(array: Array, join: Callable[[Array, Array], Array]) -> Array:
        for axis in range(array.ndim):
            even, odd = ((slice(None),) * axis + (slice(first, None, 2),) for first in (0, 1))
            array = join(array[even], array[odd])
        return array

    levels = [(field, field, field)]
    for _ in range(6):
        low, high, total = levels[-1]
        levels.append((halved(low, library.minimum), halved(high, library.maximum), halved(total, add_in_float64)))
    return levels[1:]


def count_leaves(field: Array, above: Levels, tolerance: float) -> int:
    """Makes the origins and means of the leaves of each level, as refine does, but does not put them in order."""
    levels = [(field, field, field), *above]
    leaves = []
    children = cp.indices((2,) * field.ndim).reshape(field.ndim, 1, -1)
    cells = cp.indices(levels[-1][0].shape).reshape(field.ndim, -1)
    for level in range(len(above), -1, -1):
        low, high, total = (array[tuple(cells)] for array in levels[level])
        splits = high.astype(cp.float64) - low > tolerance
        leaves.append((cells[:, ~splits] << level, total[~splits] / 2 ** (level * field.ndim)))
        cells = (2 * cells[:, splits, None] + children).reshape(field.ndim, -1)
    return sum(len(means) for _, means in leaves)


def cupy_refine(field: Array, tolerance: float) -> int:
    return count_leaves(field, pyramid(cp, partial(cp.add, dtype=cp.float64), field), tolerance)


def refine_peers(field: Callable[[], Array], tolerance: float) -> list[Peer]:
    """JAX fuses the passes of the pyramid, but cannot compile the walk, whose shapes depend on the data."""

    def fused(jax: Any, array: Array) -> Levels:
        return pyramid(jax.numpy, lambda a, b: a.astype(float) + b, array)

    def walk(above: Any) -> int:
        return count_leaves(field(), [tuple(map(cp.from_dlpack, level)) for level in above], tolerance)

    in_cupy = calling("CuPy", partial(cupy_refine, tolerance=tolerance), ours=True)
    return [in_cupy, *with_jax(fused, walk, "JAX and CuPy", ours=True)]


def peak_peers(threshold: float) -> list[Peer]:
    """Both find the peaks' indices, and neither finds their centroids, as find_peaks also does."""

    def among_candidates(array: Array) -> int:
        flat = cp.flatnonzero(array > threshold)
        offsets = cp.indices((3,) * array.ndim).reshape(array.ndim, -1, 1) - 1
        places = zip(cp.unravel_index(flat, array.shape), offsets, array.shape, strict=True)
        windows = array[tuple((place + offset).clip(0, length - 1) for place, offset, length in places)]
        return len(flat[array.ravel()[flat] == windows.max(axis=0)])

    def peak_local_max(feature: Any, array: Array) -> int:
        return len(feature.peak_local_max(array, threshold_abs=threshold, exclude_border=False))

    return [calling("CuPy", among_candidates, ours=True), *with_cucim("feature", peak_local_max)]
