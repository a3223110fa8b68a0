"""A user's function, with halos, streaming and ranks."""

import traceback

import numpy as np
import pytest
import slabflow as sf
from scipy import ndimage

A = np.random.default_rng(0).random((40, 150, 160), "float32")


def rolled(block):
    """It is for NumPy and CuPy alike."""
    result = block.copy()
    result[:, 2:, :-1] = block[:, :-2, 1:]
    return result


@pytest.mark.parametrize("mode", ["reflect", "wrap", "constant"])
@pytest.mark.parametrize("memory", [None, "1M"])
def test_it_gets_its_halo(backend, mode, memory):
    kinds, sizes = set(), []

    def watched(block):
        kinds.add(type(block).__module__)
        sizes.append(block.nbytes)
        result = rolled(block)
        block[...] = -1
        return result

    lazy = sf.map_blocks(watched, sf.asarray(A) + 1, reach=[0, 2, 1], mode=mode) * 2
    padded = np.pad(A + 1, [(0, 0), (2, 2), (1, 1)], {"reflect": "symmetric"}.get(mode, mode))
    np.testing.assert_array_equal(lazy.compute(backend=backend, memory=memory), 2 * rolled(padded)[:, 2:-2, 1:-1])
    assert kinds == {"cupy" if backend == "cuda" else "numpy"}
    assert memory is None or max(sizes) < 1 << 20


def test_several_arrays_another_type_and_a_function_for_the_host(backend):
    def brighter(a, b):
        return ndimage.median_filter(a, 3) > b

    lazy = sf.map_blocks(brighter, A[:9], (A[:9] * 2).astype("uint8"), reach=1, dtype=bool, gpu=False)
    np.testing.assert_array_equal(lazy.compute(backend=backend), brighter(A[:9], (A[:9] * 2).astype("uint8")))


def test_its_exception_comes_back_with_its_traceback(backend, tmp_path):
    def faulty(block):
        raise ZeroDivisionError("on purpose")

    with pytest.raises(ZeroDivisionError, match="on purpose") as raised:
        sf.save({"a": sf.map_blocks(faulty, A)}, "out.h5", backend=backend)
    assert traceback.extract_tb(raised.tb)[-1].name == "faulty"
    # A debugger reads the frames, and so they must hold no memory of the run that has ended.
    sf.free_memory()
    assert all(repr(frame.f_locals) for frame, _ in traceback.walk_tb(raised.tb))
    assert list(tmp_path.iterdir()) == []
    assert sf.asarray(A).max().compute(backend=backend) == A.max()


@pytest.mark.parametrize(
    "function, words",
    [
        (lambda block: block[1:], "must return the shape that it was given"),
        (lambda block: block / 2, "give map_blocks a dtype"),
        (lambda block: (sf.asarray(block) + 1).compute(), "cannot run a job"),
    ],
)
def test_a_function_that_breaks_the_rules(function, words):
    with pytest.raises(sf.JobError, match=words):
        sf.map_blocks(function, A.astype("int16")).compute(backend="cpu")


ON_RANKS = """
import numpy as np, slabflow as sf
from mpi4py import MPI
from scipy import ndimage
comm = MPI.COMM_WORLD
a = np.random.default_rng(0).random((60, 50, 40), "float32")
seen = []
def median(block):
    seen.append(block.size)
    return ndimage.median_filter(block, 3)
lazy = sf.map_blocks(median, a, reach=1, gpu=False)
whole, total = sf.compute(lazy, sf.label(lazy > 0.6).count, comm=comm, backend=BACKEND)
assert np.array_equal(whole, ndimage.median_filter(a, 3)) and total == ndimage.label(whole > np.float32(0.6))[1]
assert 0 < sum(seen) < 0.9 * a.size
sf.save({"a": lazy}, "out.h5", comm=comm, backend=BACKEND)
assert np.array_equal(sf.open("out.h5:/a").compute(backend=BACKEND), whole)

def faulty(block):
    if comm.rank == 1:
        raise KeyError("on purpose")
    return block
try:
    sf.map_blocks(faulty, a).sum().compute(comm=comm, backend=BACKEND)
except (KeyError, sf.RunError) as error:
    assert isinstance(error, KeyError) if comm.rank == 1 else "in faulty" in str(error) and "rank 1" in str(error)
    if comm.allreduce(1) == 3 and comm.rank == 0:
        print("all ranks have ended")
"""


def test_ranks_share_the_work_and_end_together(script, backend):
    pytest.importorskip("mpi4py")
    assert script(ON_RANKS.replace("BACKEND", repr(backend)), ranks=3).stdout == "all ranks have ended\n"


def test_integers_that_do_not_fit_are_refused():
    counts = np.full((4, 5), 200, "uint8")
    assert (sf.map_blocks(lambda block: block.astype(int) + 55, counts).compute(backend="cpu") == 255).all()
    with pytest.raises(sf.JobError, match="returned 256, which does not fit uint8"):
        sf.map_blocks(lambda block: block.astype(int) + 56, counts).compute(backend="cpu")
