"""shift, zoom, rotate and affine_transform against SciPy."""

import numpy as np
import pytest
from cases import assert_same_bits
from numpy.testing import assert_allclose
from scipy import ndimage

MODES = {
    "constant": "grid-constant",
    "nearest": "nearest",
    "reflect": "reflect",
    "mirror": "mirror",
    "wrap": "grid-wrap",
}
SHEAR = [[0.9, 0.13, 0.0], [-0.21, 1.1, 0.3], [0.05, -0.4, -0.8]]  # with offsets that leave no ties
STEPS = {
    "moved": {"op": "shift", "shift": [0.3, -2, 57.6]},
    "zoomed": {"op": "zoom", "zoom": [1.5, 1, 0.7]},
    "turned": {"op": "rotate", "angle": 31, "axes": [2, 1]},
    "upright": {"op": "rotate", "angle": -200},
    "sheared": {
        "op": "affine_transform",
        "matrix": SHEAR,
        "offset": [1.234, -3.001, 40.002],
        "output_shape": [30, 50, 20],
    },
    "stretched": {"op": "affine_transform", "matrix": [-1, 0.513, 2], "offset": 20.1},
}


def by_scipy(a, step):
    options = {name: value for name, value in step.items() if name not in ("op", "input")}
    options["mode"] = MODES[step["mode"]]
    if step["op"] == "affine_transform" and np.ndim(step["matrix"]) == 1:
        options["matrix"] = np.diag(step["matrix"])
    more = {"zoom": {"grid_mode": True}, "rotate": {"reshape": False}}.get(step["op"], {})
    return getattr(ndimage, step["op"])(a, **options, **more)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("order", "dtype"), [(0, "int16"), (1, "float32"), (3, "float64")])
def test_each_map(slabflow, mode, order, dtype):
    a = (np.random.default_rng(0).normal(size=(38, 45, 70)) * 100).astype(dtype)
    steps = {name: {**step, "input": "a", "order": order, "mode": mode, "cval": 7} for name, step in STEPS.items()}
    got = slabflow.compute({"a": a}, steps)
    for name, step in steps.items():
        assert got[name].dtype == dtype
        # For these two modes, SciPy's spline sees only twelve elements beyond the edge.
        limit = 1e-4 if order == 1 or mode in ("constant", "nearest") else 1e-9
        assert_allclose(got[name], by_scipy(a.astype(float), step), rtol=0, atol=limit, err_msg=name)
    for name, array in slabflow.compute({"a": a}, steps, "--memory=2M", ranks=3).items():
        assert_same_bits(array, got[name], name)


def test_small_cases(slabflow):
    image = np.arange(25, dtype="uint8").reshape(5, 5)
    inputs = {
        "ones": np.ones(8, "f4"),
        "ramp": np.array([0, 2, 4, 6], "u2"),
        "gap": np.array([1, np.nan, 3]),
        "a": image,
    }
    steps = {
        "linear": {"op": "zoom", "input": "ones", "zoom": 3.25},
        "half": {"op": "shift", "input": "ramp", "shift": 0.5, "mode": "nearest"},
        "far": {"op": "shift", "input": "ramp", "shift": 4e12 + 1, "mode": "wrap"},
        "gone": {"op": "shift", "input": "ramp", "shift": -1e9, "cval": "max(ramp)"},
        "whole": {"op": "shift", "input": "gap", "shift": 1, "order": 3},
        "right": {"op": "rotate", "input": "a", "angle": 90},
        "mask": {"op": "zoom", "input": "a > 11", "zoom": 2, "order": 0},
        "homogeneous": {"op": "affine_transform", "input": "a", "matrix": [[0, 1, 0], [1, 0, 1], [0, 0, 1]]},
    }
    got = slabflow.compute(inputs, steps, ranks=3)
    assert_same_bits(got["linear"], np.ones(26, "f4"))
    assert_same_bits(got["half"], np.array([0, 1, 3, 5], "f4"))
    assert got["far"].tolist() == [6, 0, 2, 4] and got["gone"].tolist() == [6] * 4
    assert_same_bits(got["whole"], np.array([0, 1, np.nan]))
    assert_same_bits(got["right"], np.rot90(image).astype("f4"))
    assert_same_bits(got["mask"], (image > 11).repeat(2, 0).repeat(2, 1))
    assert got["homogeneous"].tolist() == [*image.T[1:].tolist(), [0] * 5]


def test_only_what_is_needed_is_read(on_cpu):
    a = np.random.default_rng(0).random((2000, 2000), "float32")
    step = {
        "op": "affine_transform",
        "input": "a",
        "matrix": [[0.8, 0.6], [-0.6, 0.8]],
        "offset": 900,
        "output_shape": 50,
    }
    report = on_cpu.report(on_cpu.job_of({"a": a}, {"s": step}))
    assert report["bytes"]["read"] < a.nbytes / 20
    expected = ndimage.affine_transform(a, step["matrix"], 900, (50, 50), order=1)
    assert_allclose(on_cpu.read("out.h5")["s"], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"op": "shift", "shift": 1, "order": 2}, "must be 0, 1 or 3"),
        ({"op": "shift", "shift": "nan"}, "must be finite"),
        ({"op": "zoom", "zoom": 0.01}, "would have none"),
        ({"op": "rotate", "angle": 3, "axes": [1]}, "two axes"),
        (
            {"op": "affine_transform", "matrix": [1, 2, 3]},
            "2 numbers for its diagonal, or 2 rows of 2 numbers, or of 3",
        ),
        ({"op": "affine_transform", "matrix": "a"}, "'matrix' must be known before the run"),
        ({"op": "affine_transform", "matrix": [[1, 0, 0], [0, 1, 0], [1, 0, 1]]}, "last row"),
    ],
)
def test_mistakes(on_cpu, step, words):
    job = on_cpu.job_file(on_cpu.job_of({"a": np.ones((2, 2))}, {"s": {**step, "input": "a"}}))
    assert words in on_cpu.command("check", job, status=2).stderr
