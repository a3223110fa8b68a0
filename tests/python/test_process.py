"""slabflow as one library among others in a process."""

import os
import pty
import signal
import sys
import threading
import time

import numpy as np
import pytest
import slabflow as sf
from program import ROOT, Program, slow_job

USES = {
    "h5py": "with h5py.File('a.h5', 'w') as file: file['a'] = [1, 2]",
    "netCDF4": "with netCDF4.Dataset('a.nc', 'w') as file: file.createDimension('x', 2); file.createVariable('a', 'i4', 'x')[:] = 3",  # noqa: E501
    "mpi4py.MPI": "assert mpi4py.MPI.COMM_WORLD.allreduce(1) == 1",
    "slabflow": "slabflow.save({'a': slabflow.formula('7', shape=2)}, 'own.h5', backend='cpu')",
}


@pytest.mark.parametrize("order", [list(USES), list(USES)[::-1]], ids=["last", "first"])
def test_it_shares_a_process_with_wheels(script, order):
    for name in order:
        pytest.importorskip(name.split(".")[0])
    lines = [f"import {name}\n{USES[name]}" for name in order]
    lines += [
        "total = slabflow.open('a.h5:/a') + slabflow.open('a.nc:/a')",
        "slabflow.save({'total': total}, 'total.nc', comm=mpi4py.MPI.COMM_WORLD, backend='cpu')",
        "print(h5py.File('own.h5')['a'][:].tolist(), netCDF4.Dataset('total.nc')['total'][:].tolist())",
    ]
    done = script("\n".join(lines))
    assert (done.stdout, done.stderr) == ("[7, 7] [4, 5]\n", "")


def test_alone_it_leaves_mpi_and_the_environment_alone(script):
    pytest.importorskip("mpi4py")
    text = """
import subprocess, mpi4py, slabflow as sf
before = subprocess.check_output("env")
sf.save({"a": sf.formula("1", shape=9)}, "a.h5", backend="cpu")
assert subprocess.check_output("env") == before
mpi4py.rc.initialize = False
from mpi4py import MPI
print(MPI.Is_initialized())
"""
    assert script(text).stdout == "False\n"


def test_other_threads_go_on_during_a_run():
    ticks, done = [], threading.Event()

    def tick():
        while not done.wait(0.01):
            ticks.append(sf.asarray([1, 2]) + 1)

    thread = threading.Thread(target=tick)
    thread.start()
    sf.run(slow_job(1), backend="cpu", threads=1)
    done.set()
    thread.join()
    assert len(ticks) > 20


def endless_loop():
    return sf.iterate(lambda u: {"u": u + 0.1 * sf.laplace(u)}, {"u": np.eye(200)}, 10**9).u


@pytest.mark.parametrize("work", ["a pass", "a loop", "a function"])
def test_ctrl_c_stops_a_run_and_leaves_the_session_usable(backend, work, tmp_path):
    slowly = sf.map_blocks(lambda block: time.sleep(0.05) or block, sf.formula("1", shape=[9999, 9999]), gpu=False)
    threading.Timer(1.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        if work == "a pass":
            sf.run(slow_job(60), backend=backend, memory="1M")
        else:
            sf.save({"a": endless_loop() if work == "a loop" else slowly}, "out.h5", backend=backend, memory="4M")
    assert time.monotonic() - start < 10
    assert list(tmp_path.iterdir()) == []
    assert sf.sum([1, 2, 3]).compute(backend=backend) == 6


def test_progress_shows_in_a_terminal_and_not_in_a_log(script, tmp_path):
    text = f"import slabflow\nslabflow.run({slow_job(1.5)}, backend='cpu', threads=1, memory='1M', force=True)"
    assert script(text).stderr == ""
    screen, terminal = pty.openpty()
    Program(tmp_path, "cpu").command("script.py", program=sys.executable, stderr=terminal)
    assert os.read(screen, 1 << 16).decode().count("% done") > 1


def test_the_notebook_runs_and_shows_progress():
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    notebook = nbformat.read(ROOT / "docs" / "scan_to_table.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell(f"sf.run({slow_job(1.5)}, threads=1, memory='1M');"))
    nbclient.execute(notebook)
    assert "% done" in "".join(output.get("text", "") for output in notebook.cells[-1].outputs)
    # The notebook's sample has three beads, with these radii and this attenuation.
    table = np.sort(np.genfromtxt("beads.csv", delimiter=",", names=True), order="area")
    np.testing.assert_allclose(table["equivalent_diameter"] / 2, [6, 9, 12], atol=0.5)
    np.testing.assert_allclose(table["mean"], 0.02, rtol=0.15)


def test_a_progress_function_cannot_start_a_run():
    def slowly(block):
        time.sleep(0.05)
        return block

    slow = sf.map_blocks(slowly, np.ones((64, 4096)), gpu=False)
    with pytest.raises(sf.JobError, match="while another is running"):
        slow.compute(memory="400K", backend="cpu", progress=lambda *_: sf.sum(np.ones(3)).compute())
    assert sf.sum(np.ones(3)).compute() == 3
