"""More than 2^32 elements, and more than 2 GiB on each rank. It needs 18 GiB of memory and 40 of disk."""

import os

import h5py
import numpy as np
import pytest

ROWS, COLUMNS = 65_600, 65_537
JOB = f"""
inputs:
  a: {{formula: "index() % 251 + 4 * (index() == 2 ** 32 + 999)", shape: [{ROWS}, {COLUMNS}], dtype: uint8}}
steps:
  kept:
    op: iterate
    state: {{u: a}}
    steps: {{m: {{op: maximum_filter, input: u, size: [3, 1]}}}}
    next: {{u: m}}
    times: 1
outputs:
  big.h5: kept.u
"""
READ_BACK = """
inputs: {a: big.h5:/kept/u, flat: {formula: "index() == 2 ** 32 + 999", shape: ['size(a, 0)', 'size(a, 1)']}}
steps: {total: sum(a), counts: {op: histogram, input: a, bins: 1}, top: {op: argmax, input: flat}}
outputs: {counts.h5: counts}
"""


def rows_of_result(rows):
    near = np.clip(np.add.outer(rows, [-1, 0, 1]), 0, ROWS - 1)
    flat = near[..., None] * COLUMNS + np.arange(COLUMNS)
    return (flat % 251 + 4 * (flat == 2**32 + 999)).max(1)


@pytest.mark.skipif("SLABFLOW_LARGE" not in os.environ, reason="SLABFLOW_LARGE is not set")
def test_more_than_2_to_the_32_elements(slabflow):
    report = slabflow.report(JOB, "--memory=7G", ranks=2)
    assert max(report["peak_bytes"]["device"], report["peak_bytes"]["host"]) > 2**32
    special = [0, *range(65_533, 65_538), ROWS - 1]
    with h5py.File(slabflow.folder / "big.h5") as file:
        for rows in (special, [ROWS // 2 - 1, ROWS // 2]):
            assert np.array_equal(file["kept/u"][rows], rows_of_result(rows))

    # The other rows repeat with a period of 251.
    sums = rows_of_result(np.arange(251, 502)).sum(1)[np.arange(ROWS) % 251]
    sums[special] = rows_of_result(special).sum(1)
    results = slabflow.report(READ_BACK, ranks=2)["results"]
    assert results == {"total": sums.sum(), "top.index": 2**32 + 999}
    assert slabflow.read("counts.h5")["counts.counts"].tolist() == [ROWS * COLUMNS]
    (slabflow.folder / "big.h5").unlink()


# Cubes of 2 x 2 x 2 stand in 41 layers of 4, and the last layer lies beyond element 2^32.
CUBES = """
inputs:
  cubes: {formula: "(index(0) + 3) % 100 < 2 and index(1) % 512 < 2 and index(2) % 512 < 2", shape: [4100, 1024, 1024]}
  scan: {formula: "1 + (index(1) >= 4096)", shape: [2, 4100, 1024], dtype: float32}
steps:
"""
MIDDLES = np.repeat(97.5 + 100 * np.arange(41), 4)
IN_A_PLANE = np.isin(np.arange(4100) % 100, [97, 98])


def by_plane(step, of="it"):
    return f"  it: {step}\n  found: {{op: sum, input: '{of}', axes: [1, 2]}}\n"


def faces_by_plane():
    """Cubes at the array's edge lack a face."""
    return 24 * IN_A_PLANE + 16 * np.isin(np.arange(4100) % 100, [96, 99])


@pytest.mark.skipif("SLABFLOW_LARGE" not in os.environ, reason="SLABFLOW_LARGE is not set")
@pytest.mark.parametrize(
    "steps, expected",
    [
        (
            "  it: {op: label, input: cubes}\n  table: {op: regionprops, input: it.labels}\n"
            "  found: {op: select, input: table.centroid, select: ':, 0'}\n",
            MIDDLES,
        ),
        ("  found: {op: sum, input: cubes, axes: [0, 1, 2], by: index(0) * cubes}\n", 16 * IN_A_PLANE[:4099]),
        (by_plane("{op: opening, input: cubes, size: [2, 1, 1]}"), 16 * IN_A_PLANE),
        (by_plane("{op: distance_transform, input: not cubes}", "it == 1"), faces_by_plane()),
        (by_plane("{op: shift, input: cubes, shift: [0.5, 0, 0]}"), 8 * IN_A_PLANE + 8 * np.roll(IN_A_PLANE, 1)),
        (by_plane("{op: rfft, input: cubes, axes: [2]}", "real(it) > 3.999999"), 4 * IN_A_PLANE),
    ],
    ids=["objects", "groups", "morphology", "distances", "resampling", "transforms"],
)
def test_an_operation_beyond_element_2_to_the_32(slabflow, steps, expected):
    slabflow.run(CUBES + steps + "outputs: {found.npy: found}", "--memory=8G", ranks=2)
    assert np.array_equal(np.load(slabflow.folder / "found.npy"), expected)


@pytest.mark.skipif("SLABFLOW_LARGE" not in os.environ, reason="SLABFLOW_LARGE is not set")
def test_slices_and_a_store_beyond_element_2_to_the_32(slabflow):
    steps = by_plane("{op: tomo.fbp, input: scan}") + "outputs: {found.npy: found, cubes.zarr: cubes}"
    slabflow.run(CUBES + steps, "--memory=8G", ranks=2)
    sums = np.load(slabflow.folder / "found.npy")
    assert sums[0] > 0 and np.array_equal(sums, sums[0] * (1 + (np.arange(4100) >= 4096)))
    reading = "inputs: {cubes: 'cubes.zarr:/cubes'}\nsteps:\n" + by_plane("cubes") + "outputs: {read.npy: found}"
    slabflow.run(reading, ranks=2)
    assert np.array_equal(np.load(slabflow.folder / "read.npy"), 16 * IN_A_PLANE)
