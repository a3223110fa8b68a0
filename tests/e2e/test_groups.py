"""Reductions by groups, with weights, and histograms along axes. SLABFLOW_CASES asks for more random cases."""

import math
import os

import numpy as np
import pytest
from cases import assert_same_bits, choose, random_array, random_shape, real_type
from numpy.testing import assert_allclose

SEEDS = range(int(os.environ.get("SLABFLOW_CASES", 3)))
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def check(slabflow, cases, seed):
    """A case has its inputs, its step, which names them with a hole for its number, and its results."""
    inputs = {f"{name}{i}": array for i, (arrays, _, _) in enumerate(cases) for name, array in arrays.items()}

    def numbered(value, i):
        if isinstance(value, list):
            return [numbered(item, i) for item in value]
        return value.format(i) if isinstance(value, str) else value

    steps = {f"s{i}": {key: numbered(value, i) for key, value in case[1].items()} for i, case in enumerate(cases)}
    whole = slabflow.compute(inputs, steps)
    for i, (arrays, step, results) in enumerate(cases):
        for name, expected in results.items():
            got, context = whole[f"s{i}{name}"], f"{step} on {arrays['a'].dtype} {arrays['a'].shape}"
            if expected.dtype.kind != "f":
                assert_same_bits(got, expected, context)
                continue
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), context
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
            assert_allclose(got, expected, atol=scale * (1e-6 if got.dtype == "float32" else 1e-11), err_msg=context)
    split = slabflow.compute(inputs, steps, "--memory", "4M", "--threads", 2, ranks=[2, 3, 5][seed % 3])
    for name, array in whole.items():
        assert_same_bits(split[name], array, str(steps[name.split(".")[0]]))


def random_input(random):
    array = random_array(random, random_shape(random, 10000), bits=40)
    if array.dtype.kind == "f":
        array[random.random(array.shape) < choose(random, [0, 0.001, 0.3])] = np.nan
    return array, [axis for axis in range(array.ndim) if random.random() < 0.6] or [0]


def as_rows(array, axes):
    """The reduced axes become the last one."""
    moved = np.moveaxis(array, axes, range(-len(axes), 0))
    return moved.reshape(*moved.shape[: -len(axes)], -1)


def statistic(step, rows, weights):
    op = step["op"]
    if weights is not None:
        present = ~np.isnan(rows) | (not step["skip_nan"])

        def average(terms):
            return np.where(present, terms * weights, 0).sum(-1) / np.where(present, weights, 0).sum(-1)

        variance = average((rows - average(rows)[..., None]) ** 2)
        return {"mean": average(rows), "var": variance, "std": np.sqrt(variance)}[op]
    if rows.shape[-1] == 0 and op != "sum":
        return np.full(rows.shape[:-1], np.nan if rows.dtype.kind == "f" else 0, rows.dtype)
    more = {name: step[name] for name in ("q", "ddof") if name in step}
    return getattr(np, ("nan" if step["skip_nan"] else "") + op)(rows, axis=-1, **more)


def group_case(random):
    array, axes = random_input(random)
    op = choose(random, ["sum", "mean", "mean", "var", "std", "min", "max", "median", "percentile"])
    step = {"op": op, "input": "a{}", "axes": axes, "skip_nan": bool(random.integers(2))}
    inputs, weights = {"a": array}, None
    if op in ("mean", "var", "std") and random.random() < 0.6:
        inputs["w"] = 0.1 + random.random([choose(random, [1, length]) for length in array.shape[random.integers(2) :]])
        step["weights"], weights = "w{}", as_rows(np.broadcast_to(inputs["w"], array.shape), axes)
    elif op in ("var", "std", "percentile"):
        step |= {"q": choose(random, [0, 30.5, 100])} if op == "percentile" else {"ddof": int(random.integers(2))}
    dtype = array.dtype if op in ("min", "max") else real_type(array.dtype)
    dtype = np.dtype("int64") if op == "sum" and array.dtype.kind != "f" else dtype
    rows = as_rows(array, axes).astype(float if dtype.kind == "f" else dtype)
    if weights is not None and random.random() < 0.4:
        expected = statistic(step, rows, weights)
        return inputs, step, {"": expected.astype(dtype if expected.ndim else float)}

    keys = random.integers(-1, choose(random, [1, 12, 100]), [array.shape[axis] for axis in axes])
    keys.flat[0] = 2
    inputs["k"], step["by"] = keys.astype(choose(random, ["int8", "int32", "int64"])), "k{}"
    if random.random() < 0.4:
        step["groups"] = int(keys.max() + 3)
    members = [keys.ravel() == key for key in range(step.get("groups", keys.max() + 1))]
    groups = [statistic(step, rows[..., one], None if weights is None else weights[..., one]) for one in members]
    return inputs, step, {"": np.stack(groups, axes[0]).astype(dtype)}


def histogram_case(random):
    array, axes = random_input(random)
    array = np.round(array, 1) if array.dtype.kind == "f" else array
    inputs = {"a": array} | ({"b": random.normal(size=array.shape)} if array.ndim < 5 and random.random() < 0.4 else {})
    bins = [choose(random, [1, 7, 32]) for _ in inputs]
    step = {"op": "histogram", "input": [name + "{}" for name in inputs], "axes": axes, "bins": bins}
    ranges = [choose(random, [[0, 255], [-3.2, 6.4]]) for _ in inputs] if random.random() < 0.5 else None
    step |= {"range": ranges if len(inputs) == 2 else ranges[0]} if ranges else {}
    edges = [
        np.histogram_bin_edges(values[np.isfinite(values)].astype(float), bins[i], ranges and ranges[i])
        for i, values in enumerate(inputs.values())
    ]
    samples = np.stack([as_rows(values.astype(float), axes) for values in inputs.values()], -1)
    weights = np.ones(array.shape)
    if random.random() < 0.5:
        inputs["w"], step["weights"] = random.random(array.shape[-1]).astype("float32"), "w{}"
        weights *= inputs["w"]
    counts = np.zeros((*samples.shape[:-2], *bins))
    for at in np.ndindex(samples.shape[:-2]):
        counts[at] = np.histogramdd(samples[at], edges, weights=as_rows(weights, axes)[at])[0]
    names = [".edges"] if len(bins) == 1 else [".xedges", ".yedges"]
    return (
        inputs,
        step,
        {".counts": counts.astype(float if "w" in inputs else int), **dict(zip(names, edges, strict=True))},
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("make, count", [(group_case, 30), (histogram_case, 8)])
def test_random_cases(slabflow, make, count, seed):
    random = np.random.default_rng(seed)
    check(slabflow, [make(random) for _ in range(count)], seed)


@pytest.mark.parametrize("ranks", [1, 3])
def test_empty_groups_and_exact_sums(slabflow, ranks):
    random = np.random.default_rng(0)
    inputs = {
        "a": np.array([1, 2, np.nan, 4]),
        "k": np.array([0, 0, 1, 3]),
        "wild": random.normal(size=9000) * 10.0 ** random.integers(-300, 300, 9000),
        "many": random.integers(0, 3000, 9000),
        "odd": np.array([np.inf, -np.inf, -np.inf, 5e-324]),
        "nothing": np.zeros((3, 0)),
    }
    steps = {
        "sums": {"op": "sum", "input": "a", "by": "k"},
        "means": {"op": "mean", "input": "a", "by": "k"},
        "exact": {"op": "sum", "input": "wild", "by": "many"},
        "special": {"op": "sum", "input": "odd", "by": "k"},
        "left_out": {"op": "max", "input": "a", "by": "k - 9"},
        "quartiles": {"op": "percentile", "input": "a", "by": "k", "q": [0, 25], "skip_nan": True},
        "keys": {"op": "max", "input": "index() > 0 or isnan(nothing)", "axes": [0], "by": [0, 0, 1]},
    }
    got = slabflow.compute(inputs, steps, ranks=ranks)
    assert_same_bits(got["sums"], [3, np.nan, 0, 4])
    assert_same_bits(got["means"], [1.5, np.nan, np.nan, 4])
    assert_same_bits(
        got["exact"], [math.fsum(inputs["wild"][inputs["many"] == k]) for k in range(inputs["many"].max() + 1)]
    )
    assert_same_bits(got["special"], [np.nan, -np.inf, 0, 5e-324])
    assert_same_bits(got["quartiles"], [[1, np.nan, np.nan, 4], [1.25, np.nan, np.nan, 4]])
    assert (got["left_out"].shape, got["keys"].shape) == ((0,), (2, 0))


def test_anomalies_from_the_monthly_means_and_labels_of_each_frame(slabflow):
    random = np.random.default_rng(1)
    tas, month = random.normal(280, 5, (48, 30, 40)).astype("float32"), np.arange(48) % 12 + 1
    labels = random.integers(0, 5, tas.shape)
    steps = {
        "climate": {"op": "mean", "input": "tas", "axes": [0], "by": "month - 1"},
        "usual": {"op": "take", "input": "climate", "indices": "month - 1"},
        "anomaly": "tas - usual",
        "warmest": {"op": "max", "input": "tas", "axes": [1, 2], "by": "labels"},
    }
    got = slabflow.compute({"tas": tas, "month": month, "labels": labels}, steps, "--memory=1M", ranks=3)
    climate = tas.reshape(4, 12, 30, 40).mean(0, dtype=float).astype("float32")
    assert_same_bits(got["anomaly"], tas - climate[month - 1])
    assert_same_bits(got["warmest"], np.stack([np.where(labels == k, tas, 0).max((1, 2)) for k in range(5)], 1))


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_each_slice_has_the_threshold_that_it_has_alone(slabflow, dtype):
    random = np.random.default_rng(2)
    stack = (random.gamma(2, 50, (40, 4, 50)) * np.arange(1, 5)[:, None]).astype(dtype)
    stack[:, 2] = 7
    steps = {f"alone{i}": {"op": "otsu", "input": f"slice{i}"} for i in range(4)}
    steps["each"] = {"op": "otsu", "input": "stack", "axes": [0, 2]}
    got = slabflow.compute({"stack": stack} | {f"slice{i}": stack[:, i] for i in range(4)}, steps, ranks=3)
    assert_same_bits(got["each"], [got[f"alone{i}"] for i in range(4)])


@pytest.mark.parametrize(
    "options, status, cause",
    [
        ({"by": "a"}, 2, "'by' must be integers"),
        ({"by": [0, 1], "axes": [1]}, 2, "the shape of the reduced axes, 3, but is 2"),
        ({"groups": 3}, 2, "'groups' needs 'by'"),
        ({"weights": [1, 2]}, 2, "does not broadcast"),
        ({"by": [0, 7, 1], "axes": [1], "groups": 7}, 1, "holds the group number 7, but 'groups' is 7"),
        ({"by": [[0, 9, 1]] * 2, "groups": 7}, 1, "holds the group number 9, but 'groups' is 7"),
        ({"by": [0, 2**40, 1], "axes": [1]}, 1, "needs the option 'groups'"),
    ],
)
def test_mistakes(on_cpu, options, status, cause):
    job = on_cpu.job_of({"a": np.ones((2, 3))}, {"s": {"op": "mean", "input": "a", **options}})
    assert cause in on_cpu.run(job, status=status, ranks=2).stderr
