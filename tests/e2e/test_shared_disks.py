"""Writing from several nodes, as far as one machine can show it."""

import shutil
import subprocess

import numpy as np
import pytest

RAMP = {"formula": "index()", "shape": [1500, 2000], "dtype": "int32"}


def assert_holds_the_ramp(program, name):
    assert np.array_equal(program.read(name)["a"].ravel(), np.arange(1500 * 2000))


@pytest.mark.parametrize("algorithm", ["dynamic_gen2", "vulcan"])
def test_mpi_io_where_some_ranks_write_for_the_others(on_cpu, algorithm):
    as_on_lustre = {"OMPI_MCA_io_ompio_num_aggregators": "2", "OMPI_MCA_fcoll": algorithm}
    job = {"inputs": {"a": RAMP}, "outputs": {"out.h5": {"save": "a", "write": "mpi-io"}}}
    on_cpu.run(job, "--memory=8M", ranks=4, environment=as_on_lustre)
    assert_holds_the_ramp(on_cpu, "out.h5")


@pytest.mark.parametrize("pointers", ["sm", "lockedfile"])
def test_mpi_io_to_a_long_path(on_cpu, pointers):
    name = f"{'deep' * 50}/a:b/{'deeper' * 40}/{'long' * 50}.h5"
    job = {"inputs": {"a": RAMP}, "outputs": {name: {"save": "a", "write": "mpi-io"}}}
    on_cpu.run(job, ranks=2, environment={"OMPI_MCA_sharedfp": pointers})
    assert_holds_the_ramp(on_cpu, name)
    assert on_cpu.files() == [name, "job.yaml"]


@pytest.fixture
def two_nodes(on_cpu):
    """Two mounts of the folder, each of which remembers for 30 s that a name was absent, as NFS does."""
    mounts = [on_cpu.folder / name for name in ("first", "second")]
    (on_cpu.folder / "server").mkdir()
    for mount in mounts:
        mount.mkdir()
        command = ["bindfs", "-o", "negative_timeout=30", on_cpu.folder / "server", mount]
        if not shutil.which("bindfs") or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("bindfs cannot mount")
    on_cpu.folder = mounts[0]
    yield mounts
    subprocess.run(["umount", "--lazy", *mounts], check=True)


@pytest.mark.parametrize("looked_before", [False, True])
def test_a_node_that_remembers_absent_names(on_cpu, two_nodes, looked_before):
    if looked_before:
        assert not any((two_nodes[1] / name).exists() for name in ("new/er", "spill", ".out.txt.unfinished"))
    job = {
        "inputs": {"a": RAMP, "b": RAMP | {"shape": [4, 5]}},
        "outputs": {"new/er/out.h5": ["a", "loop"], "out.txt": "b"},
    }
    job["steps"] = {"loop": {"op": "iterate", "state": {"u": "a"}, "next": {"u": "u"}, "times": 1}}
    on_cpu.run(job, "--memory=2M", "--scratch=spill", ranks=3, on_last_rank="cd ../second")
    assert_holds_the_ramp(on_cpu, "new/er/out.h5")
    assert np.array_equal(np.loadtxt(two_nodes[1] / "out.txt").ravel(), np.arange(20))
    assert (two_nodes[1] / "new/er/out.h5").exists()
