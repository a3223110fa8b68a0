"""What submit and scale do without a Slurm."""

import csv
import json
import os
import re
import shlex
from xml.etree import ElementTree

import numpy as np
import pytest
from program import BUILD, JOBS

JOB = "params: {scan: a.h5}\ninputs: {a: '${scan}'}\nsteps: {m: {op: median_filter, input: a, size: 3}}\n"


@pytest.fixture
def with_scans(on_cpu):
    for name in ("a.h5", "b.h5"):
        on_cpu.write(name, {"data": np.ones((4, 4))})
    return on_cpu


def test_a_dry_run_prints_the_script_and_writes_nothing(with_scans):
    job = JOB + "outputs: {out.h5: m}\nslurm: {nodes: 2, gpus_per_node: 4, time: '1-00:00:00', options: [-C h100]}"
    script = with_scans.command("submit", with_scans.job_file(job), "--dry-run").stdout
    directives = re.findall(r"^#SBATCH (.*)", script, re.MULTILINE)
    assert {"--nodes=2", "--ntasks-per-node=4", "--gpus-per-node=4", "--signal=USR1@300", "-C h100"} <= set(directives)
    assert "srun --mpi=" in script and "run job.yaml --resume" in script
    assert with_scans.files() == ["a.h5", "b.h5", "job.yaml"]


def test_a_gpu_type_options_for_srun_and_a_wrapper(with_scans):
    slurm = (
        "{gpus_per_node: 'a100:4', srun: [--cpu-bind=cores, -l], wrapper: [nsys, profile, -o, 'a $b %q{SLURM_PROCID}']}"
    )
    script = with_scans.command(
        "submit", with_scans.job_file(f"{JOB}outputs: {{out.h5: m}}\nslurm: {slurm}"), "--dry-run"
    ).stdout
    assert "#SBATCH --gpus-per-node=a100:4\n" in script and "#SBATCH --ntasks-per-node=4\n" in script
    words = shlex.split(re.search(r"^srun (.*) \\$", script, re.MULTILINE)[1])
    assert words[-6:] == ["--cpu-bind=cores", "-l", "nsys", "profile", "-o", "a $b %q{SLURM_PROCID}"]


def test_a_time_that_is_too_short_gets_a_warning(on_cpu):
    def said(time):
        job = on_cpu.job_file((JOBS / "heat.yaml").read_text() + f"slurm: {{time: '{time}', gpus_per_node: 1}}")
        return on_cpu.command("submit", job, "--set=edge=65536", "--dry-run").stderr

    # A round takes 16 times the 0.3 ms of 16384 x 16384, so that 100,000 take 8 minutes.
    assert re.search(r"warning: job.yaml:\d+:\d+: the model h100 predicts up to [5-9] min", said("3:00"))
    assert "predicts" not in said("30:00")


def test_each_point_of_a_submitted_study_is_a_job(on_cpu):
    sbatch = on_cpu.folder / "sbatch"
    sbatch.write_text('#!/bin/sh\necho "$@" >>seen; wc -l <seen')
    sbatch.chmod(0o755)
    job = on_cpu.job_file((JOBS / "heat.yaml").read_text() + "slurm: {gpus_per_node: 'h100:4', cpus_per_rank: 2}")
    on_cpu.command(
        "scale", job, "--ranks=1,4,64", "--submit", environment={"PATH": f"{on_cpu.folder}:{os.environ['PATH']}"}
    )
    *points, collector = (on_cpu.folder / "seen").read_text().splitlines()
    asked = [re.search(r"--nodes=(\d+) .*--gpus-per-node=h100:(\d)", line).groups() for line in points]
    assert asked == [("1", "1"), ("1", "4"), ("16", "4")]
    assert "--dependency=afterany:1:2:3" in collector and "--nodes=1 " in collector


def test_a_build_without_cuda_submits_no_job_for_gpus(with_scans):
    if "not built" not in with_scans.command("info").stdout:
        pytest.skip("this build has CUDA")
    job = with_scans.job_file(JOB + "outputs: {out.h5: m}\nslurm: {gpus_per_node: 1}")
    assert "built without CUDA" in with_scans.command("submit", job, status=2).stderr


def test_a_job_does_not_inherit_the_size_of_the_submitters_allocation(with_scans):
    sbatch = with_scans.folder / "sbatch"
    sbatch.write_text("#!/bin/sh\nenv >seen; echo 7")
    sbatch.chmod(0o755)
    inside = {"SLURM_JOB_ID": "1", "SLURM_MEM_PER_CPU": "100", "SLURM_CPU_BIND": "mask_cpu:0x8", "KEPT": "1"}
    inside |= dict.fromkeys(
        ["SLURM_GPUS_PER_NODE", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES", "SLURM_RESTART_COUNT"], "1"
    )
    inside["PATH"] = f"{with_scans.folder}:{os.environ['PATH']}"
    job = with_scans.job_file(JOB + "outputs: {out.h5: m}")
    assert with_scans.command("submit", job, environment=inside).stdout.startswith("job 7\n")
    seen = set(re.findall(r"^(\w+)=", (with_scans.folder / "seen").read_text(), re.MULTILINE))
    assert seen & set(inside) == {"SLURM_JOB_ID", "KEPT", "PATH"}


@pytest.mark.parametrize(
    "rest, arguments, words",
    [
        ("outputs: {out.h5: m}", ["--array", "scan=*.h5"], "a.h5 and b.h5 would both write out.h5"),
        ("outputs: {out.h5: m}", ["--array", "scan=*.tif"], "no file matches"),
        ("outputs: {out.h5: m}", ["--array", "scna=*.h5"], "did you mean 'scan'"),
        ("outputs: {b.h5: m}", [], "b.h5 exists"),
        ("outputs: {out.h5: m}\nslurm: {time: half an hour}", [], "job.yaml:5:15: 'half an hour' is not a time"),
        ("outputs: {out.h5: m}\nslurm: {nodes: 0}", [], "'nodes' must be a whole number"),
        ('outputs: {out.h5: m}\nslurm: {account: "a\\nrm x"}', [], "one line"),
        ("outputs: {out.h5: m}\nslurm: {gpus_per_node: 4, memory: 1G}", [], "this leaves it 256.0 MiB"),
        ("outputs: {out.h5: m}\nslurm: {mpi: pmix --cpu-bind=cores}", [], "go under 'srun'"),
        ("outputs: {out.h5: m}\nslurm: {gpus_per_node: 'a 100:4'}", [], "as in a100:4"),
        ("outputs: {out.h5: m}\nslurm: {gpus_per_node: 'a100:x'}", [], "whole number"),
        ("outputs: {out.h5: m}\nslurm: {srun: [bind]}", [], "begins with a dash"),
        ("outputs: {out.h5: m}\nslurm: {wrapper: nsys -o 'a b'}", [], "list of words"),
        ("outputs: {out.h5: m}\nslurm: {time: 5}", ["--machine", "h300"], "built-in machines are"),
        ("outputs: {out.h5: m}", ["--memory", "1K"], "too little for one block"),
    ],
)
def test_mistakes_are_found_before_submitting(with_scans, rest, arguments, words):
    assert words in with_scans.command("submit", with_scans.job_file(JOB + rest), *arguments, status=2).stderr
    assert with_scans.files() == ["a.h5", "b.h5", "job.yaml"]


def study(program, job, *arguments, **more):
    done = program.command("scale", job, "--backend", program.backend, "--out", "study", *arguments, **more)
    return done, json.loads((program.folder / "study" / "scaling.json").read_text())


def test_a_strong_study(slabflow):
    job = slabflow.folder / "heat <&> é.yaml"
    job.write_text((JOBS / "heat.yaml").read_text())
    (slabflow.folder / "heat.h5").write_text("precious")
    done, report = study(slabflow, job, "--ranks=3,1", "--repeat=2", "--set=calm=1", "--threads=500")
    assert (slabflow.folder / "heat.h5").read_text() == "precious"
    assert slabflow.files()[2:] == [f"study/scaling.{kind}" for kind in ("csv", "json", "svg", "txt")]
    one, three = report["points"]
    assert len(one["runs"]) == 2 and three["efficiency"] == pytest.approx(one["seconds"] / three["seconds"] / 3)
    assert three["marks"] == ["shared GPU"] * (slabflow.backend == "cuda") + ["shared cores"]
    assert "speed-up" in done.stdout and "the same in every run" in done.stderr
    with open(slabflow.folder / "study" / "scaling.csv") as file:
        assert [float(row["seconds"]) for row in csv.DictReader(file)] == [one["seconds"], three["seconds"]]
    assert job.name in "".join(ElementTree.parse(slabflow.folder / "study" / "scaling.svg").getroot().itertext())


def test_a_weak_study_marks_other_rounds(on_cpu):
    _, report = study(on_cpu, JOBS / "heat.yaml", "--ranks=1,2", "--repeat=1", "--weak=edge", "--set=edge=32")
    one, two = report["points"]
    assert (one["size"], two["size"]) == (32, 64) and "other rounds" in two["marks"]
    assert two["efficiency"] == pytest.approx(one["seconds"] / two["seconds"])


def test_a_study_gives_what_a_proposal_needs(on_cpu):
    job = {
        "params": {"n": 20, "name": "cube"},
        "inputs": {"a": {"formula": "random(1)", "shape": ["n"] * 3}},
        "steps": {
            "b": {"op": "iterate", "state": {"u": "a"}, "next": {"u": "u - mean(u)"}, "times": 5},
            "c": "max(b.u)",
        },
    }
    done, report = study(on_cpu, on_cpu.job_file(job), "--ranks=1,8", "--repeat=2", "--weak=n^3")
    assert "times the work" not in done.stderr and re.fullmatch(r"20\d\d-\d\d-\d\dT.*Z", report["date"])
    assert report["version"] in on_cpu.command("--version").stdout and report["hardware"]["cpu"]
    for point, edge in zip(report["points"], (20, 40), strict=True):
        assert (point["params"], point["shapes"]) == ({"n": edge, "name": "cube"}, {"a": [edge] * 3})
        assert (point["nodes"], point["gpus"]) == (1, 0) and point["bytes_per_rank"] > 1 << 20
        expected = [point["seconds"] / 3600, 5 * edge**3 / point["seconds"], point["seconds"] / 5]
        assert [point[key] for key in ("node_hours", "elements_per_second", "seconds_per_round")] == pytest.approx(
            expected
        )
    plot = (on_cpu.folder / "study" / "scaling.svg").read_text()
    assert "ideal" in plot and "predicted by the model" in plot and plot.count('class="spread"') == 2

    done, report = study(on_cpu, "job.yaml", "--ranks=1,2", "--repeat=1", "--weak=n")
    assert "each has 4 times the work" in done.stderr and "other work" in report["points"][1]["marks"]
    _, report = study(on_cpu, "job.yaml", "--ranks=1,4", "--repeat=1", "--set=n=100", "--memory=4M")
    assert [("other places" in point["marks"]) for point in report["points"]] == [False, True]


def test_a_study_finds_results_that_depend_on_the_ranks(on_cpu):
    job = {"plugins": [str(BUILD / "lib" / "tests" / "faulty.so")], "outputs": {"out.npy": "b"}}
    job["inputs"] = {"a": {"formula": "1", "shape": [8, 8], "dtype": "float32"}}
    job["steps"] = {"b": {"op": "faulty.copy", "input": "a", "fault": "leak"}}
    done, report = study(on_cpu, on_cpu.job_file(job), "--ranks=1,2", "--repeat=1", status=1)
    assert "on 2 ranks, these differ: b" in done.stderr and "other bits" in report["points"][1]["marks"]


def test_info_under_a_launcher(on_cpu):
    done = on_cpu.command("info", ranks=3, environment={"CUDA_VISIBLE_DEVICES": "7,8"})
    assert done.stdout.count("HDF5") == 1
    assert re.findall(r"^(\d) .* (\d) \(not usable\)", done.stdout, re.MULTILINE) == [
        ("0", "7"),
        ("1", "8"),
        ("2", "7"),
    ]
    assert "2 ranks share one GPU" in done.stderr


def test_each_rank_keeps_a_mig_slice_of_its_own(on_cpu):
    done = on_cpu.command("info", ranks=3, environment={"CUDA_VISIBLE_DEVICES": "MIG-a,MIG-b,MIG-c,MIG-d"})
    assert sorted(re.findall(r"MIG-(\w) \(not usable\)", done.stdout)) == ["a", "b", "c"]
    # A rank that still saw all four would report the idle one.
    assert "GPU" not in done.stderr
