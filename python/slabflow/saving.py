"""Lazy arrays as the outputs of a job, which runs now or is submitted later."""

import os
import re
from collections.abc import Mapping
from typing import Any, cast

from .errors import JobError
from .jobs import run_written
from .lazy import Results, as_operand, entry_of, several
from .plugins import plugin_paths
from .session import RunOptions
from .steps import JobWriter, Result, Step, ancestors


def job_that_saves(arrays: Any, path: str | os.PathLike[str], options: Mapping[str, Any]) -> JobWriter:
    named: dict[str, Result | Step] = {}
    for name, value in (arrays if isinstance(arrays, Mapping) else {"data": arrays}).items():
        if isinstance(value, Results) and value._step is None:
            named |= {f"{name}/{part}": array.result for part, array in several(value)._arrays.items()}
        else:
            named[name] = value._step if isinstance(value, Results) and value._step else as_operand(value).result
    # A step is called by the user's name for it. Where that cannot be, the array is saved under another path.
    chosen: dict[Step, str] = {}
    for name, one in named.items():
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and (isinstance(one, Step) or not one.name):
            chosen.setdefault(one if isinstance(one, Step) else one.step, name)
    writer = JobWriter(chosen, named)
    writer.add(ancestors(one if isinstance(one, Step) else one.step for one in named.values()))
    saved: list[Any] = []
    for name, one in named.items():
        own = writer.name_of(one) if isinstance(one, Step) else writer.refer_to(one)
        if own != name and isinstance(one, Result):
            is_name = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
            alias = name if is_name else writer.new_name("saved")
            writer.sections["steps"][alias], own = own, alias
        saved.append(own if own == name else {entry_of(name, []): own})
    writer.sections["outputs"][entry_of(os.path.expanduser(path), [])] = {"save": saved, **entry_of(options, [])}
    return writer


def save(arrays: Any, path: str | os.PathLike[str], **options: Any) -> None:
    """Writes a dictionary of arrays, or one array, to a file in the format that its extension names.

    It takes the options of a run, such as force and comm, and those of that format, such as compression. The arrays
    stream through memory, so they may have any size.
    """
    of_run = {name: options.pop(name) for name in RunOptions.__annotations__ if name in options}
    run_written(job_that_saves(arrays, path, options), [], cast(RunOptions, of_run))


def to_yaml(
    arrays: Any, path: str | os.PathLike[str], *, slurm: Mapping[str, Any] | None = None, **options: Any
) -> str:
    """Gives the text of the job that `save` would run, for `slabflow submit`. `slurm` becomes that section of it."""
    writer = job_that_saves(arrays, path, options)
    writer.sections["slurm"] = entry_of(slurm or {}, [])
    text = writer.text()
    if writer.functions:
        raise JobError(
            "a job file cannot hold the Python function of map_blocks; "
            "to use several ranks, start this script under mpirun and pass comm=MPI.COMM_WORLD"
        )
    if writer.held:
        raise JobError("a job file cannot hold an array that is in memory; save it, and open that file")
    return text + (f"plugins: {writer.encode(entry_of(plugin_paths, []))}\n" if plugin_paths else "")
