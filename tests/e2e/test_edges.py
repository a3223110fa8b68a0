"""Modes that differ between the ends of an axis, and derivatives of higher accuracy."""

import numpy as np
import pytest
from cases import Case, check_cases, choose
from scipy import ndimage
from test_shapes import NUMPY_MODES

FIRST = {4: [1, -8, 0, 8, -1] / np.float64(12), 6: [-1, 9, -45, 0, 45, -9, 1] / np.float64(60)}
SECOND = {4: [-1, 16, -30, 16, -1] / np.float64(12), 6: [2, -27, 270, -490, 270, -27, 2] / np.float64(180)}


def extended(array, width, modes, constants):
    """Pads one axis after another, each end from the array alone."""
    for axis, (ends, values) in enumerate(zip(modes, constants, strict=True)):
        along = [(width, width) if other == axis else (0, 0) for other in range(array.ndim)]
        start, end = (
            np.pad(array, along, NUMPY_MODES[mode], **({"constant_values": value} if mode == "constant" else {}))
            for mode, value in zip(ends, values, strict=True)
        )
        array = np.concatenate([start.take(range(width), axis), array, end.take(range(-width, 0), axis)], axis)
    return array


@pytest.mark.parametrize("seed", range(3))
def test_modes_and_constants_for_each_end(slabflow, seed):
    random = np.random.default_rng(seed)
    cases = []
    for shape in [(50,), (2, 1), (40, 300), (40, 300), (9, 20, 31)]:
        array = random.integers(0, 50, shape).astype(choose(random, ["u1", "f4", "f8"]))
        open_modes = ["constant", "constant", "reflect", "mirror", "nearest"]
        modes = [["wrap"] * 2 if random.random() < 0.2 else [choose(random, open_modes) for _ in "se"] for _ in shape]
        constants = random.integers(0, 200, (len(shape), 2)).tolist()
        edges = {"mode": [ends[0] if ends[0] == ends[1] else ends for ends in modes], "cval": constants}
        wide, inner = extended(array, 3, modes, constants), (slice(3, -3),) * len(shape)
        weights = random.integers(1, 4, (5,) * len(shape))
        summed = ndimage.correlate(wide.astype("f8" if array.dtype == "f8" else "f4"), weights)
        cases.append(Case(array, {"op": "pad", "width": 3, **edges}, wide))
        cases.append(Case(array, {"op": "correlate", "weights": weights.tolist(), **edges}, summed[inner]))
        cases.append(Case(array, {"op": "median_filter", "size": 3, **edges}, ndimage.median_filter(wide, 3)[inner]))
    check_cases(slabflow, cases, seed)


@pytest.mark.parametrize("accuracy", [4, 6])
def test_central_differences(slabflow, accuracy):
    field, spacing = np.random.default_rng(0).random((20, 33, 41)), [0.5, 1, 2]
    slopes = [ndimage.correlate1d(field, FIRST[accuracy], axis, mode="wrap") / h for axis, h in enumerate(spacing)]
    curvature = sum(ndimage.correlate1d(field, SECOND[accuracy], axis) / h**2 for axis, h in enumerate(spacing))
    options = {"accuracy": accuracy, "spacing": spacing}
    gradient = {"op": "gradient", "mode": "wrap", **options}
    cases = [Case(field, gradient | {"axis": axis}, slopes[axis], 1e-13) for axis in (0, 2)]
    cases.append(Case(field, gradient | {"axis": "all"}, np.linalg.norm(slopes, axis=0), 1e-13))
    cases.append(Case(field, {"op": "laplace", **options}, curvature, 1e-13))
    cases.append(Case(field.astype("f4"), {"op": "laplace", **options}, curvature.astype("f4"), 1e-5))
    check_cases(slabflow, cases, accuracy)


@pytest.mark.parametrize("accuracy", [4, 6])
def test_the_slope_of_a_polynomial_is_exact_up_to_the_edges(slabflow, accuracy):
    random = np.random.default_rng(1)
    polynomial = np.polynomial.Polynomial(random.random(accuracy + 1))
    cases = []
    for length in (accuracy + 1, 300):
        even, uneven = np.linspace(-1, 1, length), np.cumsum(0.5 + random.random(length)) / length
        for x, spacing in ((even, 2 / (length - 1)), (uneven, uneven.tolist())):
            values, slope = np.outer(polynomial(x), np.arange(50.0)), np.outer(polynomial.deriv()(x), np.arange(50.0))
            step = {"op": "gradient", "accuracy": accuracy}
            cases.append(Case(values, step | {"axis": 0, "spacing": [spacing, 1]}, slope, 1e-8))
            cases.append(Case(values.T, step | {"axis": 1, "spacing": [1, spacing]}, slope.T, 1e-8))
    check_cases(slabflow, cases, accuracy)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"op": "laplace", "mode": [["wrap", "mirror"], "wrap"]}, "at both ends of axis 0"),
        ({"op": "mean_filter", "size": 3, "mode": ["keep", ["nearest", "keep"]]}, "at both ends of axis 1"),
        ({"op": "pad", "width": 1, "mode": [["wrap", "mirror"], "wrap"]}, "at both ends of axis 0"),
        ({"op": "laplace", "cval": [[1, 2, 3], 0]}, "[start, end], but this axis has 3 values"),
        ({"op": "laplace", "accuracy": 3}, "must be 2, 4 or 6"),
        ({"op": "gradient", "axis": 0, "accuracy": 4}, "axis 0 has 4 elements"),
    ],
)
def test_mistakes(on_cpu, step, cause):
    job = on_cpu.job_file(on_cpu.job_of({"a": np.ones((4, 6))}, {"s": {"input": "a", **step}}))
    said = on_cpu.command("check", job, status=2).stderr
    assert said.startswith("job.yaml:") and cause in said
