"""Operations that must not treat integers as reals."""

from fractions import Fraction

import numpy as np
import pytest


def otsu_by_definition(values):
    """The least of the values that, as the top of the lower class, gives the greatest variance between the classes."""
    levels, counts = (array.tolist() for array in np.unique(values, return_counts=True))
    total, moment = sum(counts), sum(level * count for level, count in zip(levels, counts, strict=True))
    lower = lower_moment = 0
    between = {}
    for level, count in zip(levels[:-1], counts, strict=False):
        lower, lower_moment = lower + count, lower_moment + level * count
        between[level] = Fraction((moment * lower - lower_moment * total) ** 2, lower * (total - lower))
    return max(between, key=between.get)


def test_otsu_cuts_between_integers(slabflow):
    random = np.random.default_rng(3)
    arrays = {"few": np.array([10, 10, 11, 12, 12, 20, 21, 21])}
    for dtype, low, high in [
        ("i1", -128, 127),
        ("u1", 3, 90),
        ("u2", 0, 65535),
        ("i2", -900, 4000),
        ("i8", 10**12, 10**12 + 30000),
    ]:
        arrays[dtype] = (low + np.rint(random.beta(0.6, 0.9, 5000) * (high - low))).astype(dtype)
    arrays["wide"] = np.concatenate([random.integers(0, 10**6, 300), random.integers(10**9, 2 * 10**9, 500)])
    steps = {f"t_{name}": {"op": "otsu", "input": name} for name in arrays}
    got = slabflow.compute(arrays, steps | {"binned": {"op": "otsu", "input": "few", "bins": 256}}, ranks=2)
    assert got["t_few"] == 12 and got["binned"] == 10 + 46.5 * 11 / 256
    for name, array in arrays.items():
        threshold, expected = got[f"t_{name}"], otsu_by_definition(array)
        assert threshold == expected or name == "wide"
        assert threshold == int(threshold) and np.array_equal(array > threshold, array > expected)


@pytest.mark.parametrize("start", [1_700_000_000_000_000_000, -(2**63), 2**64 - 5000])
def test_a_gradient_over_large_integer_coordinates(slabflow, start):
    offsets, values = [0, 1000, 2000, 2001, 2004], np.array([0.0, 1, 2, 5, 6])
    times = [start + offset for offset in offsets]
    steps = {
        "named": {"op": "gradient", "input": "a", "spacing": ["t"]},
        "listed": {"op": "gradient", "input": "a", "spacing": [times]},
    }
    got = slabflow.compute({"a": values, "t": np.array(times, "u8" if start > 2**63 else "i8")}, steps, ranks=2)
    for name in steps:
        np.testing.assert_allclose(got[name], np.gradient(values, offsets), rtol=1e-13)


def test_abs_keeps_the_greatest_unsigned_numbers(slabflow):
    values = np.array([0, 5, 2**63, 2**64 - 1], "uint64")
    assert slabflow.compute({"a": values}, {"b": "abs(a)"})["b"].tolist() == values.tolist()
