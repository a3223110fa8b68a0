"""take by indices, argmin and argmax along an axis, and lists of percentiles, against NumPy."""

import numpy as np
import pytest
from cases import Case, assert_same_bits, check_cases, choose, random_array, random_shape

RANDOM = np.random.default_rng(3)


@pytest.mark.parametrize("seed", range(3))
def test_random_tables_and_indices(slabflow, seed):
    random = np.random.default_rng(seed)
    inputs, steps, expected = {}, {}, {}
    for i in range(8):
        table = inputs[f"a{i}"] = random_array(random, random_shape(random, 20000)[:4])
        axis = int(random.integers(-table.ndim, table.ndim))
        dtype = np.dtype(choose(random, ["i1", "u1", "i2", "u2", "i4", "i8", "u8"]))
        end = min(table.shape[axis], np.iinfo(dtype).max)
        shape = choose(random, [(), (0,), (3,), (3,), (41,), (5, 7)])
        indices = inputs[f"i{i}"] = random.integers(-end if dtype.kind == "i" else 0, end, shape, dtype)
        steps[f"s{i}"] = {"op": "take", "input": f"a{i}", "indices": f"i{i}", "axis": axis}
        expected[f"s{i}"] = table.take(indices.astype(int), axis)
    for arguments, ranks in (((), 1), (("--memory=3M", "--threads=2"), 3)):
        got = slabflow.compute(inputs, steps, *arguments, ranks=ranks)
        for name, array in expected.items():
            assert_same_bits(got[name], array, str(steps[name]))


@pytest.mark.parametrize(("entries", "count"), [(40_000, 3_000_000), (3_000_000, 50), (1_500_000, 1_000_000)])
def test_the_table_or_the_indices_exceed_the_memory(slabflow, entries, count):
    table, indices = RANDOM.random(entries, "f4"), RANDOM.integers(-entries, entries, count, "i4")
    step = {"op": "take", "input": "table * 2", "indices": "indices"}
    steps = {"s": step, "t": "s + 1"}
    got = slabflow.compute({"table": table, "indices": indices}, steps, "--memory=4M", ranks=2)
    assert_same_bits(got["t"], (table * 2)[indices] + 1)


def test_a_table_that_fits_shared_memory(slabflow):
    job = {"inputs": {"table": {"formula": "index() * 3", "shape": [1000], "dtype": "int16"}}}
    job["inputs"]["indices"] = {"formula": "index() % 1000 - index() % 2 * 1000", "shape": [999, 1003]}
    job |= {"steps": {"s": {"op": "take", "input": "table", "indices": "indices"}}, "outputs": {"out.h5": "s"}}
    slabflow.run(job)
    assert_same_bits(slabflow.read("out.h5")["s"], (np.arange(999 * 1003) % 1000 * 3).astype("i2").reshape(999, 1003))


def test_a_short_list_reads_only_its_frames(on_cpu):
    frames = RANDOM.random((200, 100, 120), "f4")
    steps = {"some": {"op": "take", "input": "a", "indices": [150, 1, -5]}}
    report = on_cpu.report(on_cpu.job_of({"a": frames}, steps))
    assert report["bytes"]["read"] == frames[:3].nbytes
    assert_same_bits(on_cpu.read("out.h5")["some"], frames[[150, 1, -5]])


def test_indices_that_change_from_round_to_round(slabflow):
    successor = RANDOM.permutation(5000)
    step = {"op": "take", "input": "successor", "indices": "at"}
    loop = {"op": "iterate", "state": {"at": "successor"}, "steps": {"on": step}, "next": {"at": "on"}, "times": 3}
    got = slabflow.compute({"successor": successor}, {"walk": loop}, ranks=3)
    assert_same_bits(got["walk.at"], successor[successor[successor[successor]]])


@pytest.mark.parametrize(("shape", "index"), [((7,), 7), ((7,), -8), ((7, 9000), 70), ((0,), 0)])
def test_an_index_out_of_range_is_named(slabflow, shape, index):
    job = slabflow.job_of({"a": np.ones(shape)}, {"s": {"op": "take", "input": "a", "indices": [index]}})
    assert f"the index {index} is outside axis 0, whose length is {shape[0]}" in slabflow.run(job, status=1).stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "'indices' or 'where'"),
        ({"indices": [1], "where": "b > 0"}, "not both"),
        ({"indices": [0.5]}, "must be integers, not float64"),
        ({"indices": "b > 0"}, "to pick by a mask, give it as 'where'"),
    ],
)
def test_mistakes(on_cpu, options, cause):
    job = on_cpu.job_of({"a": np.ones((4, 6)), "b": np.ones(4)}, {"s": {"op": "take", "input": "a", **options}})
    assert cause in on_cpu.command("check", on_cpu.job_file(job), status=2).stderr


@pytest.mark.parametrize("seed", range(2))
def test_the_place_of_an_extreme_along_an_axis(slabflow, seed):
    random = np.random.default_rng(seed)
    cases = []
    for shape in [*(random_shape(random, 20000) for _ in range(7)), (70_000, 3), (2, 70_000)]:
        array = random_array(random, shape, bits=3)
        axis = int(np.argmax(shape) if max(shape) == 70_000 else random.integers(-len(shape), len(shape)))
        op, skips = choose(random, ["argmin", "argmax"]), array.dtype.kind == "f" and random.random() < 0.5
        if array.dtype.kind == "f":
            array = array.round()
            np.moveaxis(array, axis, 0)[1:][random.random(np.moveaxis(array, axis, 0)[1:].shape) < 0.02] = np.nan
        expected = getattr(np, "nan" * skips + op)(array, axis)
        cases.append(Case(array, {"op": op, "axis": axis, "skip_nan": bool(skips)}, {"index": expected}))
    check_cases(slabflow, cases, seed)


@pytest.mark.parametrize("length", [5, 70_000])
def test_a_line_of_nothing_but_nan_has_no_extreme(slabflow, length):
    array = np.ones((2, length))
    array[1] = np.nan
    job = slabflow.job_of({"a": array}, {"s": {"op": "argmax", "input": "a", "axis": 1, "skip_nan": True}})
    assert "every element of a line along the axis is NaN" in slabflow.run(job, status=1).stderr


def test_a_list_of_percentiles(slabflow):
    array = RANDOM.integers(0, 1000, (41, 30, 20)).astype("f8")
    steps = {
        "whole": {"op": "percentile", "input": "a", "q": [1, 50, 99]},
        "one": {"op": "percentile", "input": "a", "q": [25]},
        "along": {"op": "percentile", "input": "a", "q": [75, "min(a) * 0 + 25"], "axes": [0], "keepdims": True},
    }
    got = slabflow.compute({"a": array}, steps, ranks=2)
    assert got["whole"] == pytest.approx(np.percentile(array, [1, 50, 99]), rel=1e-15)
    assert_same_bits(got["one"], np.percentile(array, [25]))
    assert_same_bits(got["along"], np.percentile(array, [75, 25], axis=0, keepdims=True))


@pytest.mark.parametrize("text", ["-900:901", "-7:5", "4:-9:-1", "-3:", "-40:40:3"])
def test_a_slice_of_an_open_axis_that_is_empty_at_its_bound(slabflow, text):
    values = np.arange(2000.0)
    steps = {
        "few": {"op": "take", "input": "a", "where": "a < 6"},
        "part": {"op": "select", "input": "few", "select": text},
        "total": "sum(part)",
    }
    got = slabflow.compute({"a": values}, steps, ranks=2)
    expected = values[:6][slice(*(int(end) if end else None for end in text.split(":")))]
    assert got["part"].tolist() == expected.tolist() and got["total"] == expected.sum() > 0


def test_a_step_that_nothing_needs_cannot_fail_the_run(slabflow):
    steps = {
        "few": {"op": "take", "input": "a", "where": "a < 6"},
        "unused": "few + a",
    }
    assert slabflow.compute({"a": np.arange(20.0)}, steps, save=["few"])["few"].tolist() == list(range(6))
