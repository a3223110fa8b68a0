"""Checks an installed slabflow. The arguments are the version that it should have, and cuda or cpu."""

import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import slabflow as sf

JOB = """
inputs:
  a: ramp.h5:/data
steps:
  product: {op: dot, input: [a, a]}
  doubled: 2 * a
outputs:
  result.h5: doubled
"""


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=300).stdout


def check_features(version: str, backend: str) -> None:
    """CMake leaves out an optional library that it does not find, and still succeeds."""
    info = dict(line.split(maxsplit=1) for line in output_of("slabflow", "info").splitlines())
    assert info["slabflow"] == sf.__version__ == version, info
    assert (info["CUDA"] != "not built") == (backend == "cuda"), info
    assert info["libtiff"][0].isdigit(), info
    assert {"zstd", "lz4", "blosc"} <= set(info["filters"].split(", ")), info


def check_python() -> None:
    impulse = np.zeros((9, 9))
    impulse[4, 4] = 1
    weights = np.exp(-0.5 * np.arange(-4, 5) ** 2)
    weights /= weights.sum()
    np.testing.assert_allclose(sf.gaussian_filter(impulse, 1).compute(), np.outer(weights, weights), rtol=1e-6)


def check_two_ranks() -> None:
    ramp = np.arange(1000.0)
    sf.save(ramp, "ramp.h5")
    Path("job.yaml").write_text(JOB)
    report = json.loads(output_of("mpirun", "-n", "2", "slabflow", "run", "job.yaml", "--json"))
    assert report["ranks"] == 2, report
    assert report["results"]["product"] == ramp @ ramp, report
    np.testing.assert_array_equal(sf.open("result.h5:/doubled").compute(), 2 * ramp)


if __name__ == "__main__":
    check_features(*sys.argv[1:])
    check_python()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        check_two_ranks()
    print("The installed slabflow works.")
