"""Other ways to do the benchmark's work on a GPU. Those whose library is absent are left out."""

import ctypes
import importlib.util
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cupy as cp
from workload import Array, Peer, Run

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytorch_add() -> dict[str, Peer]:
    def prepare(a: Array, b: Array) -> Run:
        import torch

        x, y = torch.from_dlpack(a), torch.from_dlpack(b)
        return partial(torch.add, x, y, out=torch.empty_like(x))

    return {"PyTorch": prepare} if importlib.util.find_spec("torch") else {}


def with_jax(function: Callable[..., Any]) -> dict[str, Peer]:
    """`function` takes jax.numpy, and then the arrays."""

    def prepare(*arrays: Array) -> Run:
        import jax

        compiled = jax.jit(partial(function, jax.numpy))
        own = [jax.dlpack.from_dlpack(array) for array in arrays]
        return lambda: compiled(*own).block_until_ready()

    return {"JAX": prepare} if importlib.util.find_spec("jax") else {}


def jax_gaussian(sigma: int) -> dict[str, Peer]:
    def smooth(jnp: Any, array: Array) -> Array:
        radius = 4 * sigma
        weights = jnp.exp(-0.5 * (jnp.arange(-radius, radius + 1) / sigma) ** 2)
        for axis, length in enumerate(array.shape):
            padded = jnp.pad(
                array, [(radius, radius) if other == axis else (0, 0) for other in range(array.ndim)], "symmetric"
            )
            shifted = (padded[(slice(None),) * axis + (slice(i, i + length),)] for i in range(2 * radius + 1))
            array = sum(weight * part for weight, part in zip(weights / weights.sum(), shifted, strict=True))
        return array

    return with_jax(smooth)


class Pair(ctypes.Structure):
    _fields_ = (("x", ctypes.c_int), ("y", ctypes.c_int))


class NppContext(ctypes.Structure):
    _fields_ = (
        ("stream", ctypes.c_void_p),
        ("device", ctypes.c_int * 4),
        ("shared_bytes", ctypes.c_size_t),
        ("version", ctypes.c_int * 4),
    )


def npp(name: str, size: int = 0, weights: Array = None) -> dict[str, Peer]:
    """NPP's filter of this name. It has no border to make: its windows reach into spare rows."""
    folders = [os.environ.get("CUDA_HOME", "/usr/local/cuda"), cp.cuda.get_cuda_path()]
    paths = [path for folder in folders for path in Path(folder).glob("lib*/libnppif.so*")]
    if not paths:
        return {}
    library = ctypes.CDLL(str(paths[0]))

    def prepare(image: Array) -> Run:
        facts = cp.cuda.Device().attributes
        device = (0, facts["MultiProcessorCount"], facts["MaxThreadsPerMultiProcessor"], facts["MaxThreadsPerBlock"])
        context = NppContext(
            None,
            device,
            facts["MaxSharedMemoryPerBlock"],
            (*divmod(int(cp.cuda.Device().compute_capability), 10), 0, 0),
        )
        region, mask = Pair(*image.shape[::-1]), Pair(size, size)
        window = [mask, Pair(size // 2, size // 2)] if size else []
        if weights is not None:
            window.insert(0, weights)
        if name == "FilterMedian":
            needed = ctypes.c_uint()
            library.nppiFilterMedianGetBufferSize_32f_C1R_Ctx(region, mask, ctypes.byref(needed), context)
            window.append(cp.empty(needed.value + 1, cp.uint8))
        arguments = [
            cp.pad(image, ((8, 8), (0, 0)))[8:],
            image.strides[0],
            cp.empty_like(image),
            image.strides[0],
            region,
            *window,
            context,
        ]

        def run() -> None:
            status = getattr(library, f"nppi{name}_32f_C1R_Ctx")(
                *(ctypes.c_void_p(one.data.ptr) if isinstance(one, cp.ndarray) else one for one in arguments)
            )
            if status != 0:
                raise RuntimeError(f"NPP's {name} gave the status {status}")

        return run

    return {"NPP": prepare}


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


def textbook_dots() -> dict[str, Peer]:
    def prepare(way: int, a: Array, b: Array) -> Run:
        kernel = cp.RawKernel(TEXTBOOK_DOT, "dot")

        def run() -> float:
            out = cp.zeros(a.size // 256 if way == 0 else 1, cp.float32)
            kernel((a.size // 256,), (256,), (a, b, out, cp.int32(way)))
            return float(out.get().sum())

        return run

    return {
        name: partial(prepare, way)
        for way, name in enumerate(["tree and host sum", "tree and atomic", "atomics alone"])
    }


def cupy_refine(field: Array, tolerance: float = 0.5, root_level: int = 6) -> list[tuple[Array, Array]]:
    """The origins and means of the leaves of each level, from whole-array operations. They are not put in order."""

    def halved(array: Array, join: Callable[[Array, Array], Array]) -> Array:
        for axis in range(array.ndim):
            even, odd = ((slice(None),) * axis + (slice(first, None, 2),) for first in (0, 1))
            array = join(array[even], array[odd])
        return array

    levels = [(field, field, field)]
    for _ in range(root_level):
        low, high, total = levels[-1]
        levels.append(
            (halved(low, cp.minimum), halved(high, cp.maximum), halved(total, partial(cp.add, dtype=cp.float64)))
        )
    leaves = []
    children = cp.indices((2,) * field.ndim).reshape(field.ndim, 1, -1)
    cells = cp.indices(levels[-1][0].shape).reshape(field.ndim, -1)
    for level in range(root_level, -1, -1):
        low, high, total = (array[tuple(cells)] for array in levels[level])
        splits = high.astype(cp.float64) - low > tolerance
        leaves.append((cells[:, ~splits] << level, total[~splits] / 2 ** (level * field.ndim)))
        cells = (2 * cells[:, splits, None] + children).reshape(field.ndim, -1)
    return leaves
