"""Runs the program as a user would."""

import functools
import json
import os
import subprocess
from pathlib import Path

import h5py
import yaml
from cases import assert_same_bits

ROOT = Path(__file__).resolve().parents[2]
JOBS = ROOT / "jobs"
BUILD = Path(os.environ.get("SLABFLOW_BUILD", ROOT / "build"))
EXECUTABLE = BUILD / "bin" / "slabflow"
FAULTY = BUILD / "lib" / "tests" / "faulty.so"
OUTSIDE = BUILD / "outside"
INSTALLED = OUTSIDE / "moved here"
SANITIZED = bool(os.environ.get("SLABFLOW_SANITIZE"))
LAUNCHER_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


@functools.cache
def has_gpu():
    return "GPU 0" in subprocess.run([EXECUTABLE, "info"], capture_output=True, text=True, check=True).stdout


def read_arrays(path):
    """Every saved array of an output, by its name in the job."""
    arrays = {}

    def collect(name, item):
        if isinstance(item, h5py.Dataset) and not name.startswith("slabflow/"):
            arrays[name.replace("/", ".")] = item[()]

    with h5py.File(path) as file:
        file.visititems(collect)
    return arrays


def ranks_of(pid):
    """Some launchers have a proxy between themselves and the ranks."""
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return []
    return [rank for child in children for rank in ranks_of(int(child))] or [pid]


def slow_job(seconds, **options):
    """It takes so long on one thread, until a file called hurry appears."""
    return {
        "plugins": [str(FAULTY)],
        "inputs": {"a": {"formula": "index()", "shape": [4000, 500], "dtype": "float32"}},
        "steps": {
            "b": {"op": "faulty.copy", "input": "a", "seconds_per_row": seconds / 4000, **options},
            "total": "sum(b)",
        },
        "outputs": {"out.h5": "b"},
    }


def text_of_index(item):
    if isinstance(item, slice):
        return ":".join("" if part is None else str(part) for part in (item.start, item.stop, item.step))
    return "..." if item is ... else str(item)


class Program:
    def __init__(self, folder, backend):
        self.folder = folder
        self.backend = backend

    def start(self, *arguments, ranks=1, environment=None, program=EXECUTABLE, on_last_rank=None, **more):
        """`on_last_rank` is a line for the shell that starts that rank, with the command as its arguments."""
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
        if on_last_rank:
            is_last = f"((${{OMPI_COMM_WORLD_RANK:-${{PMI_RANK:-0}}}} == {ranks - 1}))"
            launcher += ["bash", "-c", f'if {is_last}; then {on_last_rank}; fi; exec "$@"', "bash"]
        return subprocess.Popen(
            [*launcher, program, *map(str, arguments)],
            cwd=self.folder,
            env={**LAUNCHER_SETTINGS, **os.environ, **(environment or {})},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **more},
        )

    def command(self, *arguments, status=0, **more):
        with self.start(*arguments, **more) as process:
            try:
                stdout, stderr = process.communicate(timeout=240)
            except subprocess.TimeoutExpired:
                process.terminate()
                raise
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def job_file(self, job):
        """Takes a path, text or a dictionary."""
        if isinstance(job, Path):
            return job
        (self.folder / "job.yaml").write_text(job if isinstance(job, str) else yaml.safe_dump(job, sort_keys=False))
        return "job.yaml"

    def run(self, job, *arguments, **more):
        if isinstance(job, Path) and job.parent == JOBS and "SLABFLOW_RANKS" in os.environ:
            more["ranks"] = int(os.environ["SLABFLOW_RANKS"])
        return self.command("run", self.job_file(job), "--backend", self.backend, *arguments, **more)

    def report(self, job, *arguments, **more):
        return json.loads(self.run(job, "--json", *arguments, **more).stdout)

    def plan(self, job, *arguments):
        return json.loads(
            self.command("check", self.job_file(job), "--json", "--backend", self.backend, *arguments).stdout
        )

    def write(self, name, arrays, **options):
        with h5py.File(self.folder / name, "w") as file:
            for dataset, array in arrays.items():
                file.create_dataset(dataset, data=array, **options)

    def damage_chunk(self, name, dataset, number):
        with h5py.File(self.folder / name) as file:
            chunk = file[dataset].id.get_chunk_info(number)
        with open(self.folder / name, "r+b") as file:
            file.seek(chunk.byte_offset + chunk.size // 2)
            file.write(b"damage")

    def read(self, name):
        return read_arrays(self.folder / name)

    def job_of(self, inputs, steps, save=None):
        self.write("in.h5", inputs)
        return {
            "inputs": {name: f"in.h5:/{name}" for name in inputs},
            "steps": steps,
            "outputs": {"out.h5": save or list(steps)},
        }

    def compute(self, inputs, steps, *arguments, save=None, **more):
        """Runs steps over NumPy arrays, and gives their results."""
        self.run(self.job_of(inputs, steps, save), "--force", *arguments, **more)
        return self.read("out.h5")

    def assert_reads(self, inputs, *arguments, select=None, **more):
        """`inputs` gives the array that each address should be read as, in value, shape and type."""
        items = select if isinstance(select, tuple) else (select,)
        options = {"select": ", ".join(map(text_of_index, items))} if select else {}
        job = {"inputs": {f"a{i}": {"file": address, **options} for i, address in enumerate(inputs)}}
        job["outputs"] = {"read.h5": list(job["inputs"])}
        self.run(job, "--force", *arguments, **more)
        read = self.read("read.h5")
        for i, (address, whole) in enumerate(inputs.items()):
            expected = whole[select] if select else whole
            dtype = "f4" if expected.dtype.char == "e" else expected.dtype.newbyteorder("=")
            assert_same_bits(read[f"a{i}"], expected.astype(dtype), address)

    def read_input(self, address, ranks=1, **options):
        """Gives the array, and the warnings of the run."""
        job = {"inputs": {"a": {"file": address, **options}}, "outputs": {"read.h5": "a"}}
        said = self.run(job, "--force", ranks=ranks).stderr
        return self.read("read.h5")["a"], [line for line in said.splitlines() if line.startswith("warning: ")]

    def refusal_of(self, address):
        job = self.job_file({"inputs": {"a": address}, "outputs": {"read.h5": "a"}})
        return self.command("check", job, status=2).stderr

    def inspect(self, file):
        return {array["path"]: array for array in json.loads(self.command("inspect", file, "--json").stdout)["arrays"]}

    def files(self):
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file())
