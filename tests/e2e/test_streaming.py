"""Memory stays within its limit, and inputs are read as they are stored."""

import re

import h5py
import numpy as np
import pytest
from cases import assert_same_bits
from program import SANITIZED

MIB = 2**20
SMOOTHING = {"m": {"op": "mean_filter", "input": "a", "size": 3}, "energy": {"op": "dot", "input": ["m", "m"]}}


def generated(shape):
    return {"a": {"formula": "1000 * random(1)", "shape": shape, "dtype": "uint16"}}


@pytest.mark.parametrize("shape", [[40, 500, 500], [3000, 3300]], ids=["stack", "image"])
def test_the_peak_is_within_the_limit_and_check_predicts_it(slabflow, shape):
    job = {"inputs": generated(shape), "steps": SMOOTHING, "outputs": {"out.h5": "m"}}
    options = ["--memory", "16M", "--threads", 2]
    predicted = slabflow.plan(job, *options)["peak_bytes"]
    measured = slabflow.report(job, *options)["peak_bytes"]
    for place in ("host", "device"):
        assert measured[place] <= predicted[place] <= 16 * MIB
    assert max(measured["host"], measured["device"]) >= 0.4 * max(predicted["host"], predicted["device"])


@pytest.mark.skipif(SANITIZED, reason="sanitizers hold on to freed memory")
def test_resident_memory_is_flat(on_cpu):
    small, large = (
        on_cpu.report({"inputs": generated([n, 1000, 1000]), "steps": SMOOTHING}, "--memory", "16M")["peak_bytes"][
            "resident"
        ]
        for n in (20, 200)
    )
    assert large <= small + 8 * MIB and large < (16 + 100) * MIB


def test_too_little_memory_is_refused_with_the_least_that_would_do(slabflow):
    job = {"inputs": generated([100, 100, 100]), "steps": {"m": {"op": "refine", "input": "a", "tolerance": 2000}}}
    least = re.search(r"--memory (\d+)([KM])", slabflow.run(job, "--memory", "1M", status=2).stderr)
    slabflow.run(job, "--memory", f"{int(least[1]) - 1}{least[2]}", status=2)
    assert slabflow.report(job, "--memory", least[1] + least[2])["results"]["m.count"] == 8


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_state_that_fits_no_memory_goes_to_scratch(slabflow, ranks):
    loop = {
        "op": "iterate",
        "state": {"u": "a / 1"},
        "steps": {"v": {"op": "mean_filter", "input": "u", "size": 3}},
        "next": {"u": "v"},
        "times": 3,
    }
    job = {"inputs": generated([1500, 2000]), "steps": {"loop": loop}, "outputs": {"out.h5": "loop.u"}}
    slabflow.run(job)
    whole = slabflow.read("out.h5")["loop.u"]
    assert slabflow.plan(job, "--memory", "2M", "--ranks", ranks)["peak_bytes"]["scratch"] > 0
    slabflow.run(job, "--force", "--memory", "2M", "--scratch", "spill", ranks=ranks)
    assert_same_bits(slabflow.read("out.h5")["loop.u"], whole)
    assert (slabflow.folder / "spill").is_dir() and slabflow.files() == ["job.yaml", "out.h5"]


@pytest.mark.parametrize(
    "layout", [{}, {"chunks": (4, 64, 100)}, {"chunks": (1, 256, 300), "compression": "gzip", "shuffle": True}], ids=str
)
def test_an_input_is_read_once_for_all_that_one_pass_makes(slabflow, layout):
    array = np.random.default_rng(1).integers(0, 999, (24, 256, 300)).astype(">u2" if layout else "u2")
    slabflow.write("in.h5", {"a": array}, **layout)
    job = {"inputs": {"a": "in.h5"}, "steps": {"b": "a * 2", "total": "sum(b)", "top": "max(a)", "spread": "std(a)"}}
    # More threads would compete for the cache of chunks, and the count would depend on their timing.
    report = slabflow.report(job, "--memory", "4M", "--threads", "2", ranks=2)
    assert report["results"] == {"total": 2 * array.sum(), "top": array.max(), "spread": pytest.approx(array.std())}
    assert (report["bytes"]["read"], report["bytes"]["write"]) == (array.nbytes, 0)


def test_selections_and_packed_numbers(slabflow):
    array = np.arange(600).reshape(6, 10, 10)
    slabflow.write("in.h5", {"a": array, "packed": np.array([-128, -2, 4], "int8")})
    with h5py.File(slabflow.folder / "in.h5", "a") as file:
        file["packed"].attrs.update(_FillValue=np.int8(-128), scale_factor=0.5, add_offset=10.0, _Unsigned="false")
    inputs = {"a": {"file": "in.h5", "dataset": "a", "select": "1::2, -3, None, 2:9:3"}, "packed": "in.h5:/packed"}
    slabflow.run({"inputs": inputs, "outputs": {"out.h5": ["a", "packed"]}}, ranks=2)
    assert_same_bits(slabflow.read("out.h5")["a"], array[1::2, -3, None, 2:9:3])
    assert_same_bits(slabflow.read("out.h5")["packed"], [np.nan, 9, 12])


def test_jobs_can_share_an_input(on_cpu):
    on_cpu.write("in.h5", {"a": [1, 2, 3]})
    job = on_cpu.job_file("inputs: {a: in.h5}\nsteps: {total: sum(a)}")
    processes = [on_cpu.start("run", job, "--backend", "cpu") for _ in range(4)]
    assert [process.communicate()[0] for process in processes] == ["total = 6\n"] * 4
