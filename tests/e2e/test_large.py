"""More than 2^32 elements, and more than 2 GiB on each rank. It needs 12 GiB of memory and 5 of disk."""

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
