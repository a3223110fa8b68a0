"""A job that runs, but may not mean what its author meant, gets a warning. A hint is given only if it is likely."""

import numpy as np
import pytest
from scipy import ndimage

CUBE = {"formula": "index()", "shape": [10, 10, 10], "dtype": "int32"}


def warnings_of(program, job):
    warnings = [line for line in program.run(job).stderr.splitlines() if line.startswith("warning: ")]
    assert [f"warning: {warning}" for warning in program.plan(job, "--force")["warnings"]] == warnings
    return warnings


@pytest.mark.parametrize("select, warns", [("[1,5,9]", True), ("1,5,9", False), ("[1:2, 5, 9]", False)])
def test_a_selection_that_looks_like_a_list(on_cpu, select, warns):
    on_cpu.write("a.h5", {"a": np.arange(1000).reshape(10, 10, 10)})
    job = {"inputs": {"a": CUBE, "b": {"file": "a.h5", "select": select}}, "outputs": {"out.h5": ["b", "c"]}}
    warnings = warnings_of(on_cpu, job | {"steps": {"c": {"op": "select", "input": "a", "select": select}}})
    assert len(warnings) == 2 * warns and all("a[1,5,9], with one index for each axis" in one for one in warnings)
    assert [array.item() for array in on_cpu.read("out.h5").values()] == [159, 159]


@pytest.mark.parametrize(
    "name, dtype, words",
    [
        ("slices/s_%04d.tif", "int32", "one file of exactly this name"),
        ("s_{i}.npy", "int32", "one file of exactly this name"),
        ("100%.tif", "float32", None),
        ("a.tif", "int64", "int64, and ImageJ does not open"),
        ("a.tif", "uint64", "ImageJ"),
        ("a.tiff", "float64", "ImageJ"),
        ("a.npy", "float64", None),
    ],
)
def test_an_output_that_may_surprise(on_cpu, name, dtype, words):
    warnings = warnings_of(on_cpu, {"inputs": {"a": CUBE | {"dtype": dtype}}, "outputs": {name: "a"}})
    assert len(warnings) == bool(words) and all(words in warning for warning in warnings)
    on_cpu.assert_reads({name: np.arange(1000, dtype=dtype).reshape(10, 10, 10)})


@pytest.mark.parametrize("use", ["sigma", "${sigma}"])
def test_a_list_can_be_set_where_the_default_is_one_value(on_cpu, use):
    job = {"params": {"sigma": 1, "mode": "reflect", "part": 0, "note": "none"}, "inputs": {"a": CUBE}}
    job["steps"] = {"b": {"op": "gaussian_filter", "input": "a", "sigma": use, "mode": "${mode}"}}
    job["steps"]["c"] = {"op": "select", "input": "b", "select": "${part}"}
    job["outputs"] = {"out${note}.h5": {"save": "c", "attributes": {"c": {"note": "${note}"}}}}
    settings = ["sigma=[0,1,2]", "mode=[wrap, wrap, nearest]", "part=[3]", "note=[draft]"]
    on_cpu.run(job, *(f"--set={setting}" for setting in settings))
    expected = ndimage.gaussian_filter(
        np.arange(1000.0).reshape(10, 10, 10), [0, 1, 2], mode=["wrap", "wrap", "nearest"]
    )
    np.testing.assert_allclose(on_cpu.read("out[draft].h5")["c"], expected[3], rtol=1e-12)


@pytest.mark.parametrize(
    "typed, meant",
    [
        ("gaussian", "gaussian_filter"),
        ("gausian_filter", "gaussian_filter"),
        ("peaks", "find_peaks"),
        ("dto", "dot"),
        ("Sum", "sum"),
        ("histgram", "histogram"),
        *[(typed, None) for typed in ("wavelet", "sin", "skeleton", "erode", "x", "threshold")],
    ],
)
def test_only_a_likely_operation_is_suggested(on_cpu, typed, meant):
    job = on_cpu.job_file({"inputs": {"a": CUBE}, "steps": {"b": {"op": typed, "input": "a"}}})
    said = on_cpu.command("check", job, status=2).stderr
    assert said.endswith(f"did you mean '{meant}'?\n" if meant else f"'{typed}'; slabflow ops lists them\n")


def test_writing_the_defaults_of_the_reference_changes_nothing(on_cpu):
    """It reads each operation's defaults as a user does."""
    required = {"size": 3, "sigma": 1, "weights": [[1, 2]], "factor": 2, "q": 30, "threshold": 0.5, "min_size": 2}
    steps = {}
    for section in on_cpu.command("ops", "--markdown").stdout.split("\n### ")[1:]:
        op = section.split()[0]
        rows = [line.split("|")[1:4] for line in section.splitlines() if line.startswith("| `")]
        defaults = {name.strip(" `"): default.strip() for name, _, default in rows}
        needed = [name for name, default in defaults.items() if default == "required" and name != "input"]
        needed += ["size"] * ("footprint" in defaults)
        if op in ("add", "dot", "calendar") or op.startswith("tomo.") or not set(needed) <= set(required):
            continue
        step = {"op": op, "input": "a", **{name: required[name] for name in needed}}
        step |= {
            "gradient": {"axis": 0},
            "cumsum": {"axis": 0},
            "take": {"indices": [1]},
            "refine": {"tolerance": 0.5},
            "regionprops": {"input": "a > 0.5"},
        }.get(op, {})
        steps[f"plain_{op}"] = step
        steps[f"spelt_{op}"] = {name: default for name, default in defaults.items() if default} | step
    for array in (np.random.default_rng(0).random((12, 14)), np.arange(168).reshape(12, 14) ** 2 % 31):
        results = on_cpu.compute({"a": array}, steps)
        assert {"plain_gradient", "plain_otsu"} <= set(results)
        for name, result in results.items():
            assert np.array_equal(result, results[name.replace("plain_", "spelt_")]), name


def test_the_reference_states_the_limit_on_axes(on_cpu):
    assert "1 to 3 axes" in on_cpu.command("ops", "refine").stdout


def test_a_run_explains_a_nan_and_names_a_step_that_it_leaves_out(on_cpu):
    steps = {"average": "mean(a)", "ends": {"op": "percentile", "input": "a", "q": [5, 95]}}
    job = {"inputs": {"a": {"formula": "where(index() == 2, nan, 1.0)", "shape": [9]}}, "steps": steps}
    said = on_cpu.run(job).stderr
    assert "average is NaN" in said and "skip_nan" in said and "'ends' is neither saved nor used" in said
