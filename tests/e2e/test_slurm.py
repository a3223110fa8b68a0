"""Submitting, on the Slurm that tests/with-slurm starts. Its GPUs are stand-ins, so jobs run on the CPU."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from cases import assert_same_bits
from program import EXECUTABLE, JOBS, ROOT, slow_job

pytestmark = pytest.mark.skipif("SLABFLOW_TEST_SLURM" not in os.environ, reason="it runs under tests/with-slurm")
TWO_NODES = {"nodes": 2, "ranks_per_node": 2, "cpus_per_rank": 1, "time": "00:10:00"}


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, timeout=120, check=True).stdout


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, slurm("squeue")
        time.sleep(0.1)


def wait_for_all():
    wait_until(lambda: not slurm("squeue", "--noheader"))


def submit(program, job, *arguments, command="submit", **more):
    """Gives the id and the log of each job."""
    printed = program.command(command, program.job_file(job), "--backend=cpu", *arguments, **more).stdout
    return [(job_id, program.folder / log) for job_id, log in re.findall(r"job (\d+)\nlog (.*)", printed)]


def assert_as_alone(program, job, output, *arguments):
    program.run(job, "--output-dir", "alone", "--force", *arguments)
    for name, array in program.read(f"alone/{output}").items():
        assert_same_bits(program.read(output)[name], array, name)


def test_a_job_runs_as_it_was_when_it_was_submitted(on_cpu):
    on_cpu.folder /= "it's $HOME 100%"
    on_cpu.folder.mkdir()
    name = "a \"b\" $(touch c) `d` 'e'.h5"
    on_cpu.write(name, {"data": np.random.default_rng(0).normal(size=(50, 40))})
    job = {"params": {"scan": "none"}, "inputs": {"a": "${scan}"}, "outputs": {"out.h5": ["m", "e"]}}
    job["steps"] = {"m": {"op": "median_filter", "input": "a", "size": 5}, "e": {"op": "dot", "input": ["m", "a"]}}
    job["slurm"] = {
        "nodes": 2,
        "gpus_per_node": 2,
        "cpus_per_rank": 2,
        "memory": "2G",
        "time": "5",
        "setup": ["echo set $((1 + 1))"],
    }
    job["slurm"]["options"] = ["--hold", '--comment=it\'s "#1" $x']
    [(job_id, log)] = submit(on_cpu, job, "--set", f"scan={name}")
    assert 'Comment=it\'s "#1" $x' in slurm("scontrol", "show", "job", job_id)
    on_cpu.job_file("broken: [")
    slurm("scontrol", "release", job_id)
    wait_for_all()
    assert "set 2" in log.read_text() and "4 ranks" in log.read_text()
    assert not (on_cpu.folder / "c").exists()
    assert_as_alone(on_cpu, job, "out.h5", "--set", f"scan={name}")
    assert submit(on_cpu, job, "--set", f"scan={name}") == []


def test_the_job_overrides_the_variables_of_sbatch(on_cpu):
    job = {"params": {"n": "${env.FROM_SETUP}"}, "steps": {"twice": "2 * n"}}
    job["slurm"] = {"partition": "all", "time": "7", "setup": ["export FROM_SETUP=21"], "options": ["--hold"]}
    site = {"SBATCH_PARTITION": "nowhere", "SBATCH_TIMELIMIT": "99", "SBATCH_OUTPUT": "elsewhere", "FROM_SETUP": "1"}
    site |= {"SBATCH_EXPORT": "NONE"}
    job["slurm"]["setup"] += [
        f"export {name}={os.environ[name]}" for name in ("SLURM_CONF", "OMPI_MCA_pml", "OMPI_MCA_btl")
    ]
    [(job_id, log)] = submit(on_cpu, job, environment=site)
    assert "TimeLimit=00:07:00" in slurm("scontrol", "show", "job", job_id)
    slurm("scontrol", "release", job_id)
    wait_for_all()
    assert "twice = 42" in log.read_text()


def test_a_job_for_cpus_that_is_submitted_from_one_with_gpus(on_cpu):
    job = on_cpu.job_file({"steps": {"a": "6 * 7"}, "slurm": {"ranks_per_node": 2}})
    inner = f"--wrap=srun {EXECUTABLE} submit {job}"
    slurm("sbatch", "--nodes=1", "--gpus-per-node=2", f"--chdir={on_cpu.folder}", inner)
    wait_for_all()
    [log] = on_cpu.folder.glob("slabflow-jobs/*/*.log")
    assert "a = 42" in log.read_text() and "2 ranks" in log.read_text()


def test_slurms_refusal_is_passed_on(on_cpu):
    job = on_cpu.job_file("steps: {a: 1}\nslurm: {partition: nowhere}")
    assert "invalid partition" in on_cpu.command("submit", job, status=2).stderr.lower()
    assert on_cpu.files() == ["job.yaml"]


def test_an_array_with_bad_files(on_cpu):
    def write(i):
        on_cpu.write(f"scan {i}.h5", {"data": np.arange(3000.0) * i}, compression="gzip")

    for i in range(5):
        write(i)
    (on_cpu.folder / "scan 1.h5").write_text("found before submitting")
    on_cpu.damage_chunk("scan 3.h5", "data", 0)
    job = {"params": {"scan": None}, "inputs": {"a": "${scan}"}, "steps": {"b": "sqrt(a) + mean(a)"}}
    job |= {"outputs": {"${scan.stem}_out.h5": "b"}, "slurm": {"ranks_per_node": 2}}
    assert len(submit(on_cpu, job, "--array", "scan=*.h5", "--throttle", 2)) == 2
    wait_for_all()
    assert sorted(path.name for path in on_cpu.folder.glob("*_out.h5")) == [f"scan {i}_out.h5" for i in (0, 2, 4)]

    write(1)
    write(3)
    [(_, logs)] = submit(on_cpu, job, "--array", "scan=*.h5")
    wait_for_all()
    assert len(list(logs.parent.glob(logs.name))) == 2
    for i in range(5):
        assert_as_alone(on_cpu, job, f"scan {i}_out.h5", "--set", f"scan=scan {i}.h5")


def wait_for_start(log, count=1):
    wait_until(lambda: log.exists() and log.read_text().count("running on") == count)


def restart(job_id):
    """Slurm would hold a requeued job back for two minutes."""
    wait_until(lambda: slurm("squeue", "--noheader", "--format=%T", "--jobs", job_id) == "PENDING\n")
    # Nodes refuse a start in the same second in which they have ended the job.
    time.sleep(2)
    # The old step's daemon can linger for seconds, with the socket that the new step needs.
    site = Path(os.environ["SLURM_CONF"]).parent
    wait_until(lambda: not any(site.glob(f"*/spool/*.pmi[x2].{job_id}.*")))
    slurm("scontrol", "update", f"jobid={job_id}", "StartTime=now")


def test_a_job_is_signalled_requeued_and_finished(on_cpu):
    """Slurm's own early signal comes at its next look, within 30 s, once the limit is cut to a minute."""
    job = slow_job(seconds=400) | {"slurm": TWO_NODES | {"stop_before": 59}}
    [(job_id, log)] = submit(on_cpu, job, "--memory=1M")
    wait_for_start(log)
    slurm("scontrol", "update", f"jobid={job_id}", "TimeLimit=1")
    wait_until(lambda: log.exists() and "requeueing" in log.read_text())
    slurm("scontrol", "update", f"jobid={job_id}", "TimeLimit=30")
    restart(job_id)
    wait_for_start(log, 2)
    slurm("scancel", "--batch", "--signal=USR1", job_id)
    wait_until(lambda: log.read_text().count("requeueing") == 2)
    (on_cpu.folder / "hurry").touch()
    restart(job_id)
    wait_for_all()
    assert log.read_text().count("resuming from") == 2 and "JobState=COMPLETED" in slurm(
        "scontrol", "show", "job", job_id
    )
    assert_as_alone(on_cpu, job, "out.h5")


@pytest.mark.parametrize("cancel, requeues", [([], 10), (["--signal=USR1"], 0)])
def test_no_requeue_after_scancel_or_past_the_bound(on_cpu, cancel, requeues):
    job = slow_job(seconds=60) | {"slurm": TWO_NODES | {"requeues": requeues}}
    [(job_id, log)] = submit(on_cpu, job, "--memory=1M")
    wait_for_start(log)
    slurm("scancel", *cancel, job_id)
    wait_for_all()
    assert "requeueing" not in log.read_text()
    assert ("ExitCode=75" if cancel else "CANCELLED") in slurm("scontrol", "show", "job", job_id)
    (on_cpu.folder / "hurry").touch()
    assert "resuming from" in on_cpu.run(job, "--resume").stderr


@pytest.mark.parametrize(
    "resources, launcher, gpus, warning",
    [
        ("-N2 --ntasks-per-node=2 --gpus-per-node=2", "srun --mpi=pmix", "n1:0 n1:1 n2:0 n2:1", None),
        ("-N2 --ntasks-per-node=2 --gpus-per-node=2", "srun --mpi=pmix -m cyclic", "n1:0 n2:0 n1:1 n2:1", None),
        ("-N2 --ntasks-per-node=2 --gpus-per-task=1", "srun --mpi=pmix", "n1:0 n1:1 n2:0 n2:1", None),
        ("-N1 --ntasks-per-node=4 --gpus-per-node=2", "srun --mpi=pmix", ":0 :1 :0 :1", "2 ranks share one GPU"),
        ("-N1 --ntasks-per-node=1 --gpus-per-node=2", "srun --mpi=pmix", ":0", "2 GPUs for 1 rank"),
        ("-N1 --ntasks-per-node=2 --gpus-per-node=2", "mpirun --bind-to none", ":0 :1", None),
        ("-N1 --ntasks-per-node=2 --gpus-per-task=1", "mpirun", ":0 :0", "--gpus-per-task"),
    ],
)
def test_each_rank_chooses_its_gpu(on_cpu, resources, launcher, gpus, warning):
    log = on_cpu.folder / "log"
    slurm("sbatch", *resources.split(), f"--output={log}", f"--wrap={launcher} {EXECUTABLE} info")
    wait_for_all()
    said = log.read_text()
    chosen = re.findall(r"^\d+ +(\S+) +\S+ +(\d) \(not usable\)", said, re.MULTILINE)
    assert len(chosen) == len(gpus.split()), said
    assert all(":".join(pair).endswith(expected) for pair, expected in zip(chosen, gpus.split(), strict=True)), said
    assert warning in said if warning else not re.search("warning.*GPU", said)


@pytest.mark.parametrize("name, more", [("strong", []), ("weak", ["--weak", "planes"])])
def test_the_ready_studies(on_cpu, name, more):
    small = ["--set", "planes=8", "--set", "edge=32", "--set", "rounds=3", "--set", "gpus=2", "--set", "cores=2"]
    study = ROOT / "cluster" / "studies" / f"{name}.yaml"
    *_, (_, log) = submit(on_cpu, study, "--submit", "--ranks=1,2,4", "--repeat=1", *small, *more, command="scale")
    wait_for_all()
    assert "efficiency" in log.read_text()
    points = json.loads((on_cpu.folder / "scaling" / "scaling.json").read_text())["points"]
    assert [point["ranks"] for point in points] == [1, 2, 4]
    assert [point["nodes"] for point in points] == [1, 1, 2]


def test_the_plain_batch_script(on_cpu):
    resources = [
        "--nodes=2",
        "--ntasks-per-node=2",
        "--gpus-per-node=2",
        "--cpus-per-task=1",
        f"--chdir={on_cpu.folder}",
    ]
    slurm(
        "sbatch",
        *resources,
        ROOT / "cluster" / "run-job.sbatch",
        EXECUTABLE,
        JOBS / "heat.yaml",
        "--backend=cpu",
        "--set=calm=1",
    )
    wait_for_all()
    assert_as_alone(on_cpu, JOBS / "heat.yaml", "heat.h5", "--set=calm=1")
