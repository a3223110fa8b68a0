"""Runs job files, and the jobs that lazy arrays stand for."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from .errors import JobError, RunError, without_place
from .exchange import Held, ResultLibrary, hold
from .session import RunOptions, engine, execute
from .steps import JobWriter


def plain(value: Any) -> Any:
    """A value of NumPy or pathlib, for JSON."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise JobError(f"{value!r} cannot be written as a value in a job; use numbers, text, lists or dictionaries")


def as_text(value: Any) -> str:
    """JSON is YAML too, but for its names of numbers that are not finite."""
    words = {"NaN": "nan", "Infinity": "inf", "-Infinity": "-inf"}
    spelt = json.loads(json.dumps(value, default=plain), parse_constant=words.get)
    return spelt if isinstance(spelt, str) else json.dumps(spelt, ensure_ascii=False)


def results_of(
    request: engine.RunRequest,
    held: Mapping[str, Held],
    options: RunOptions,
    into: ResultLibrary,
    shows_places: bool = True,
) -> dict[str, Any]:
    request.keeps_on_device = into.on_device
    results = execute(request, {name: one.array for name, one in held.items()}, options, shows_places)
    return {name: into.take(array, description) for name, array, description in results}


def run(
    job: str | os.PathLike[str] | Mapping[str, Any],
    params: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    keep: str | Iterable[str] = (),
    **options: Unpack[RunOptions],
) -> dict[str, Any]:
    """Runs a job as `slabflow run` does, and gives its scalars and the arrays that `keep` names.

    The job is a path, the text of a job file, or a dictionary. `params` overrides its params, and `inputs` gives arrays
    in place of its inputs.
    """
    request = engine.RunRequest()
    if isinstance(job, Mapping):
        request.file, request.text = "job", as_text(dict(job))
    elif isinstance(job, str) and ("\n" in job or ": " in job) and not os.path.exists(job):
        request.file, request.text = "job", job
    else:
        request.file = os.fspath(job)
    request.settings = [f"{name}={as_text(value)}" for name, value in (params or {}).items()]
    request.keep = [keep] if isinstance(keep, str) else list(keep)
    held = {name: hold(array) for name, array in (inputs or {}).items()}
    return results_of(request, held, options, ResultLibrary.of(options.get("into"), held.values()))


def run_written(writer: JobWriter, keep: list[str], options: RunOptions, for_dlpack: bool = False) -> dict[str, Any]:
    """With `for_dlpack`, arrays stay where the inputs are, and become those of no library."""
    request = engine.RunRequest()
    request.file, request.text, request.keep = "job", writer.text(), keep
    request.is_self_contained = not writer.touches_files
    raised: list[BaseException] = []
    request.functions = [lambda *given, call=call: call(raised, *given) for call in writer.functions]
    into = ResultLibrary.of(options.get("into"), writer.held.values())
    if for_dlpack:
        on_device = any(one.array.gpu is not None for one in writer.held.values())
        into = replace(into, library="", is_labelled=False, on_device=on_device)
    try:
        return results_of(request, writer.held, options, into, shows_places=False)
    except (JobError, RunError) as error:
        failure = raised[0] if raised else type(error)(without_place(str(error)))
    raise failure
