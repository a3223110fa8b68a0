"""Footprints, openings, and filters that leave NaN out. SLABFLOW_CASES asks for more random cases."""

import os

import numpy as np
import pytest
from cases import Case, assert_same_bits, check_cases, choose, random_array, random_shape
from scipy import ndimage

SEEDS = range(int(os.environ.get("SLABFLOW_CASES", 3)))
MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
IN_SCIPY = {"opening": "grey_opening", "closing": "grey_closing", "top_hat": "white_tophat"}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def random_window(random, shape):
    """The options of a step, and its footprint. SciPy extends no array by more than its length."""
    sizes = [int(random.integers(1, min(length, 7 if len(shape) < 4 else 3) + 1)) for length in shape]
    kind = choose(random, ["box", "ball", "array"])
    if kind == "box":
        return {"size": sizes}, np.ones(sizes, bool)
    if kind == "ball":
        radii = [(size - 1) // 2 for size in sizes]
        squares = sum(
            (at / max(r, 1)) ** 2 for at, r in zip(np.ix_(*(np.arange(-r, r + 1) for r in radii)), radii, strict=True)
        )
        return {"size": [2 * radius + 1 for radius in radii], "footprint": "ball"}, squares <= 1 + 1e-9
    footprint = random.random(sizes) < 0.6
    footprint[tuple(size // 2 for size in sizes)] = True
    return {"footprint": footprint.tolist()}, footprint


def footprint_case(random):
    array = random_array(random, random_shape(random, 10000), bits=5)
    window, footprint = random_window(random, array.shape)
    op = choose(random, ["minimum_filter", "maximum_filter", "median_filter", *IN_SCIPY])
    edges = {"mode": choose(random, MODES[:4] if op == "top_hat" else MODES), "cval": 1}
    # The difference of unsigned integers could wrap around.
    expected = getattr(ndimage, IN_SCIPY.get(op, op))(array.astype(float), footprint=footprint, **edges)
    if op == "top_hat" and array.dtype.kind in "ub":
        expected = np.abs(expected) if array.dtype == bool else expected.clip(0)
    return Case(array, {"op": op, **window, **edges}, expected.astype(array.dtype))


def middle(numbers):
    return np.sort(numbers)[numbers.size // 2]


def skipping_case(random):
    array = random_array(random, random_shape(random, 1000), choose(random, ["float32", "float64"]))
    array[random.random(array.shape) < choose(random, [0.02, 0.7])] = np.nan
    edges = {"mode": choose(random, MODES), "cval": choose(random, [2.0, float("nan")])}
    op = choose(random, ["minimum_filter", "maximum_filter", "median_filter", "mean_filter", "gaussian_filter"])
    window, footprint = random_window(random, array.shape)
    weights = np.ones(footprint.shape)
    if op == "gaussian_filter":
        window = {"sigma": [0.5 * (length > 2 and axis < 3) for axis, length in enumerate(array.shape)]}
        impulse = np.pad(np.ones([1] * array.ndim), [(2, 2) if sigma else (0, 0) for sigma in window["sigma"]])
        weights = ndimage.gaussian_filter(impulse, window["sigma"], mode="constant")
    if op in ("mean_filter", "gaussian_filter"):
        window, footprint = (window if "sigma" in window else {"size": list(weights.shape)}), weights > 0

    def of_numbers(values):
        present = ~np.isnan(values)
        if not present.any():
            return np.nan
        pick = {"minimum_filter": np.min, "maximum_filter": np.max, "median_filter": middle}.get(op)
        return pick(values[present]) if pick else np.average(values[present], weights=weights.ravel()[present])

    expected = ndimage.generic_filter(array, of_numbers, footprint=footprint, **edges)
    step = {"op": op, "skip_nan": True, **window, **edges, "cval": str(edges["cval"])}
    return Case(array, step, expected, 1e-4 if op in ("mean_filter", "gaussian_filter") else 0)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("make", [footprint_case, skipping_case])
def test_random_cases(slabflow, make, seed):
    random = np.random.default_rng(seed)
    check_cases(slabflow, [make(random) for _ in range(20)], seed)


def test_a_footprint_from_a_step_and_bins_without_nan(slabflow):
    image = np.random.default_rng(0).random((20, 30))
    image[:2, :3] = image[5, 5] = np.nan
    cross = np.array([[0, 1, 0], [1, 1, 1], [0, 0, 0]])
    steps = {
        "opened": {"op": "opening", "input": "image > 0.2", "footprint": "cross > 0"},
        "binned": {"op": "bin", "input": "image", "factor": [2, 3], "skip_nan": True},
    }
    got = slabflow.compute({"image": image, "cross": cross}, steps, ranks=2)
    assert_same_bits(got["opened"], ndimage.grey_opening(image > 0.2, footprint=cross))
    np.testing.assert_allclose(got["binned"], np.nanmean(image.reshape(10, 2, 10, 3), (1, 3)))


@pytest.mark.parametrize("skips, holds_nan", [(False, True), (False, False), (True, True)])
def test_a_run_says_once_that_nan_spreads(slabflow, skips, holds_nan):
    image = np.ones((90, 70), "float32")
    image[[40, 89], 3] = np.nan if holds_nan else 0
    steps = {
        "first": {"op": "median_filter", "input": "image", "size": 3, "skip_nan": skips},
        "second": {"op": "gaussian_filter", "input": "first", "sigma": 1, "skip_nan": skips},
    }
    said = slabflow.run(slabflow.job_of({"image": image}, steps), ranks=3).stderr
    assert said.count("holds NaN") == said.count("the input of first holds NaN") == (holds_nan and not skips)


@pytest.mark.parametrize("row, is_binned", [(89, True), (90, False)])
def test_bin_looks_for_nan_where_it_reads(slabflow, row, is_binned):
    image = np.ones((91, 70), "float32")
    image[row, 69] = np.nan
    job = slabflow.job_of({"image": image}, {"small": {"op": "bin", "input": "image", "factor": 2}})
    assert ("the input of small holds NaN" in slabflow.run(job, ranks=3).stderr) == is_binned


@pytest.mark.parametrize(
    "options, cause",
    [
        ({}, "needs 'size'"),
        ({"footprint": "ball"}, "'footprint: ball' needs 'size'"),
        ({"footprint": "ball", "size": 4}, "an odd 'size'"),
        ({"footprint": [0, 0]}, "no true element"),
        ({"footprint": 3}, "as one number, use 'size'"),
        ({"footprint": [1, 1], "size": 3}, "leave 'size' out"),
    ],
)
def test_mistakes(on_cpu, options, cause):
    job = on_cpu.job_of({"a": np.ones((4, 5))}, {"s": {"op": "opening", "input": "a", **options}})
    assert cause in on_cpu.command("check", on_cpu.job_file(job), status=2).stderr
