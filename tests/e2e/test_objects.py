"""Finding, separating and measuring objects. SLABFLOW_CASES asks for more random cases."""

import os

import numpy as np
import object_references as reference
import pytest
from cases import Case, assert_same_bits, check_cases, choose, random_array, random_shape
from numpy.testing import assert_allclose
from PIL import Image
from program import SANITIZED
from scipy import ndimage

SEEDS = range(int(os.environ.get("SLABFLOW_CASES", 3)))


def random_mask(random, elements=60000):
    noise = ndimage.gaussian_filter(random.random(random_shape(random, elements)), choose(random, [0, 0, 1, 3]))
    return noise <= np.quantile(noise, choose(random, [0.1, 0.3, 0.6, 0.95]))


def random_neighbours(random, mask):
    axes = [axis for axis in range(mask.ndim) if random.random() < 0.8] or [0]
    connectivity = int(random.integers(1, min(len(axes), 3) + 1))
    return {"axes": axes, "connectivity": connectivity}, reference.structure(mask.ndim, connectivity, axes)


def label_case(random):
    mask = random_mask(random)
    options, neighbours = random_neighbours(random, mask)
    labels = ndimage.label(mask, neighbours)[0]
    if random.random() < 0.4:
        options["wrap"] = [bool(random.integers(2)) for _ in mask.shape]
        labels = reference.label(mask, neighbours, options["wrap"])
    array = mask.astype(choose(random, ["bool", "uint8", "int32", "float32"]))
    return Case(array, {"op": "label", **options}, {"labels": labels, "count": np.int64(labels.max())})


def cleaning_case(random):
    mask = random_mask(random)
    step, neighbours = random_neighbours(random, mask)
    step["op"] = choose(random, ["fill_holes", "clear_border", "remove_small_objects"])
    if step["op"] == "fill_holes":
        return Case(mask, step, ndimage.binary_fill_holes(mask, neighbours))
    labels = ndimage.label(mask, neighbours)[0]
    if step["op"] == "clear_border":
        border = np.concatenate([labels.take([0, -1], axis).ravel() for axis in step["axes"]])
        return Case(mask, step, mask & ~np.isin(labels, border))
    step["min_size"] = choose(random, [2, 5, 100])
    return Case(mask, step, mask & (np.bincount(labels.ravel()) >= step["min_size"])[labels])


def random_spacing(random, mask):
    return [choose(random, [1, 0.5, 3]) for _ in mask.shape] if random.random() < 0.4 else [1] * mask.ndim


def distance_case(random):
    mask = random_mask(random, 20000) | (random.random() < 0.1)
    spacing = random_spacing(random, mask)
    step = {"op": "distance_transform", "spacing": spacing}
    expected = reference.distances(mask, spacing)
    if mask.ndim > 1 and random.random() < 0.3:
        step["axes"] = list(range(1, mask.ndim))
        expected = np.array([reference.distances(frame, spacing[1:]) for frame in mask])
    return Case(mask, step, expected.astype("float32"))


def thickness_case(random):
    mask = random_mask(random, 5000)
    mask.flat[0] = False
    spacing = random_spacing(random, mask)
    return Case(mask, {"op": "local_thickness", "spacing": spacing}, reference.local_thickness(mask, spacing))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("make", [label_case, cleaning_case, distance_case, thickness_case])
def test_random_masks(slabflow, make, seed):
    random = np.random.default_rng(seed)
    check_cases(slabflow, [make(random) for _ in range(10)], seed)


def on_any_split(slabflow, inputs, steps, seed=0):
    whole = slabflow.compute(inputs, steps)
    split = slabflow.compute(inputs, steps, "--memory", "4M", "--threads", 2, ranks=[3, 2, 5][seed % 3])
    for name, array in whole.items():
        assert_same_bits(split[name], array, name)
    return whole


@pytest.mark.parametrize("seed", SEEDS)
def test_random_watersheds(slabflow, seed):
    random = np.random.default_rng(seed)
    inputs, steps, expected = {}, {}, {}
    for i in range(6):
        mask = ~random_mask(random, 8000) | (i % 2 == 0)
        options, neighbours = random_neighbours(random, mask)
        heights = random_array(random, mask.shape, bits=choose(random, [0, 2, 30]))
        markers = (random.random(mask.shape) < 0.02) * random.integers(1, 100, mask.shape)
        markers = markers.astype(choose(random, ["uint8", "int32", "int64"]))
        inputs |= {f"h{i}": heights, f"m{i}": markers, f"k{i}": mask}
        steps[f"w{i}"] = {"op": "watershed", "input": f"h{i}", "markers": f"m{i}", **options}
        steps[f"w{i}"] |= {"mask": f"k{i}"} if i % 2 else {}
        expected[f"w{i}"] = reference.flood(heights, markers, mask, neighbours)
    for name, labels in on_any_split(slabflow, inputs, steps, seed).items():
        assert_same_bits(labels, expected[name], f"{steps[name]} on {labels.shape}")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_regions(slabflow, seed):
    random = np.random.default_rng(seed)
    inputs, steps = {}, {}
    for i in range(6):
        mask = random_mask(random, 8000)
        labels = 3 * ndimage.label(mask)[0] if i % 2 else random.integers(-1, 40, mask.shape).astype("int8")
        labels.flat[0] = 1
        inputs |= {f"l{i}": labels, f"v{i}": np.maximum(random_array(random, mask.shape, bits=20), True)}
        steps[f"t{i}"] = {"op": "regionprops", "input": f"l{i}", "intensity": f"v{i}"}
        steps[f"t{i}"] |= {"spacing": random_spacing(random, mask)} if i % 3 else {}
    got = on_any_split(slabflow, inputs, steps, seed)
    for name, step in steps.items():
        labels = inputs[step["input"]]
        columns = reference.regions(labels, inputs[step["intensity"]], step.get("spacing", [1] * labels.ndim))
        assert got[f"{name}.count"] == len(columns["label"])
        for column, expected in columns.items():
            tolerance = 1e-5 if column == "axis_lengths" else 1e-9
            assert_allclose(
                got[f"{name}.{column}"], expected, rtol=1e-11, atol=tolerance, err_msg=f"{column} of {step}"
            )


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_small_hard_cases(slabflow, ranks):
    inputs = {
        "comb": np.array([[1, 0, 1, 0, 1], [1, 0, 1, 0, 0], [1, 1, 1, 0, 1]], "uint8"),
        "eye": np.eye(4),
        "gaps": np.array([1, 1, 0, 3, 3, 3]),
        "bytes": np.array([200, 100, 9, 250, 250, 100], "uint8"),
        "corner": np.array([[0, 1], [1, 1]]),
        "plateau": np.array([0, 1, 1, 1, 1, 1, 0]),
        "ends": np.array([2, 0, 0, 0, 0, 0, 1], "int16"),
        "nothing": np.zeros((0, 5), "uint8"),
    }
    steps = {
        "apart": {"op": "label", "input": "comb"},
        "ring": {"op": "label", "input": "comb", "wrap": [False, True]},
        "diagonal": {"op": "label", "input": "eye", "connectivity": 2},
        "rows": {"op": "regionprops", "input": "gaps", "intensity": "bytes"},
        "far": {"op": "distance_transform", "input": "corner >= 0"},
        "near": {"op": "distance_transform", "input": "corner", "spacing": [4, 3]},
        "shared": {"op": "watershed", "input": "plateau", "markers": "ends"},
        "none": {"op": "label", "input": "nothing"},
        "no_rows": {"op": "regionprops", "input": "none.labels"},
        "blank": {"op": "regionprops", "input": "0 * gaps"},
        "no_distance": {"op": "distance_transform", "input": "nothing"},
        "no_thickness": {"op": "local_thickness", "input": "nothing"},
        "no_basins": {"op": "watershed", "input": "nothing", "markers": "nothing"},
    }
    got = slabflow.compute(inputs, steps, ranks=ranks)
    assert got["apart.labels"].tolist() == [[1, 0, 1, 0, 2], [1, 0, 1, 0, 0], [1, 1, 1, 0, 3]]
    assert [got[f"{name}.count"] for name in ("ring", "diagonal", "none", "no_rows", "blank")] == [1, 1, 0, 0, 0]
    assert [got[f"rows.{name}"].ravel().tolist() for name in ("label", "sum", "centroid")] == [
        [1, 3],
        [300, 600],
        [0.5, 4],
    ]
    assert np.isposinf(got["far"]).all() and got["near"].tolist() == [[0, 3], [4, 5]]
    assert_same_bits(got["shared"], np.array([2, 2, 2, 2, 1, 1, 1], "int16"))
    assert got["blank.bbox"].shape == (0, 2)
    assert {got[name].shape for name in ("none.labels", "no_distance", "no_thickness", "no_basins")} == {(0, 5)}


def test_an_object_that_winds_through_every_rank_and_a_zero_in_the_far_corner(slabflow):
    snake = np.zeros((601, 700), bool)
    snake[:, ::2] = snake[-1, 1::4] = snake[0, 3::4] = True
    steps = {
        "whole": {"op": "label", "input": "snake"},
        "far": {"op": "distance_transform", "input": "index() > 0 or isnan(snake)"},
    }
    got = slabflow.compute({"snake": snake}, steps, "--memory=1M", ranks=5)
    assert_same_bits(got["whole.labels"], snake.astype("int32"))
    assert_same_bits(got["far"], np.hypot(*np.indices(snake.shape)).astype("float32"))


@pytest.mark.skipif(SANITIZED, reason="sanitizers have memory of their own")
@pytest.mark.parametrize(
    "shape, mebibytes",
    [
        ([100, 200, 200], 8),
        pytest.param(
            [400, 500, 500],
            64,
            marks=pytest.mark.skipif("SLABFLOW_LARGE" not in os.environ, reason="SLABFLOW_LARGE is not set"),
        ),
    ],
)
def test_the_objects_need_not_fit_in_memory(on_cpu, shape, mebibytes):
    job = {
        "inputs": {"board": {"formula": "(index(0) + index(1) + index(2)) % 2 == 0", "shape": shape}},
        "steps": {
            "cells": {"op": "label", "input": "board"},
            "table": {"op": "regionprops", "input": "cells.labels"},
            "labels": "sum(table.label)",
            "places": "sum(table.centroid)",
            "boxes": "sum(table.bbox)",
        },
    }
    report = on_cpu.report(job, f"--memory={mebibytes}M", ranks=2)
    count = int(np.prod(shape)) // 2
    places = count * (sum(shape) - 3) / 2
    assert list(report["results"].values()) == [count, count, count * (count + 1) // 2, places, 2 * places + 3 * count]
    job["inputs"]["board"]["shape"] = [2, 2, 2]
    least = on_cpu.report(job, ranks=2)["peak_bytes"]["resident"]
    assert report["peak_bytes"]["resident"] - least < 3 * mebibytes << 20


def test_objects_inside_a_loop(slabflow):
    mask = ndimage.gaussian_filter(np.random.default_rng(1).random((150, 140)), 2) < 0.51
    loop = {
        "op": "iterate",
        "state": {"now": "mask"},
        "steps": {
            "thin": {"op": "minimum_filter", "input": "now", "size": 2},
            "parts": {"op": "label", "input": "thin"},
            "areas": {"op": "sum", "input": "thin", "by": "parts.labels", "groups": 500},
            "depth": {"op": "distance_transform", "input": "thin"},
            "basins": {"op": "watershed", "input": "-depth", "markers": "parts.labels", "mask": "now"},
            "large": {"op": "remove_small_objects", "input": "thin", "min_size": 10},
        },
        "next": {"now": "large"},
        "times": 3,
        "record": {"count": "parts.count", "greatest": "max(areas)", "flooded": "sum(basins > 0)"},
    }
    got = on_any_split(slabflow, {"mask": mask}, {"loop": loop})
    for turn in range(3):
        thin = ndimage.minimum_filter(mask, 2)
        labels, count = ndimage.label(thin)
        areas = np.bincount(labels[thin])
        flooded = ndimage.binary_propagation(thin, mask=mask).sum()
        assert [got[f"loop.{name}"][turn] for name in loop["record"]] == [count, areas.max(), flooded]
        mask = thin & (areas >= 10)[labels]
    assert_same_bits(got["loop.now"], mask)


def test_a_picture_gives_each_label_its_own_colour(on_cpu):
    labels = np.arange(64 * 64, dtype="int32").reshape(64, 64) // 2
    job = on_cpu.job_of({"labels": labels, "image": np.indices(labels.shape)[1] % 2 * 1.0}, {})
    job["outputs"] = {"alone.png": {"save": "labels", "labels": True}}
    job["outputs"]["over.png"] = {"save": ["image", "labels"], "labels": True}
    on_cpu.run(job, ranks=2)
    alone, over = (np.array(Image.open(on_cpu.folder / name))[::16, ::16].astype(int) for name in job["outputs"])
    assert len(np.unique(alone.reshape(-1, 3), axis=0)) == 2048 and not alone[0, 0].any()
    assert np.array_equal(alone[:, ::2], alone[:, 1::2])
    assert over[0, :2].tolist() == [[0] * 3, [255] * 3]
    assert_allclose(over[1:], (alone[1:] + 255 * (np.arange(64) % 2)[:, None]) / 2, atol=0.5)


@pytest.mark.parametrize(
    "step, cause",
    [
        ({"op": "label", "input": "a", "connectivity": 8}, "counts axes, not neighbours"),
        ({"op": "regionprops", "input": "a"}, "the image to measure as 'intensity'"),
        ({"op": "regionprops", "input": "a > 0", "intensity": [1, 2, 3]}, "does not broadcast"),
        ({"op": "watershed", "input": "a", "markers": "a"}, "'markers' must be integers"),
        ({"op": "watershed", "input": "a", "markers": [1, 2]}, "must have the shape of the input"),
        ({"op": "distance_transform", "input": "a", "spacing": 0}, "'spacing' must be at least"),
    ],
)
def test_mistakes(on_cpu, step, cause):
    job = on_cpu.job_of({"a": np.ones((4, 5))}, {"s": step})
    assert cause in on_cpu.command("check", on_cpu.job_file(job), status=2).stderr
