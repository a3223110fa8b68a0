"""Arrays of CuPy, PyTorch and JAX go in and come out without leaving the GPU."""

import os

import numpy as np
import pytest
import slabflow as sf
from cases import assert_same_bits
from scipy import ndimage

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
on_gpu = pytest.mark.parametrize("backend", ["cuda"], indirect=True)
A = np.random.default_rng(0).random((300, 200), "float32")


def on_device(library, array):
    return library.asarray(array, device="cuda") if library.__name__ == "torch" else library.asarray(array)


def on_host(array):
    return pytest.importorskip("cupy").from_dlpack(array).get()


@on_gpu
@pytest.mark.parametrize("name", ["cupy", "torch", "jax.numpy"])
def test_each_library_gets_its_own_kind_back(backend, name):
    library = pytest.importorskip(name)
    given = on_device(library, A)
    lazy = sf.median_filter(given.T[::2], 3)
    expected = ndimage.median_filter(A.T[::2], 3)
    from_the_host = sf.median_filter(A.T[::2], 3).compute(into=library)
    for found in (lazy.compute(), library.from_dlpack(lazy), from_the_host):
        assert type(found) is type(given) and found.__dlpack_device__()[0] == 2
        assert_same_bits(on_host(found), expected, name)
    assert_same_bits(np.asarray(lazy), expected, "NumPy")
    with pytest.raises(sf.JobError, match="device memory"):
        lazy.compute(backend="cpu")


@pytest.mark.parametrize("name", ["torch", "jax.numpy"])
def test_their_arrays_on_the_host(backend, name):
    library = pytest.importorskip(name)
    given = library.from_dlpack(A)
    found = (sf.asarray(given) * 2).compute(backend=backend)
    assert type(found) is type(given)
    assert_same_bits(np.asarray(sf.asarray(found)), A * 2, name)


@on_gpu
@pytest.mark.parametrize("shape", [(4100, 4096), (4100, 4099), (70, 500, 512), (1 << 24 | 5,)])
def test_a_large_array_is_read_in_place_with_the_same_bits(backend, shape):
    cupy = pytest.importorskip("cupy")
    given = cupy.random.default_rng(0).random(shape, "float32")
    before = given.get()

    def steps(a):
        both = sf.gaussian_filter(a, 1, mode="wrap") + sf.laplace(a)
        return [both, a * 2, a.sum(), a.max(axis=0), a.T, sf.label(a > 0.9).count]

    for own, other in zip(steps(sf.asarray(given)), steps(sf.asarray(before)), strict=True):
        assert_same_bits(np.asarray(own), np.asarray(other.compute(backend="cuda")), repr(own))
    assert_same_bits(given.get(), before, "the input")


@on_gpu
def test_nothing_crosses_the_bus(backend):
    torch = pytest.importorskip("torch")

    def copies_over_the_bus(array):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            (sf.asarray(array) * 2).compute()
        return [event.name for event in profile.events() if "HtoD" in event.name or "DtoH" in event.name]

    assert copies_over_the_bus(A) != []
    assert copies_over_the_bus(on_device(torch, A)) == []


@on_gpu
def test_it_waits_for_the_callers_stream(backend):
    cupy = pytest.importorskip("cupy")
    given = cupy.zeros(1 << 26, "float32")
    lazy = sf.asarray(given).min()
    lazy.compute()
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(500):
            given += 1
        assert lazy.compute() == 500
