"""Shapes and order, negative steps, and reductions along axes in formulas, against NumPy."""

import os

import numpy as np
import pytest
import scipy.ndimage
from cases import Case, assert_same_bits, check_cases, choose, random_array, random_shape
from program import text_of_index

SEEDS = range(int(os.environ.get("SLABFLOW_SEEDS", 2)))
NUMPY_MODES = {"constant": "constant", "reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}


def transposed(random, array):
    if random.random() < 0.3:
        return {}, array.T
    axes = random.permutation(array.ndim).tolist()
    return {"axes": axes}, array.transpose(axes)


def flipped(random, array):
    axes = [axis - array.ndim for axis in range(array.ndim) if random.random() < 0.5]
    return ({"axes": axes}, np.flip(array, axes)) if axes else ({}, np.flip(array))


def rolled(random, array):
    shift = choose(random, [3, random.integers(-300, 300, array.ndim).tolist()])
    return {"shift": shift}, np.roll(array, shift, tuple(range(array.ndim)))


def reshaped(random, array):
    shape, rest = [], array.size
    for _ in range(random.integers(4)):
        shape.append(choose(random, [length for length in range(1, min(rest, 300) + 1) if rest % length == 0]))
        rest //= shape[-1]
    shape.insert(random.integers(len(shape) + 1), choose(random, [rest, -1]))
    return {"shape": shape}, array.reshape(shape)


def padded(random, array):
    widths = [random.integers(0, 9 if axis < 3 else 1, 2).tolist() for axis in range(array.ndim)]
    modes = [choose(random, list(NUMPY_MODES)) for _ in widths]
    constants = random.integers(0, 100, array.ndim).tolist()
    for axis, ((before, after), mode, constant) in enumerate(zip(widths, modes, constants, strict=True)):
        # With equal widths, NumPy keeps to the period of the array however wide they are.
        widest, length = max(before, after), array.shape[axis]
        along = [(widest, widest) if other == axis else (0, 0) for other in range(array.ndim)]
        more = {"constant_values": array.dtype.type(constant)} if mode == "constant" else {}
        array = np.pad(array, along, NUMPY_MODES[mode], **more).take(
            range(widest - before, widest + length + after), axis
        )
    return {"width": widths, "mode": modes, "cval": constants}, array


def random_slices(random, shape):
    def bound(length):
        return choose(random, [None, None, int(random.integers(-length - 2, length + 2))])

    return tuple(slice(bound(length), bound(length), choose(random, [1, -1, -1, 2, -3])) for length in shape)


def selected(random, array):
    slices = random_slices(random, array.shape)
    return {"select": ", ".join(map(text_of_index, slices))}, array[slices]


def summed(random, array):
    axis = int(random.integers(-array.ndim, array.ndim))
    is_real = array.dtype.kind == "f"
    return {"axis": axis}, array.cumsum(axis, "f8" if is_real else "i8").astype(array.dtype if is_real else "i8")


def in_order(random, array):
    axis = int(random.integers(array.ndim))
    return ({"axis": axis}, np.sort(array, axis)) if random.random() < 0.7 else ({}, np.sort(array))


MOVES = {
    "cumsum": summed,
    "sort": in_order,
    "transpose": transposed,
    "flip": flipped,
    "roll": rolled,
    "reshape": reshaped,
    "pad": padded,
    "select": selected,
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("op", MOVES)
def test_one_input(slabflow, op, seed):
    random = np.random.default_rng([seed, len(op)])
    cases = []
    for _ in range(25):
        array = random_array(random, random_shape(random, choose(random, [500, 40_000])))
        options, expected = MOVES[op](random, array)
        cases.append(Case(array, {"op": op, **options}, expected))
    check_cases(slabflow, cases, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_chains(slabflow, seed):
    random = np.random.default_rng(seed)
    inputs, steps, expected = {}, {}, {}
    for chain in range(12):
        name = f"a{chain}"
        array = inputs[name] = random_array(random, random_shape(random, 9000), "float32")
        for link in range(4):
            op = choose(random, list(MOVES)) if array.size else "flip"
            options, array = MOVES[op](random, array * 2)
            steps[f"s{chain}_{link}"] = {"op": op, "input": f"{name} * 2", **options}
            name = f"s{chain}_{link}"
        expected[name] = array
    got = slabflow.compute(inputs, steps, "--memory=2M", save=list(expected), ranks=3)
    for name, array in expected.items():
        assert_same_bits(got[name], array, name)


@pytest.mark.parametrize("ranks", [1, 3])
def test_joining(slabflow, ranks):
    random = np.random.default_rng(1)
    a, b = random_array(random, (70, 31, 40), "uint8"), random_array(random, (70, 31, 40), "int16")
    c, empty = random_array(random, (70, 5, 40), "float32"), np.zeros((0, 31, 40), "uint8")
    cases = {
        "rows": ({"op": "concatenate", "input": ["a", "empty", "b", "a"]}, np.concatenate([a, b, a])),
        "middle": ({"op": "concatenate", "input": ["c", "a", "c * 2"], "axis": 1}, np.concatenate([c, a, c * 2], 1)),
        "nothing": ({"op": "concatenate", "input": ["empty", "empty"], "axis": -1}, np.zeros((0, 31, 80), "uint8")),
        "planes": ({"op": "stack", "input": ["a", "b"]}, np.stack([a, b])),
        "colours": ({"op": "stack", "input": ["a", "a", "a > 9"], "axis": -1}, np.stack([a, a, a > 9], -1)),
        "scalars": ({"op": "stack", "input": ["sum(a)", "sum(b)", "7"]}, np.array([a.sum(), b.sum(), 7], "int64")),
        "border": (
            {"op": "pad", "input": "empty", "width": [2, 0, 0], "cval": "max(a)"},
            np.full((4, 31, 40), a.max()),
        ),
    }
    steps = {name: step for name, (step, _) in cases.items()}
    got = slabflow.compute({"a": a, "b": b, "c": c, "empty": empty}, steps, "--memory=1M", ranks=ranks)
    for name, (_, expected) in cases.items():
        assert_same_bits(got[name], expected, name)


def test_negative_steps_on_an_input(slabflow):
    array = np.arange(90 * 50 * 7, dtype="i4").reshape(90, 50, 7)
    slabflow.write("in.h5", {"a": array}, chunks=(8, 16, 7), compression="gzip")
    for select in [np.s_[::-1], np.s_[80:3:-7, 4, ::-2], np.s_[None, 2:5:-1], np.s_[..., -2::-1]]:
        slabflow.assert_reads({"in.h5": array}, "--memory=1M", select=select, ranks=2)


@pytest.mark.parametrize("count", [0, 1, 37])
def test_a_length_that_depends_on_data(slabflow, count):
    a = np.arange(40 * 6, dtype="f4").reshape(40, 6)
    steps = {
        "kept": {"op": "take", "input": "a", "where": f"key < {count}"},
        "turned": {"op": "transpose", "input": "kept"},
        "flipped": {"op": "flip", "input": "kept"},
        "backwards": {"op": "select", "input": "kept", "select": "::-2"},
        "running": {"op": "cumsum", "input": "kept", "axis": 0},
        "sorted": {"op": "sort", "input": "-kept", "axis": 0},
        "wider": {"op": "concatenate", "input": ["kept", "kept + 1"], "axis": 1},
        "framed": {"op": "pad", "input": "kept", "width": [0, 2], "mode": "nearest"},
    }
    got = slabflow.compute({"a": a, "key": np.arange(40)}, steps, ranks=3)
    kept = a[:count]
    assert_same_bits(got["turned"], kept.T)
    assert_same_bits(got["flipped"], np.flip(kept))
    assert_same_bits(got["backwards"], kept[::-2])
    assert_same_bits(got["running"], kept.cumsum(0))
    assert_same_bits(got["sorted"], np.sort(-kept, 0))
    assert_same_bits(got["wider"], np.concatenate([kept, kept + 1], 1))
    assert_same_bits(got["framed"], kept[:, [0, 0, *range(6), 5, 5]])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(1,), (33,), (100_003,), (20_000, 3), (3, 9000)])
def test_long_lines_with_nan_and_zeros(slabflow, dtype, shape):
    random = np.random.default_rng(2)
    # Lines of over 2^16 elements are added in another order than NumPy's, so their sums must be exact.
    a = ((random.normal(size=shape) * 2**30).round() / 2**30).astype(dtype)
    b = np.where(a > 1, random.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], shape), a).astype(dtype)
    axis = int(np.argmax(shape))
    steps = {
        "running": {"op": "cumsum", "input": "a", "axis": axis},
        "sorted": {"op": "sort", "input": "b", "axis": axis},
    }
    steps["middle"] = {"op": "select", "input": "sorted", "select": "::2"}
    steps["again"] = {"op": "maximum_filter", "input": "running", "size": 3}
    got = slabflow.compute({"a": a, "b": b}, steps, ranks=2)
    expected = np.take_along_axis(b, np.lexsort((~np.signbit(b), b), axis), axis)
    running = a.cumsum(axis, "f8").astype(dtype)
    assert_same_bits(got["sorted"], expected)
    assert_same_bits(got["middle"], expected[::2])
    assert_same_bits(got["running"], running)
    assert_same_bits(got["again"], scipy.ndimage.maximum_filter(running, 3))


def test_reductions_along_axes_in_a_formula(slabflow):
    a = np.random.default_rng(0).integers(0, 1000, (16, 8, 30)).astype("f8")
    steps = {
        "anomaly": "a - mean(a, axis=0, keepdims=true)",
        "profile": "max(a, axis=(0, -1)) - min(a, axis=[0, 2]) + max(a)",
        "valid": "sum(where(a > 500, nan, a), axis=-2, skip_nan=true)",
    }
    got = slabflow.compute({"a": a}, steps, ranks=2)
    assert_same_bits(got["anomaly"], a - a.mean(0, keepdims=True))
    assert_same_bits(got["profile"], a.max((0, 2)) - a.min((0, 2)) + a.max())
    assert_same_bits(got["valid"], np.where(a > 500, 0, a).sum(1))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"op": "transpose", "input": "a", "axes": [0]}, "must name each of the 2 axes once"),
        ({"op": "transpose", "input": "a", "axes": [0, -2]}, "twice"),
        ({"op": "reshape", "input": "a", "shape": [5, -1]}, "does not fit the input's 24 elements"),
        ({"op": "reshape", "input": "a", "shape": [-1, -1]}, "-1 only once"),
        ({"op": "concatenate", "input": ["a", "b"], "axis": 1}, "axis 0 of input 2 has the length 3"),
        ({"op": "stack", "input": ["a", "a"], "axis": 3}, "there is no axis 3"),
        ({"op": "pad", "input": "a", "width": -1}, "a whole number of at least 0"),
        ({"op": "pad", "input": "a", "width": 9000, "mode": "wrap"}, "over 4096 pieces"),
        ({"op": "select", "input": "a", "select": "::0"}, "must not be 0"),
        ({"op": "cumsum", "input": "a"}, "its input has 2 axes, so it needs 'axis'"),
        ({"op": "sort", "input": "sum(a)"}, "axis"),
        ("mean(a, axes=0)", "axis"),
        ("mean(a, axis=2)", "axis 2"),
        ("mean(a, axis=0, axis=1)", "'axis' twice"),
        ("sqrt(a, axis=0)", "sqrt() takes no keyword argument 'axis='"),
    ],
)
def test_mistakes(on_cpu, step, cause):
    job = on_cpu.job_file(on_cpu.job_of({"a": np.ones((4, 6)), "b": np.ones((3, 6))}, {"s": step}))
    said = on_cpu.command("check", job, status=2).stderr
    assert said.startswith("job.yaml:") and cause in said


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float32", "float64"])
@pytest.mark.parametrize(("shape", "axis"), [((20, 7), 0), ((3, 300, 37), 1), ((2, 9000), 1)])
def test_argsort_keeps_ties_in_order(slabflow, dtype, shape, axis):
    a = np.random.default_rng(0).integers(0 if dtype in ("bool", "uint32") else -40, 40, shape).astype(dtype)
    if a.dtype.kind == "f":
        a[a == 3] = np.nan
    got = slabflow.compute({"a": a}, {"order": {"op": "argsort", "input": "a", "axis": axis}}, ranks=2)
    assert_same_bits(got["order"], np.argsort(a, axis, "stable").astype("int32"))
