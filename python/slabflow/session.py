"""The engine of this process, which keeps its plugins, its GPU context, its kernels and its buffers between calls."""

import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypedDict

from .errors import JobError, JobWarning, without_place
from .progress import ProgressLine

try:
    from . import _engine as engine
except ImportError as missing:
    raise ImportError(
        f"slabflow cannot load a library that it was built with: {missing}. Load the modules or the conda environment "
        "that it was built in, or build it for this machine with: pip install --force-reinstall --no-binary slabflow "
        "FOLDER_OR_GIT_URL"
    ) from None

__all__ = ["RunOptions", "engine", "execute", "free_memory", "inside_a_block", "session", "turn"]

session = engine.Session(str(Path(__file__).parent / "lib" / "slabflow" / "plugins"))
# Runs take turns, since each uses the whole machine.
turn = threading.RLock()
# The thread whose turn it is could come back into the engine from a function that the engine calls.
engine_is_free = threading.Lock()
# It has the attribute `running` in a thread that is inside a function of map_blocks.
inside_a_block = threading.local()


class RunOptions(TypedDict, total=False):
    """What `run`, `compute` and `save` take beside their own arguments."""

    backend: Literal["auto", "cuda", "cpu"]
    memory: str | int | None
    threads: int | None
    scratch: str | os.PathLike[str] | None
    force: bool
    comm: Any
    progress: bool | Callable[[float, str], object] | None
    into: ModuleType | None


def handle_of(comm: Any) -> int | None:
    if comm is None:
        return None
    if not hasattr(comm, "py2f") or not comm or comm.Is_inter():
        raise JobError(f"comm must be a communicator of mpi4py, such as MPI.COMM_WORLD, and not {comm!r}")
    return int(comm.py2f())


def level_of_the_user() -> int:
    """The stack level, for a warning in the caller, of the first code outside this package."""
    modules = (frame.f_globals.get("__package__") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return next((level for level, package in enumerate(modules, 1) if package != __package__), 1)


def execute(
    request: engine.RunRequest, inputs: Mapping[str, engine.HeldArray], options: RunOptions, shows_places: bool = True
) -> Sequence[tuple[str, Any, engine.Description | None]]:
    """Completes a request and runs it. Warnings show places only in a job that the user has written."""
    if unknown := options.keys() - RunOptions.__optional_keys__:
        raise JobError(f"unknown option '{min(unknown)}' (valid: {', '.join(RunOptions.__annotations__)})")
    if getattr(inside_a_block, "running", False):
        raise JobError("a function of map_blocks cannot run a job; apply slabflow's operations before or after it")
    request.inputs = dict(inputs)
    request.backend = options.get("backend", "auto")
    if (memory := options.get("memory")) is not None:
        request.memory = str(memory)
    if (threads := options.get("threads")) is not None:
        request.threads = threads
    request.scratch = os.fspath(options.get("scratch") or "")
    request.force = bool(options.get("force"))
    if (handle := handle_of(options.get("comm"))) is not None:
        request.comm = handle
    speaks = handle is None or options["comm"].Get_rank() == 0
    progress = options.get("progress")
    with turn, ProgressLine(False if callable(progress) or not speaks else progress) as line:
        if not engine_is_free.acquire(blocking=False):
            raise JobError("a progress function or a signal handler cannot run a job while another is running")
        try:
            request.on_progress = progress if callable(progress) else line.show
            results, said = session.run(request)
        finally:
            engine_is_free.release()
    for warning in said if speaks else ():
        warnings.warn(warning if shows_places else without_place(warning), JobWarning, stacklevel=level_of_the_user())
    return results


def free_memory() -> None:
    """Frees the buffers that slabflow keeps for its next run: up to an eighth of a GPU, and 256 MiB on the CPU."""
    with turn:
        session.free_idle_buffers()
