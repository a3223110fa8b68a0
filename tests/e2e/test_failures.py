"""A failure ends every rank at once, and leaves no output and no litter."""

import resource
import signal
import time

import numpy as np
import pytest
from program import JOBS, slow_job

SMALL_BLOCKS = ["--memory", "1M", "--threads", "1"]


@pytest.mark.parametrize("ranks, row", [(1, 0), (4, 3000)])
def test_a_plugin_that_fails(on_cpu, ranks, row):
    start = time.monotonic()
    said = on_cpu.run(slow_job(200, row=row), *SMALL_BLOCKS, ranks=ranks, status=1).stderr
    assert time.monotonic() - start < 15
    assert said.count("b (faulty.copy): this row is cursed") == 1
    assert on_cpu.files() == ["job.yaml"]


def test_a_rank_that_is_killed(on_cpu):
    start = time.monotonic()
    on_cpu.run(slow_job(200, row=3000, fault="die"), *SMALL_BLOCKS, ranks=4, status=128 + signal.SIGKILL)
    assert time.monotonic() - start < 15
    assert "out.h5" not in on_cpu.files()


def test_a_log_shows_progress_and_an_interrupt_leaves_nothing(on_cpu):
    with on_cpu.start(
        "run",
        on_cpu.job_file(slow_job(200)),
        "--backend",
        "cpu",
        *SMALL_BLOCKS,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert next(line for line in process.stderr if "done" in line).endswith(" left\n")
        assert ".out.h5.unfinished/partial" in on_cpu.files() and "out.h5" not in on_cpu.files()
        process.send_signal(signal.SIGINT)
    assert on_cpu.files() == ["job.yaml"]


def test_a_disk_with_no_room(on_cpu):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (32 << 20, 32 << 20))

    (on_cpu.folder / "image_mean.h5").write_text("an earlier result")
    said = on_cpu.run(JOBS / "image_mean.yaml", "--force", "--quiet", status=1, preexec_fn=limit_files).stderr
    assert "image_mean.h5: File too large" in said and said.count("\n") == 1
    assert on_cpu.files() == ["image_mean.h5"]
    assert (on_cpu.folder / "image_mean.h5").read_text() == "an earlier result"


def test_an_output_is_replaced_only_by_force(on_cpu):
    (on_cpu.folder / "vector_add.h5").write_text("precious")
    assert "--force" in on_cpu.run(JOBS / "vector_add.yaml", status=2).stderr
    assert (on_cpu.folder / "vector_add.h5").read_text() == "precious"
    on_cpu.run(JOBS / "vector_add.yaml", "--force")
    assert on_cpu.read("vector_add.h5")["total"][3] == 12


def test_an_input_is_never_replaced_even_through_a_link(on_cpu):
    job = on_cpu.job_of({"a": np.ones(3)}, {"b": "a + 1"})
    (on_cpu.folder / "out.h5").symlink_to("in.h5")
    assert "is an input" in on_cpu.run(job, "--force", status=2).stderr


def test_a_failure_after_the_arrays_are_written(slabflow):
    job = slabflow.job_of({"a": np.full(4, 2**62)}, {"b": "a - 1", "total": "sum(b)"})
    assert "does not fit int64" in slabflow.run(job, status=1, ranks=2).stderr
    assert slabflow.files() == ["in.h5", "job.yaml"]
