"""Where lazy arrays begin: in files, in memory, or in a formula."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .lazy import Array, as_operand, entry_of, lazy, only, term_of
from .steps import Formula, Result, Step

Address = str | os.PathLike[str]


def open(address: Address | Sequence[Address], **options: Any) -> Array:
    """Opens an array as a job's input does: "scan.h5:/data", "frames/*.tif", or a list of files. No element is read.

    The options are the other keys of an input, such as select, missing, join, dims and spacing.
    """
    if isinstance(address, str | os.PathLike):
        files: str | list[str] = absolute(address)
    else:
        files = [absolute(one) for one in address]
    if options.get("dtype") is not None:
        options["dtype"] = np.dtype(options["dtype"]).name
    return only(lazy(Step("file", "inputs", entry_of({"file": files, **options}, []))))


def absolute(address: Address) -> str:
    """The array is read later, perhaps from another working directory."""
    return os.path.join(os.getcwd(), os.path.expanduser(address))


def asarray(array: Any) -> Array:
    """Takes an array of NumPy, CuPy, PyTorch, JAX or xarray, or anything else with DLPack or a buffer.

    It is not copied, so a job sees the values that it has when the job runs.
    """
    return as_operand(array)


def formula(
    text: str, /, *, shape: int | Sequence[int] | None = None, dtype: DTypeLike | None = None, **names: Any
) -> Array:
    """A formula of the job format, in which the keywords name arrays and numbers.

    It reaches what has no function here: formula("index(0) * a", a=image), or formula("random(1)", shape=[99, 99]).
    """
    terms = {name: term_of(value) for name, value in names.items()}
    # A name that an opening bracket follows is a function, and one that = follows is a keyword.
    words = re.split(r"(?<![\w.])([A-Za-z_]\w*)\b(?!\s*\(|\s*=[^=])", text.replace("${", "$${"))
    parts = tuple(terms.get(word, word) if position % 2 else word for position, word in enumerate(words))
    entry = entry_of({"shape": shape, "dtype": None if dtype is None else np.dtype(dtype).name}, [])
    operands = tuple(part for part in parts if isinstance(part, Result))
    section = "steps" if shape is None else "inputs"
    return only(lazy(Step("formula", section, {"formula": Formula(parts), **entry}, operands)))  # type: ignore[arg-type]
