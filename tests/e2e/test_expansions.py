"""Operations that expand into steps give what their namesakes do, in memory that their plain kernels would exceed."""

import warnings

import numpy as np
import pytest
from cases import Case, assert_same_bits, check_cases, random_array
from program import FAULTY
from scipy import ndimage

RANDOM = np.random.default_rng(4)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint32", "float32", "float64"])
def test_reductions_along_many_frames(slabflow, dtype):
    frames = random_array(RANDOM, (333, 37, 51), dtype)
    if frames.dtype.kind == "f":
        # Sums of eighths are exact in any order.
        frames = (frames * 8).round() / 8 + 0.0
        frames[RANDOM.random(frames.shape) < 0.002] = frames[:, 3, 4] = np.nan
    real = "f8" if dtype in ("uint32", "float64") else "f4"
    cases = []
    for op, axes, skips in [
        ("sum", (0,), 0),
        ("mean", (0, 1), 0),
        ("mean", (0,), 1),
        ("min", (0,), 0),
        ("max", (0,), 1),
    ]:
        wide = frames.astype("f8" if frames.dtype.kind == "f" else "i8")
        with warnings.catch_warnings(action="ignore"):
            expected = getattr(np, "nan" * skips + op)(wide, axes, keepdims=op == "min")
        kind = {"sum": real if frames.dtype.kind == "f" else "i8", "mean": real}.get(op, dtype)
        step = {"op": op, "axes": list(axes), "skip_nan": bool(skips), "keepdims": op == "min"}
        # A mean over two axes is rounded in another way than NumPy's.
        cases.append(Case(frames, step, expected.astype(kind), 1e-5 if len(axes) > 1 and dtype == "uint32" else 0))
    check_cases(slabflow, cases, len(dtype))


def test_the_mean_of_frames_whose_number_depends_on_data(slabflow):
    frames, keep = RANDOM.integers(0, 99, (400, 20, 30), "u2"), RANDOM.random(400) < 0.4
    steps = {"kept": {"op": "take", "input": "a", "where": "keep"}, "s": "mean(kept, axis=0)"}
    got = slabflow.compute({"a": frames, "keep": keep}, steps, "--memory=2M", save=["s"], ranks=3)
    assert_same_bits(got["s"], frames[keep].mean(0).astype("f4"))


@pytest.mark.parametrize(("shape", "axis"), [((3_000_001,), 0), ((70_000, 5), 0), ((3, 66_560), 1)])
def test_a_running_sum_of_a_long_line(slabflow, shape, axis):
    whole, real = RANDOM.integers(-99, 999, shape, "i2"), RANDOM.random(shape)
    cases = [Case(whole, {"op": "cumsum", "axis": axis}, whole.cumsum(axis))]
    cases.append(Case(real, {"op": "cumsum", "axis": axis}, real.cumsum(axis, np.longdouble).astype("f8"), 1e-7))
    check_cases(slabflow, cases, axis)


def test_running_sums_and_sorts_across_one_another(slabflow):
    image = RANDOM.integers(0, 255, (1500, 1700), "u1")
    steps = {"down": {"op": "cumsum", "input": "a", "axis": 0}, "area": {"op": "cumsum", "input": "down", "axis": 1}}
    steps |= {"rows": {"op": "sort", "input": "a"}, "columns": {"op": "sort", "input": "a", "axis": 0}}
    got = slabflow.compute({"a": image}, steps, "--memory=3M", ranks=3)
    assert_same_bits(got["area"], image.cumsum(0, "i8").cumsum(1))
    assert_same_bits(got["rows"], np.sort(image))
    assert_same_bits(got["columns"], np.sort(image, 0))


@pytest.mark.parametrize("mode", ["reflect", "wrap", "constant"])
def test_large_separable_windows(slabflow, mode):
    volume = RANDOM.random((70, 80, 90), "f4")
    cases = [
        Case(
            volume,
            {"op": "gaussian_filter", "sigma": 6, "mode": mode},
            ndimage.gaussian_filter(volume, 6, mode=mode),
            1e-6,
        ),
        Case(
            volume, {"op": "mean_filter", "size": 42, "mode": mode}, ndimage.uniform_filter(volume, 42, mode=mode), 1e-5
        ),
        Case(
            volume,
            {"op": "minimum_filter", "size": [40, 41, 42], "mode": mode, "cval": 1e-5},
            ndimage.minimum_filter(volume, [40, 41, 42], mode=mode, cval=1e-5),
        ),
    ]
    check_cases(slabflow, cases, len(mode))


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
def test_the_median_of_each_colour(slabflow, channels):
    image = random_array(RANDOM, (90, 131, channels), ["u1", "u2", "f4"][channels % 3])
    expected = ndimage.median_filter(np.pad(image, [(2, 2), (0, 0), (0, 0)], "wrap"), [5, 3, 1], mode="mirror")[2:-2]
    step = {"op": "median_filter", "size": [5, 3, 1], "mode": ["wrap", "mirror", "constant"]}
    check_cases(slabflow, [Case(image, step, expected)], channels)


def test_a_plugin_that_expands(slabflow):
    image = RANDOM.random((60, 70), "f4")
    job = slabflow.job_of({"a": image}, {"s": {"op": "faulty.top_hat", "input": "a", "size": [3, 5]}})
    slabflow.run(job | {"plugins": [str(FAULTY)]}, ranks=2)
    got, opened = slabflow.read("out.h5"), ndimage.grey_opening(image, [3, 5])
    assert_same_bits(got["s.opened"], opened)
    assert_same_bits(got["s.rest"], image - opened)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("endless", "its steps go on expanding"), ("array", "no earlier one makes"), ("option", "unknown option 'edge'")],
)
def test_a_plugin_that_expands_wrongly(on_cpu, fault, cause):
    job = on_cpu.job_of({"a": np.ones(9)}, {"s": {"op": "faulty.top_hat", "input": "a", "size": 3, "fault": fault}})
    said = on_cpu.command("check", on_cpu.job_file(job | {"plugins": [str(FAULTY)]}), status=2).stderr
    assert "the plugin of faulty.top_hat is faulty" in said and cause in said


def test_the_steps_of_an_expansion_are_not_for_jobs(on_cpu):
    job = on_cpu.job_file(on_cpu.job_of({"a": np.ones(9)}, {"s": {"op": "_partial", "input": "a"}}))
    assert "unknown operation '_partial'" in on_cpu.command("check", job, status=2).stderr
    assert "_partial" not in on_cpu.command("ops").stdout
