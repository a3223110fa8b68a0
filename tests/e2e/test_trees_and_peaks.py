"""Balanced trees, their fields, and peaks in many axes."""

import h5py
import numpy as np
import pytest
from cases import assert_same_bits
from numpy.testing import assert_allclose
from scipy import ndimage


def balanced(edges):
    """Splits, one step at a time, each leaf that touches one of less than half its edge. Elements hold their leaf's."""
    faces = ndimage.generate_binary_structure(edges.ndim, 1)
    while (coarse := np.argwhere(edges > 2 * ndimage.minimum_filter(edges, footprint=faces, mode="nearest"))).size:
        for *corner, edge in {(*(at // edges[tuple(at)] * edges[tuple(at)]), edges[tuple(at)]) for at in coarse}:
            edges[tuple(slice(first, first + edge) for first in corner)] //= 2
    return edges


@pytest.mark.parametrize("shape, root", [((700,), 64), ((150, 203), 32), ((40, 37, 50), 16)])
def test_a_balanced_tree_with_fields(slabflow, shape, root):
    random = np.random.default_rng(0)
    inputs = {"spikes": (random.random(shape) < 8 / np.prod(shape)).astype("float32"), "heat": random.random(shape)}
    inputs |= {"flow": random.integers(0, 99, shape, "uint8"), "marks": np.zeros(shape, bool)}
    inputs["marks"][(root,) * len(shape)] = True
    plain = {"op": "refine", "input": "spikes", "tolerance": 0.5, "tag": "marks", "root": root}
    steps = {"plain": plain, "mesh": {**plain, "balance": True, "fields": ["heat", "flow"]}}
    job = slabflow.job_of(inputs, steps, ["plain.level", "mesh", "mesh.level"])
    job["outputs"]["mesh.vtkhdf"] = "mesh"
    slabflow.run(job)
    got = slabflow.read("out.h5")
    assert (got["mesh.level"] > got["plain.level"]).any()
    assert_same_bits(root >> got["mesh.level"].astype(int), balanced(root >> got["plain.level"].astype(int)))
    leaves = [
        tuple(slice(first, first + edge) for first in corner)
        for corner, edge in zip(got["mesh.origin"], got["mesh.size"], strict=True)
    ]
    assert sum(inputs["heat"][leaf].size for leaf in leaves) == np.prod(shape)
    with h5py.File(slabflow.folder / "mesh.vtkhdf") as file:
        for name, dtype in (("heat", "float64"), ("flow", "float32")):
            assert got[f"mesh.{name}"].dtype == dtype
            assert_allclose(got[f"mesh.{name}"], [inputs[name][leaf].mean() for leaf in leaves], rtol=1e-7)
            assert_same_bits(file["VTKHDF/CellData"][name][()], got[f"mesh.{name}"])
    slabflow.run(job, "--force", "--memory=6M", ranks=3)
    for name, array in slabflow.read("out.h5").items():
        assert_same_bits(array, got[name], name)


@pytest.mark.parametrize("shape, ranks", [((5, 6, 20, 30), 3), ((3, 2, 4, 5, 6, 7), 2)])
def test_peaks_in_many_axes(slabflow, shape, ranks):
    volume = np.random.default_rng(1).random(shape)
    radius = [0] + [1] * (len(shape) - 1)
    step = {"op": "find_peaks", "input": "volume", "threshold": 0.9, "radius": radius}
    got = slabflow.compute({"volume": volume}, {"peaks": step}, "--memory=1M", ranks=ranks)
    size = 2 * np.array(radius) + 1
    peaks = (volume == ndimage.maximum_filter(volume, size, mode="constant")) & (volume > 0.9)
    assert_same_bits(got["peaks.index"], np.argwhere(peaks))
    assert_same_bits(got["peaks.value"], volume[peaks])
    excess = (volume - 0.9).clip(0)
    total, *moments = (
        ndimage.correlate(excess * at, np.ones(size), mode="constant")[peaks] for at in (1, *np.indices(shape))
    )
    assert_allclose(got["peaks.position"], np.transpose(moments / total))


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_length_of_a_table_that_nothing_else_reads(slabflow, ranks):
    image = np.zeros((30, 40), "f4")
    image[[3, 14, 25], [5, 30, 11]] = 1
    steps = {"peaks": {"op": "find_peaks", "input": "a", "threshold": 0.5}, "found": "size(peaks.value, 0)"}
    assert slabflow.compute({"a": image}, steps, save=["found"], ranks=ranks)["found"] == 3
