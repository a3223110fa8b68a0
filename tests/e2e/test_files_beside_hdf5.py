"""HDF5 datasets whose elements lie in raw files, or whose writer has not finished."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
from program import slow_job

VALUES = np.arange(300_000).reshape(300, 1000) % 1001


@pytest.mark.parametrize(
    "dtype", ["<u2", ">f8", h5py.enum_dtype({"low": 0, "high": 1}, ">i4")], ids=["u2", "f8", "enum"]
)
def test_raw_storage_is_found_beside_its_file(on_cpu, dtype):
    values = VALUES.astype(dtype)
    data, folder = values.tobytes(), on_cpu.folder / "scan"
    folder.mkdir()
    (folder / "first.bin").write_bytes(b"header" + data[:1001])
    (folder / "raw.bin").write_bytes(data[1001:])
    (on_cpu.folder / "raw.bin").write_bytes(bytes(len(data)))
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset(
            "a", values.shape, dtype, external=[("first.bin", 6, 1001), ("raw.bin", 0, h5py.h5f.UNLIMITED)]
        )
    on_cpu.assert_reads({"scan/a.h5": values}, select=np.s_[::3, 1:], ranks=3)

    (folder / "raw.bin").rename(on_cpu.folder / "raw.bin")
    on_cpu.assert_reads({"scan/a.h5": values})
    (on_cpu.folder / "raw.bin").write_bytes(data[1001:-1])
    assert "raw.bin, which is cut short" in on_cpu.refusal_of("scan/a.h5")
    (on_cpu.folder / "raw.bin").unlink()
    assert "raw.bin, which is missing" in on_cpu.refusal_of("scan/a.h5")


WRITER = """
import sys, time, h5py, numpy as np
file = h5py.File("live.h5", "w", libver="latest")
rows = file.create_dataset("a", (0, 500), "f4", maxshape=(None, 500), chunks=(4, 500), compression=sys.argv[1] or None)
file.swmr_mode = True
while True:
    rows.resize(len(rows) + 1, 0)
    rows[-1] = len(rows)
    rows.flush()
    if len(rows) == 10:
        print(flush=True)
        input()
    time.sleep(0.002)
"""


@pytest.fixture(params=["", "gzip"])
def writer(request, on_cpu):
    """It has flushed ten rows, and goes on adding rows once it is sent a line."""
    command = [sys.executable, "-c", WRITER, request.param]
    with subprocess.Popen(
        command, cwd=on_cpu.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdout.readline()
        yield process
        process.kill()


def rows_up_to(count):
    return np.repeat(np.arange(1, count + 1, dtype="f4")[:, None], 500, 1)


@pytest.mark.parametrize("killed", [False, True])
def test_the_rows_that_a_swmr_writer_has_flushed(on_cpu, writer, killed):
    if killed:
        writer.kill()
        writer.wait()
    layout = h5py.VirtualLayout((10, 500), "f4")
    layout[:] = h5py.VirtualSource("live.h5", "a", (10, 500))[0:10]
    with h5py.File(on_cpu.folder / "master.h5", "w") as file:
        file["link"] = h5py.ExternalLink("live.h5", "/a")
        file.create_virtual_dataset("virtual", layout)
    addresses = ["live.h5", "live.h5:/a", "master.h5:/link", "master.h5:/virtual"]
    for address in addresses:
        values, [warning] = on_cpu.read_input(address, ranks=2)
        assert (
            np.array_equal(values, rows_up_to(10))
            and "live.h5: another program opened this file for writing (in SWMR mode)" in warning
        )
    on_cpu.assert_reads(dict.fromkeys(addresses, rows_up_to(10)))


def test_a_file_may_grow_while_the_ranks_open_and_read_it(on_cpu, writer):
    writer.stdin.write(b"\n")
    job = slow_job(seconds=4) | {"inputs": {"a": "live.h5"}}
    on_cpu.run(job, ranks=3)
    values = on_cpu.read("out.h5")["b"]
    # The writer extends the dataset before it fills the row.
    assert len(values) > 10 and np.array_equal(values[:-1], rows_up_to(len(values) - 1))
