"""The steps in cluster/workflows, under real cwltool and Snakemake. With tests/with-slurm, Snakemake submits jobs."""

import csv
import json
import os
import shutil

import numpy as np
import pytest
from program import BUILD, EXECUTABLE, ROOT
from scipy import ndimage

WORKFLOWS = ROOT / "cluster" / "workflows"
SCANS = {name: np.random.default_rng(i).normal(size=(30, 40)) for i, name in enumerate(["a", "b 2", "c"])}


def engine(program, name, *arguments):
    path = os.pathsep.join([str(EXECUTABLE.parent), str(BUILD / "engines" / "bin"), os.environ["PATH"]])
    if not shutil.which(name, path=path):
        pytest.skip(f"there is no {name}")
    (program.folder / "scans").mkdir(exist_ok=True)
    for scan, array in SCANS.items():
        if not (program.folder / "scans" / f"{scan}.h5").exists():
            program.write(f"scans/{scan}.h5", {"data": array})
    return program.command(*arguments, program=name, environment={"PATH": path, "XDG_CACHE_HOME": program.folder})


def assert_smoothed(program, output, scan, sigma, report, ranks):
    expected = ndimage.gaussian_filter(SCANS[scan], sigma)
    np.testing.assert_allclose(program.read(output)["smooth"], expected, atol=1e-14)
    report = json.loads((program.folder / report).read_text())
    assert report["ranks"] == ranks and report["results"]["energy"] == pytest.approx((expected**2).sum())


def test_cwltool(on_cpu):
    options = ["--enable-ext", "--mpi-config-file", WORKFLOWS / "mpi.yaml", WORKFLOWS / "slabflow.cwl"]
    inputs = ["--job", WORKFLOWS / "smooth.yaml", "--scan", "scans/a.h5", "--ranks", 3, "--settings", "sigma=2"]
    outputs = json.loads(engine(on_cpu, "cwltool", *options, *inputs, "--backend", "cpu").stdout)
    assert [file["basename"] for file in outputs["results"]] == ["a_smooth.h5"]
    assert_smoothed(on_cpu, "a_smooth.h5", "a", 2, "report.json", 3)


def test_snakemake(on_cpu):
    options = ["--snakefile", WORKFLOWS / "Snakefile", "--cores", 2, "--config", "backend=cpu"]
    on_slurm = "SLABFLOW_TEST_SLURM" in os.environ
    if on_slurm:
        # Snakemake drops SLURM_CONF from a job's environment.
        options += [f"launcher=env SLURM_CONF={os.environ['SLURM_CONF']} srun --mpi=pmix"]
        options += ["gpus=2", "mem_mb=1000", "--executor=slurm", "--jobs=3", "--slurm-no-account"]
        options += ["--slurm-status-command=squeue", "--slurm-init-seconds-before-status-checks=5"]
    assert ("SLURM jobid" in engine(on_cpu, "snakemake", *options).stderr) == on_slurm
    for scan in SCANS:
        assert_smoothed(on_cpu, f"results/{scan}_smooth.h5", scan, 1.5, f"results/{scan}.json", 2)
    with open(on_cpu.folder / "results" / "summary.csv") as file:
        energies = {row["scan"]: float(row["energy"]) for row in csv.DictReader(file)}
    assert energies == {scan: on_cpu.read(f"results/{scan}_smooth.h5")["energy"] for scan in SCANS}
    assert "Nothing to be done" in engine(on_cpu, "snakemake", *options).stderr
