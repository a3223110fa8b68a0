"""Transforms against NumPy in float64, and correlation by FFT against SciPy's plain sums."""

import numpy as np
import pytest
from cases import assert_same_bits
from numpy.testing import assert_allclose
from scipy import ndimage, signal


def noise(shape, dtype, seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def assert_near(got, expected, ulps, what):
    """Within so many units in the last place of the largest value, and NaN in the same places."""
    assert got.shape == expected.shape, what
    limit = ulps * np.finfo(got.dtype).eps * np.nanmax(abs(expected))
    assert_allclose(got, expected, rtol=0, atol=limit, err_msg=str(what))


def transforms_of(name, x, z, axes):
    """The four steps over the inputs that begin with `name`, and their answers."""
    length = x.shape[axes[-1]]
    wide = z.astype(complex)
    cases = {
        "fft": ({"input": f"{name}_z"}, np.fft.fftn(wide, axes=axes)),
        "ifft": ({"input": f"{name}_z"}, np.fft.ifftn(wide, axes=axes)),
        "rfft": ({"input": f"{name}_x"}, np.fft.rfftn(x.astype(float), axes=axes)),
        "irfft": ({"input": f"{name}_z", "length": length}, np.fft.irfftn(wide, [x.shape[a] for a in axes], axes)),
    }
    return {f"{name}_{op}": ({"op": op, "axes": list(axes), **step}, answer) for op, (step, answer) in cases.items()}


def check_transforms(program, shapes_and_axes, real, *arguments, ulps=6, **more):
    inputs, cases = {}, {}
    for number, (shape, axes) in enumerate(shapes_and_axes):
        x, z = noise(shape, real, number), noise(shape, np.result_type(real, "complex64"), number)
        inputs |= {f"a{number}_x": x, f"a{number}_z": z}
        cases |= transforms_of(f"a{number}", x, z, axes)
    got = program.compute(inputs, {name: step for name, (step, _) in cases.items()}, *arguments, **more)
    for name, (step, expected) in cases.items():
        assert got[name].real.dtype == real and np.iscomplexobj(got[name]) == np.iscomplexobj(expected)
        assert_near(got[name], expected, ulps, (step, inputs[step["input"]].shape))
    return got


@pytest.mark.parametrize("real", ["float32", "float64"])
@pytest.mark.parametrize("lengths", [[1, 2, 3, 17, 34], [64, 180, 1001], [1024, 1801, 4096], [6144, 8190]])
def test_lines(slabflow, real, lengths):
    check_transforms(slabflow, [((11, n), [1]) for n in lengths] + [((n, 37), [0]) for n in lengths[1:]], real)


@pytest.mark.parametrize("real", ["float32", "float64"])
@pytest.mark.parametrize(("shape", "axis"), [((100_000,), 0), ((2, 10_007), 1), ((2 * 8209, 3), 0)])
def test_long_lines(slabflow, real, shape, axis):
    check_transforms(slabflow, [(shape, [axis])], real, ulps=10, ranks=2)


def test_the_bits_do_not_depend_on_the_split(slabflow):
    cases = [((70, 24, 45), [0, 1, 2]), ((12, 66, 10), [2, 0]), ((3, 5, 4, 6), [1, 3, 2])]
    whole = check_transforms(slabflow, cases, "float32")
    for name, array in check_transforms(slabflow, cases, "float32", "--memory=1M", ranks=3).items():
        assert_same_bits(array, whole[name], name)


@pytest.mark.parametrize("shape", [(160, 128, 128), (2048, 1536), (2_621_440,)])
def test_an_array_ten_times_the_memory(slabflow, shape):
    x = noise(shape, "float32")
    steps = {"there": {"op": "rfft", "input": "x"}, "back": {"op": "irfft", "input": "there"}}
    got = slabflow.compute({"x": x}, steps, f"--memory={x.nbytes // 10}")
    assert_near(got["there"], np.fft.rfftn(x.astype(float)), 8, shape)
    assert_near(got["back"], x, 8, shape)
    assert_same_bits(got["back"], slabflow.compute({"x": x}, steps)["back"])


def test_types_and_lengths(slabflow):
    counts = np.array([1, 2, 6], "uint16")
    steps = {
        "half": {"op": "rfft", "input": "counts"},
        "odd": {"op": "irfft", "input": "half", "length": 3},
        "even": {"op": "irfft", "input": "half"},
        "longer": {"op": "irfft", "input": "half", "length": 8},
        "whole": {"op": "fft", "input": "counts", "dtype": "complex128"},
        "from_real": {"op": "ifft", "input": "counts"},
    }
    got = slabflow.compute({"counts": counts}, steps, ranks=2)
    half = np.array([9, -3 + 12**0.5 * 1j])
    answers = [half, counts, [3, 6], np.fft.irfft(half, 8), np.fft.fft(counts), np.fft.ifft(counts)]
    for name, expected, dtype in zip(steps, answers, ["c8", "f4", "f4", "f4", "c16", "c8"], strict=True):
        assert got[name].dtype == dtype
        assert_near(got[name], np.asarray(expected), 2, name)


def by_fft(op="correlate", **options):
    return {"op": op, "input": "a", "weights": "w", "method": "fft", **options}


@pytest.mark.parametrize(
    ("shape", "taps"),
    [((300, 411), (9, 14)), ((30, 41, 50), (4, 7, 5)), ((5, 700), (33,)), ((90, 6, 3), (8, 1, 1)), ((4, 5), (11, 12))],
)
def test_correlation_in_each_mode(slabflow, shape, taps):
    a, w = noise(shape, "float32"), noise(taps, "float32", 1)
    modes = [("reflect", 0), ("mirror", 0), ("nearest", 0), ("wrap", 0), ("constant", 0), ("constant", 2.5)]
    steps = {
        f"{op}{i}": by_fft(op, mode=mode, cval=cval)
        for op in ("convolve", "correlate")
        for i, (mode, cval) in enumerate(modes)
    }
    got = slabflow.compute({"a": a, "w": w}, steps)
    weights = w.astype(float).reshape((1,) * (a.ndim - w.ndim) + taps)
    # SciPy reflects only so far, so the array is extended for it.
    wide = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge"}
    inside = tuple(slice(n, -n) for n in weights.shape)
    for name, step in steps.items():
        fill = {"constant_values": step["cval"]} if step["mode"] == "constant" else {}
        padded = np.pad(a.astype(float), [(n, n) for n in weights.shape], wide.get(step["mode"], step["mode"]), **fill)
        assert_near(got[name], getattr(ndimage, step["op"])(padded, weights)[inside], 8, step)
    for name, array in slabflow.compute({"a": a, "w": w}, steps, "--memory=24M", ranks=3).items():
        assert_same_bits(array, got[name], name)


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_both_methods_take_the_same_options(slabflow, dtype):
    a, w = (abs(noise((60, 70), float)) * 50).astype(dtype), noise((5, 6), "float32")
    choices = [
        {"mode": "keep"},
        {"mode": ["keep", "wrap"]},
        {"mode": [["constant", "mirror"], "constant"], "cval": [[0.5, 0], [7, "mean(a)"]]},
        {"weights": [[1, "mean(a)"], [0, 2]]},
        {"weights": 3},
    ]
    steps = {f"{way}{i}": by_fft(method=way, **more) for way in ("fft", "direct") for i, more in enumerate(choices)}
    got = slabflow.compute({"a": a, "w": w}, steps, ranks=2)
    for i, more in enumerate(choices):
        assert got[f"fft{i}"].dtype == got[f"direct{i}"].dtype
        assert_near(got[f"fft{i}"], got[f"direct{i}"], 16, more)


def test_a_nan_reaches_as_far_as_the_weights_that_are_not_zero(slabflow):
    a, w = noise((400, 500), "float32"), noise((9, 8), "float32", 1)
    w[2:5, 1:] = 0
    a[0, 0], a[200, 255], a[399, 100] = np.nan, np.inf, np.nan
    got = slabflow.compute({"a": a, "w": w}, {"s": by_fft()}, ranks=2)["s"]
    expected = ndimage.correlate(np.where(np.isfinite(a), a, np.nan).astype(float), w)
    assert 100 < np.isnan(expected).sum() < 200
    assert_near(got, expected, 8, "gaps")


def test_weights_longer_than_a_tile(slabflow):
    a, w = noise((50_000,), "float64"), noise((15_001,), "float64", 1)
    got = slabflow.compute({"a": a, "w": w}, {"s": by_fft(mode="constant")}, ranks=2)["s"]
    assert_near(got, signal.fftconvolve(a, w[::-1], "same"), 16, "long")


def test_check_suggests_the_fft_where_it_is_much_faster(on_cpu):
    def said(edge, **options):
        inputs = {"a": {"formula": "random(1)", "shape": [8192, 8192]}, "w": {"formula": 1, "shape": [edge, edge]}}
        steps = {"s": {"op": "convolve", "input": "a", "weights": "w", **options}}
        result = on_cpu.command("check", on_cpu.job_file({"inputs": inputs, "steps": steps, "outputs": {"s.h5": "s"}}))
        return result.stdout + result.stderr

    assert "'method: fft' is much faster" in said(63)
    assert "method" not in said(5) + said(63, method="direct") + said(63, method="fft")


@pytest.mark.parametrize("taps", [(3, 4), (15, 12)])
def test_richardson_lucy(slabflow, taps):
    psf = abs(noise(taps, "float32", 1))
    psf /= psf.sum()
    image = abs(noise((90, 120), "float32")) + 1
    steps = {
        mode: {"op": "richardson_lucy", "input": "image", "psf": "psf", "iterations": 6, "mode": mode}
        for mode in ("constant", "wrap")
    }
    got = slabflow.compute({"image": image, "psf": psf}, steps, ranks=2)
    for mode, boundary in [("constant", "fill"), ("wrap", "wrap")]:
        estimate = np.full(image.shape, 0.5)
        for _ in range(6):
            ratio = image / (signal.convolve2d(estimate, psf, "same", boundary) + 1e-12)
            estimate *= signal.convolve2d(ratio, np.flip(psf), "same", boundary)
        assert_allclose(got[mode], estimate, rtol=3e-5)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"op": "fft", "input": "sum(a)"}, "at least one axis"),
        ({"op": "irfft", "input": "a", "axes": [1]}, "give the result's 'length'"),
        ({"op": "fft", "input": "some"}, "axis 0 depends on the data"),
        ({"op": "richardson_lucy", "input": "a", "psf": [[[1]]], "iterations": 1}, "has 3 axes, but the array has 2"),
    ],
)
def test_mistakes(on_cpu, step, words):
    steps = {"mask": "sum(a, axis=1) > 0", "some": {"op": "take", "input": "a", "where": "mask"}, "s": step}
    job = on_cpu.job_file(on_cpu.job_of({"a": np.ones((4, 1))}, steps))
    assert words in on_cpu.command("check", job, status=2).stderr
