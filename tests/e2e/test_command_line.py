"""The commands, and what they say about mistakes."""

import json
import re

import h5py
import numpy as np
import pytest
from program import JOBS, ROOT

START = "inputs:\n  raw: in.h5:/entry/data\nsteps:\n"
MISTAKES = [
    (START + "  s: {op: mean_fitler, input: raw}", "4:11", "did you mean 'mean_filter'"),
    (START + "  s: {op: mean_filter, input: raw, sise: 3}", "4:36", "did you mean 'size'"),
    (START + "  s: {op: mean_filter, input: raw}", "4:6", "needs 'size'"),
    (START + "  s: {op: mean_filter, input: raw, size: [3, 3, 3]}", "4:42", "the array has 2 axes"),
    (START + "  s: {op: mean_filter, input: raw, size: 0}", "4:42", "at least 1"),
    (START + "  s: {op: mean_filter, input: raw, size: 3, mode: warp}", "4:51", "did you mean 'wrap'"),
    (START + "  s: {op: sobel, input: raw, mode: keep}", "4:36", "derivative"),
    (START + "  s: {op: sum, input: raw, axes: [2]}", "4:35", "no axis 2"),
    (START + "  s: {op: refine, input: raw, tolerance: 1, root: 48}", "4:51", "power of two"),
    (START + "  s: {op: refine, input: raw}", "4:6", "'tolerance' or 'tag'"),
    (START + "  s: {op: refine, input: raw, tag: raw}", "4:36", "bool"),
    (START + "  s: {op: histogram, input: raw, range: [2, 1]}", "4:41", "lower edge first"),
    (START + "  s: sum(rwa)", "4:6", "did you mean 'raw'"),
    (START + "  s: sqr(raw)", "4:6", "did you mean 'sqrt'"),
    (START + "  s: raw ^ 2", "4:6", "a power is written **"),
    (START + "  s: raw / median(raw)", "4:6", "with op: median"),
    (START + "  m: {op: mean, input: raw, axes: [1]}\n  s: raw / m", "5:6", "keepdims: true"),
    (START + "  s: 2 * p\nparams: {p: [1, 2]}", "4:6", "is a list"),
    (START + "  s: {op: select, input: raw, select: n}", "4:39", "as ${name}"),
    (START + "  s: raw\noutputs:\n  ~/out.h5: s", "6:3", "write ${env.HOME} instead"),
    (START + "  s: t\n  t: s", "5:6", "cycle"),
    (START + "  s: sum(raw)\n  s: 1", "5:3", "twice"),
    (START + "\ts: 1", "4:3", "tab"),
    (
        START + "  r: {op: select, input: raw, select: ':, :2'}\n  s: {op: dot, input: [raw, r]}",
        "5:6",
        "differs from the first input's shape 3x4",
    ),
    (START + "  s: raw\noutputs:\n  out.h5: [t]", "6:12", "unknown name 't'"),
    (START + "  s: raw\noutputs:\n  out.hd5: s", "6:3", "did you mean '.h"),
    (START + "  s: raw\noutputs:\n  ./in.h5: s", "6:3", "is an input"),
    (START + "  s: sum(raw)\noutputs:\n  out.csv: [s, raw]", "6:3", "scalars, arrays of one length, or one table"),
    (START + "  s: sum(raw)\noutputs:\n  out.png: s", "6:3", "makes no picture"),
    (START + "  s: raw\noutputs:\n  out.h5: {save: s, origin: 2}", "6:3", "'origin' does not apply to a .h5 file"),
    (START + "  s: raw\noutputs:\n  out.vtkhdf: {save: s, spacing: [1, 2, 3]}", "6:34", "the array has 2 axes"),
    ("inputs:\n  raw: in.h5:/entry/dat\n", "2:8", "did you mean '/entry/data'"),
    ("inputs:\n  raw: gone.h5:/entry/data\n", "2:8", "there is no file gone.h5"),
    ("input:\n  raw: in.h5\n", "1:1", "did you mean 'inputs'"),
]


@pytest.fixture
def with_input(on_cpu):
    on_cpu.write("in.h5", {"/entry/data": np.ones((3, 4))})
    return on_cpu


@pytest.mark.parametrize("job, place, words", MISTAKES, ids=[words for _, _, words in MISTAKES])
def test_a_mistake_gets_one_line_from_check_and_run_alike(with_input, job, place, words):
    ran = with_input.run(job, status=2)
    assert ran.stderr.startswith(f"job.yaml:{place}: ") and words in ran.stderr and ran.stderr.count("\n") == 1
    assert with_input.command("check", "job.yaml", status=2).stderr == ran.stderr
    assert with_input.files() == ["in.h5", "job.yaml"]


def test_a_run_says_why_a_result_is_empty(on_cpu):
    steps = {"none": {"op": "take", "input": "a", "where": "a > 5"}}
    steps["peaks"] = {"op": "find_peaks", "input": "a", "threshold": "mean(a)"}
    said = on_cpu.run(on_cpu.job_of({"a": np.array([1, 2, np.nan])}, steps), ranks=2).stderr
    assert said.count("'where' of none is true nowhere") == said.count("'threshold' is nan") == 1


def test_many_ranks_report_a_mistake_once(with_input):
    assert with_input.run(MISTAKES[0][0], status=2, ranks=3).stderr.count("mean_fitler") == 1


@pytest.mark.parametrize(
    "arguments", [["--set", "lenght=3"], ["--memory", "lots"], ["--backend", "gpu"], ["--frobnicate"]]
)
def test_a_wrong_command_line(on_cpu, arguments):
    assert on_cpu.command("run", JOBS / "dot.yaml", *arguments, status=2).stderr.count("\n") == 1


def test_results_as_text_and_as_json(slabflow):
    job = "params: {n: 010}\nsteps: {third: 1 / 3, ten: n, low: -inf, unknown: nan, holds: n > 1}"
    assert (
        slabflow.run(job, "--quiet", ranks=2).stdout
        == "third = 0.3333333333333333\nten = 10\nlow = -inf\nunknown = nan\nholds = true\n"
    )
    report = slabflow.report(job, ranks=2)
    assert report["results"] == {"third": 1 / 3, "ten": 10, "low": "-inf", "unknown": "nan", "holds": True}
    assert (report["backend"], report["ranks"]) == (slabflow.backend, 2)


def test_the_summary_tells_of_phases_memory_and_leaves(slabflow):
    field = np.zeros((16, 16))
    field[7, 7] = 1
    said = slabflow.run(
        slabflow.job_of({"a": field}, {"mesh": {"op": "refine", "input": "a", "root": 8, "tolerance": 0.5}})
    ).stderr
    assert "13 leaves take 20.3% of the array's bytes, with an error of 0" in said
    assert "leaves by edge: 3 of 8, 3 of 4, 3 of 2, 4 of 1" in said
    assert all(re.search(rf"{phase} .* s .* GB/s", said) for phase in ("read", "compute", "write"))
    assert "peak memory" in said


def test_check_reads_no_data(on_cpu):
    with h5py.File(on_cpu.folder / "in.h5", "w") as file:
        file.create_dataset("data", (200_000, 16384, 16384), "uint16", chunks=(1, 512, 512))
    job = "inputs: {a: in.h5}\nsteps: {m: {op: mean_filter, input: a, size: 3}}\noutputs: {out.h5: m}"
    plan = on_cpu.plan(job, "--ranks", 4096, "--memory", "1G")
    assert plan["arrays"]["m"] == {"shape": [200_000, 16384, 16384], "dtype": "float32", "shape_is_bound": False}
    assert plan["bytes"]["write"] == 200_000 * 16384**2 * 4
    assert len(plan["passes"]) == 1 and plan["peak_bytes"]["host"] <= 2**30
    assert "pass 1" in on_cpu.command("check", "job.yaml").stdout


def test_ops_and_info(on_cpu):
    assert "mean_filter" in on_cpu.command("ops").stdout
    assert "reflect" in on_cpu.command("ops", "uniform_filter").stdout
    assert "did you mean 'refine'" in on_cpu.command("ops", "refin", status=2).stderr
    assert re.search(r"HDF5.*plugin +refine", on_cpu.command("info").stdout, re.DOTALL)


def test_the_reference_page_is_that_of_the_schemas(on_cpu):
    assert on_cpu.command("ops", "--markdown").stdout == (ROOT / "docs" / "operations.md").read_text()


def test_without_a_gpu(on_cpu):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert re.search(r"running on cpu \(.+\)", on_cpu.command("run", JOBS / "dot.yaml", environment=hidden).stderr)
    assert (
        "no GPU is usable"
        in on_cpu.command("run", JOBS / "dot.yaml", "--backend", "cuda", environment=hidden, status=2).stderr
    )
    allocation = hidden | {"SLURM_GPUS_ON_NODE": "1"}
    assert "asked Slurm for GPUs" in on_cpu.command("run", JOBS / "dot.yaml", environment=allocation, status=2).stderr


@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_ranks_that_share_a_gpu_are_told(slabflow):
    done = slabflow.command("run", JOBS / "dot.yaml", "--json", ranks=2, environment={"CUDA_VISIBLE_DEVICES": "0"})
    assert json.loads(done.stdout)["backend"] == "cuda"
    assert "every rank has a GPU" in done.stderr and "2 ranks share one" in done.stderr
