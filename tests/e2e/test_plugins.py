"""Outside plugins that are faulty, or that have no CUDA kernels."""

import os
import shutil

import numpy as np
import pytest
from program import BUILD, FAULTY, slow_job

NOISE = {"a": {"formula": "random(1)", "shape": [40, 300]}}


def job_with(step, plugins=(FAULTY,)):
    job = {"plugins": list(map(str, plugins)), "inputs": NOISE}
    return job | {"steps": {"b": {"input": "a", **step}}, "outputs": {"out.h5": "b"}}


@pytest.mark.parametrize(
    "fault, words",
    [
        ("throw", "failed to start: there is no licence"),
        ("null", "gave no table"),
        ("version", "built for ABI version 99, but this slabflow has version 1"),
        ("twice", "offers 'faulty.copy' twice"),
        ("option", "is called 'mode', which is taken"),
    ],
)
def test_a_plugin_that_does_not_start(on_cpu, fault, words):
    said = on_cpu.run(job_with({"op": "faulty.copy"}), environment={"FAULTY_ENTRY": fault}, ranks=2, status=2).stderr
    assert said.startswith("job.yaml:2:3: ") and said.count(words) == 1 and "faulty.so" in said


def test_files_that_are_no_plugins(on_cpu):
    (on_cpu.folder / "text.so").write_text("words " * 20)
    (on_cpu.folder / "cut.so").write_bytes(FAULTY.read_bytes()[:20_000])
    shutil.copy(FAULTY, on_cpu.folder / "twin.so")
    for file, words in {
        "absent.so": "does not exist",
        "text.so": "invalid ELF header",
        "cut.so": "is cut short",
        BUILD / "lib" / "libslabflow.so": "has no slabflow_plugin_entry",
        "twin.so": f"offers 'faulty.copy' as {FAULTY.resolve()} does",
    }.items():
        said = on_cpu.run(job_with({"op": "faulty.copy"}, [FAULTY, file]), status=2).stderr
        assert said.startswith("job.yaml:3:3: ") and words in said


@pytest.mark.parametrize(
    "step, status, words",
    [
        ({"op": "faulty.copy", "dtype": "float64"}, 2, "faulty.copy: it takes float32"),
        ({"op": "faulty.copy", "fault": "workspace"}, 2, "faulty.copy failed to size its workspace: no size will do"),
        ({"op": "faulty.copy", "fault": "number", "row": 30}, 1, "b (faulty.copy): it threw something"),
        ({"op": "faulty.copy", "row": "min(a) * 0 + 2.5"}, 1, "'row' must be a whole number"),
        ({"op": "faulty.xor"}, 1, "b (faulty.xor): its kernel is for int64, but is given float32"),
        ({"op": "peek"}, 2, "did you mean 'faulty.peek'"),
        ({"op": "faulty.least", "forget": "state"}, 2, "a reduction needs a state"),
        ({"op": "faulty.least", "forget": "value"}, 2, "faulty.least: it needs a value for spare"),
    ],
)
def test_a_plugin_that_throws(slabflow, step, status, words):
    assert slabflow.run(job_with(step), ranks=2, status=status).stderr.count(words) == 1
    assert slabflow.files() == ["job.yaml"]


def test_a_reduction_with_no_cuda_kernel(slabflow):
    values = np.random.default_rng(0).integers(0, 2**40, (90, 400))
    expected = int(np.bitwise_xor.reduce(values + 1, None))
    job = slabflow.job_of({"a": values}, {"b": "a + 1", "x": {"op": "faulty.xor", "input": "b"}})
    job["steps"]["least"] = {"op": "faulty.least", "input": "b"}
    job["plugins"] = [str(FAULTY)]
    report = slabflow.report(job, "--memory=200K", "--threads=2", ranks=3)
    assert report["results"] == {"x": expected, "least": values.min() + 1}
    assert report["peak_bytes"]["host"] <= 200 << 10
    job["steps"]["x"]["cursed"] = expected
    assert slabflow.run(job, "--force", ranks=3, status=1).stderr.count("this state is cursed") == 1


def test_check_tells_of_a_missing_cuda_kernel(on_cpu):
    job = on_cpu.job_file(job_with({"op": "faulty.copy"}))
    assert "faulty.copy has no CUDA kernel" in on_cpu.command("check", job, "--backend=cuda").stderr


@pytest.mark.parametrize(
    "step, status",
    [
        ({"op": "faulty.copy"}, 0),
        ({"op": "faulty.copy", "fault": "leak"}, 1),
        ({"op": "faulty.peek"}, 1),
        ({"op": "faulty.skew"}, 1),
    ],
)
def test_verify_finds_a_result_that_depends_on_the_split(on_cpu, step, status):
    run = on_cpu.command("verify", on_cpu.job_file(job_with(step)), "--backend=cpu", status=status)
    assert ("other bits in b" in run.stdout) == ("'b' depends on how" in run.stderr) == (status == 1)
    assert len(run.stdout.splitlines()) == 4 and on_cpu.files() == ["job.yaml"]


@pytest.mark.parametrize("sizes", ["shorter", "longer", "too short"])
def test_structs_of_other_sizes(slabflow, sizes):
    job = {"plugins": [str(BUILD / "lib" / "tests" / "sized.so")]}
    job["inputs"] = {"a": {"formula": "index()", "shape": [100], "dtype": "float64"}}
    job["steps"] = {"b": {"op": "sized.scale", "input": "a", "by": -2}, "total": "sum(b)"}
    run = slabflow.run(job, environment={"PLUGIN_SIZES": sizes}, status=2 if sizes == "too short" else 0)
    assert (
        "lacks a name, an input, prepare" in run.stderr if sizes == "too short" else run.stdout == "total = -9900.0\n"
    )


@pytest.mark.skipif("address" not in os.environ.get("SLABFLOW_SANITIZE", ""), reason="it needs AddressSanitizer")
def test_the_suppressions_for_mpi_hide_no_leak_of_a_plugin(on_cpu):
    said = on_cpu.run(slow_job(0, fault="forget"), status=99).stderr
    assert "LeakSanitizer" in said and "faulty_plugin.cpp" in said
