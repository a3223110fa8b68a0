"""Seeded random steps, each with the answer that NumPy or SciPy gives."""

from dataclasses import dataclass

import numpy as np

DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64"]


@dataclass
class Case:
    array: np.ndarray
    step: dict
    expected: object  # an array, or a dictionary of them for a step with several results
    tolerance: float = 0  # absolute; with none, the bits must be equal


def real_type(dtype):
    return np.dtype("float64" if dtype.itemsize >= 4 and dtype != "float32" else "float32")


def choose(random, choices):
    return choices[random.integers(len(choices))]


def random_shape(random, elements):
    """Mostly 1 to 3 axes, some very short."""
    axes = choose(random, [1, 1, 2, 2, 2, 3, 3, 3, 4, 6])
    longest = max(2, round(2 * elements ** (1 / axes)))
    return tuple(int(random.integers(1, choose(random, [4, longest, longest, longest]) + 1)) for _ in range(axes))


def random_array(random, shape, dtype=None, bits=64):
    dtype = np.dtype(dtype or choose(random, [*DTYPES, "float32", "float32", "uint16"]))
    if dtype.kind == "f":
        return random.normal(choose(random, [0, 0, 50]), 3, shape).astype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    limits = np.iinfo(dtype)
    return random.integers(max(limits.min, -(2**bits)), min(limits.max, 2**bits), shape, dtype, endpoint=True)


def assert_same_bits(got, expected, context=""):
    """Any NaN stands for any other, but zeros must have the same sign."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), context
    np.testing.assert_array_equal(got, expected, err_msg=context)
    if got.dtype.kind == "f":
        np.testing.assert_array_equal(
            np.signbit(got[got == 0]), np.signbit(expected[got == 0]), f"signs of 0: {context}"
        )


def job_parts(cases):
    inputs = {f"a{i}": case.array for i, case in enumerate(cases)}
    return inputs, {f"s{i}": {"input": f"a{i}", **case.step} for i, case in enumerate(cases)}


def check_cases(slabflow, cases, seed):
    """Checks a plain run against the answers, and a split and streamed one against the bits of that."""
    inputs, steps = job_parts(cases)
    whole = slabflow.compute(inputs, steps)
    for name, case in zip(steps, cases, strict=True):
        context = f"{case.step} on {case.array.dtype} {case.array.shape}"
        answers = case.expected if isinstance(case.expected, dict) else {"": case.expected}
        for result, expected in answers.items():
            got = whole[f"{name}.{result}" if result else name]
            if case.tolerance == 0:
                assert_same_bits(got, expected, context)
            else:
                assert (got.dtype, got.shape) == (expected.dtype, expected.shape), context
                np.testing.assert_allclose(got, expected, rtol=0, atol=case.tolerance, err_msg=context)
    split = slabflow.compute(inputs, steps, "--memory", "4M", "--threads", 2, ranks=[2, 3, 5][seed % 3])
    for name, array in whole.items():
        assert split[name].tobytes() == array.tobytes(), steps[name.split(".")[0]]
