"""Every filter and reduction on seeded random cases. SLABFLOW_CASES asks for more of them."""

import os

import numpy as np
import pytest
from cases import Case, check_cases, random_array
from filter_cases import FILTERS, filter_cases
from reduction_cases import REDUCTIONS, reduction_cases
from scipy import ndimage

SEEDS = range(int(os.environ.get("SLABFLOW_CASES", 3)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FILTERS)
def test_filters(slabflow, family, seed):
    check_cases(slabflow, filter_cases(family, seed), seed)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", REDUCTIONS)
def test_reductions(slabflow, family, seed):
    check_cases(slabflow, reduction_cases(family, seed), seed)


@pytest.mark.parametrize("mode", ["reflect", "mirror", "nearest", "wrap", "constant"])
def test_modes_mean_what_they_do_in_scipy(slabflow, mode):
    image = random_array(np.random.default_rng(1), (37, 300), "float64")
    options = {"mode": mode, "cval": 2.5}
    calls = [
        ("uniform_filter", {"size": [4, 7]}),
        ("gaussian_filter", {"sigma": 1.5}),
        ("laplace", {}),
        ("median_filter", {"size": [2, 5]}),
        ("minimum_filter", {"size": 6}),
    ]
    cases = [
        Case(image, {"op": op, **own, **options}, getattr(ndimage, op)(image, **own, **options), 1e-12)
        for op, own in calls
    ]
    check_cases(slabflow, cases, 1)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16", "float32"])
def test_the_usual_medians_of_a_wide_image(slabflow, dtype):
    image = random_array(np.random.default_rng(2), (3, 41, 301), dtype)
    sizes = [[1, 3, 3], [1, 5, 5], [1, 7, 7], [1, 9, 9], [3, 3, 3], [5, 5, 5], [1, 31, 31]]
    check_cases(
        slabflow,
        [Case(image, {"op": "median_filter", "size": size}, ndimage.median_filter(image, size)) for size in sizes],
        1,
    )


def test_a_median_whose_tile_outgrows_shared_memory(slabflow):
    image = random_array(np.random.default_rng(3), (70, 66), "float32")
    expected = ndimage.median_filter(image, 55)
    np.testing.assert_array_equal(
        slabflow.compute({"a": image}, {"m": {"op": "median_filter", "input": "a", "size": 55}})["m"], expected
    )
