"""slabflow probe, and the predictions that are made from a machine file."""

import json
import os
import re

import pytest
from program import JOBS, ROOT, SANITIZED

STRONG = ROOT / "cluster" / "studies" / "strong.yaml"
MEDIAN = {
    "params": {"frames": 16},
    "inputs": {"a": {"formula": "random(1)", "shape": ["frames", 1024, 1024]}},
    "steps": {"b": {"op": "median_filter", "input": "a", "size": [1, 7, 7]}, "c": "sum(b)"},
}


def predicted(program, job, *arguments):
    return json.loads(program.command("check", program.job_file(job), "--json", *arguments).stdout)


@pytest.mark.skipif(SANITIZED, reason="timing a sanitized build tells nothing")
def test_a_probe_tries_the_site_and_fits_a_model(slabflow):
    if slabflow.backend == "cuda" and not os.environ.get("SLABFLOW_OWNS_GPU"):
        pytest.skip("it times the GPU; tests/gpu-host runs it alone")
    resources = ["--backend", slabflow.backend, "--threads", "1"]
    said = slabflow.command("probe", "--seconds", "5", *resources, ranks=2).stdout
    verdicts = dict(line[::-1] for line in re.findall(r"^(ok|left out|FAILED) +([^:\n]+)", said, re.MULTILINE))
    assert len(verdicts) == 7 and verdicts["the same bits as one rank"] == verdicts["writing through MPI-IO"] == "ok"
    assert verdicts["launches from the device"] == ("ok" if slabflow.backend == "cuda" else "left out")
    assert slabflow.files() == ["machine.json"]
    assert "exists" in slabflow.command("probe", status=2).stderr

    # Other tests share the machine, so this only tells a model from nonsense.
    arguments = ["--set", f"frames={4000 if slabflow.backend == 'cuda' else 16}", "--threads", "1"]
    slabflow.run(MEDIAN, *arguments)
    seconds = slabflow.report(MEDIAN, *arguments)["seconds"]["total"]
    plan = predicted(slabflow, MEDIAN, "--machine", "machine.json", *arguments)
    assert seconds / 5 < plan["predicted_seconds"]["total"] < seconds * 5
    assert plan["passes"][0]["bound"] == "kernels" and "network" in plan["predicted_seconds"]["assumed"]


@pytest.mark.skipif(SANITIZED, reason="it takes too long")
def test_a_failed_check_names_the_setting_that_avoids_it(on_cpu):
    if "Open MPI" not in on_cpu.command("info").stdout:
        pytest.skip("it breaks MPI-IO through a setting of Open MPI")
    done = on_cpu.command(
        "probe", "--seconds=1", "--backend=cpu", ranks=2, status=1, environment={"OMPI_MCA_io": "none"}
    )
    assert re.search(r"FAILED +writing through MPI-IO: .*\n +To avoid it, give outputs 'write: direct'", done.stdout)
    assert done.stdout.count("FAILED") == 1 and on_cpu.files() == ["machine.json"]


def machine_with(program, **rates):
    """All other rates cost nothing."""
    seconds = dict.fromkeys(["start", "sweep", "launch", "message", "collective"], 0)
    per_byte = dict.fromkeys(["memory", "bus", "network", "copy", "decode", "encode", "read", "write", "spill"], 0)
    for name, value in rates.items():
        (seconds if name in seconds else per_byte)[name] = value
    machine = {"format": 1, "hardware": "none", "cores": 8, "gpus": 1, "host_bytes": 2**36, "device_bytes": 2**36}
    machine |= {
        "device_messages": False,
        "seconds": seconds,
        "seconds_per_byte": per_byte,
        "shares": {"lone_thread": 1},
        "kernels": {},
        "assumed": [],
    }
    (program.folder / "machine.json").write_text(json.dumps(machine))
    return ["--machine", "machine.json"]


@pytest.mark.parametrize(
    "rate, bound, bytes_moved", [("write", "disk", 2**30), ("bus", "bus", 2**29), ("memory", "memory", 2**29)]
)
def test_a_prediction_follows_the_bytes(on_cpu, rate, bound, bytes_moved):
    job = {"inputs": {"a": {"formula": "random(1)", "shape": [256, 1024, 1024]}}, "outputs": {"a.npy": "a"}}
    plan = predicted(on_cpu, job, "--ranks=2", *machine_with(on_cpu, **{rate: 1e-9}))
    assert plan["predicted_seconds"]["total"] == pytest.approx(bytes_moved * 1e-9, rel=0.01)
    assert plan["passes"][0]["bound"] == bound
    text = on_cpu.command("check", "job.yaml", "--ranks=2", "--machine=machine.json").stdout
    assert f"bound by {bound}" in text and "the model machine.json" in text


def test_a_prediction_counts_a_collective_for_each_tested_round(on_cpu):
    plan = predicted(on_cpu, JOBS / "heat.yaml", "--ranks=16", *machine_with(on_cpu, collective=1e-3))
    assert plan["predicted_seconds"]["total"] == pytest.approx(100_000 / 10 * 4 * 1e-3, rel=0.01)
    assert plan["predicted_seconds"]["is_at_most"]


@pytest.mark.parametrize(
    "change, words",
    [
        (("0.5", '"fast"'), "'write' must be a number"),
        (("0.5", "-1"), "from 0"),
        (('"bus"', '"tram"'), "bus"),
        (("{", ""), "no machine file"),
    ],
)
def test_a_wrong_machine_file(on_cpu, change, words):
    arguments = machine_with(on_cpu, write=0.5)
    path = on_cpu.folder / "machine.json"
    path.write_text(path.read_text().replace(*change))
    said = on_cpu.command("check", ROOT / "jobs" / "heat.yaml", *arguments, status=2).stderr
    assert said.startswith("machine.json: ") and words in said


@pytest.mark.parametrize(
    "job, setting", [(JOBS / "heat.yaml", "edge=262144"), (STRONG, "planes=1024")], ids=["2-D", "3-D"]
)
def test_a_loop_on_the_gpus_of_many_nodes_gets_compact_boxes(on_cpu, job, setting):
    split = predicted(on_cpu, job, "--machine=h100", "--ranks=256", "--set", setting)["passes"][0]["split"]
    assert max(split) <= 4 * min(split)


def test_a_prediction_counts_what_goes_to_scratch(on_cpu):
    job = {"inputs": {"a": {"formula": "random(1)", "shape": [256, 1024, 1024]}}}
    job["steps"] = {"b": {"op": "iterate", "state": {"u": "a"}, "next": {"u": "-u"}, "times": 1}, "c": "max(b.u)"}
    plan = predicted(on_cpu, job, "--memory=64M", *machine_with(on_cpu, spill=1e-9))
    assert plan["predicted_seconds"]["total"] == pytest.approx(2 * 2**30 * 1e-9, rel=0.01)
