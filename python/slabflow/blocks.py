"""A user's function as an operation."""

import importlib
import importlib.util
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .errors import JobError
from .lazy import Array, apply, as_operand, only
from .session import inside_a_block
from .steps import Function


def map_blocks(
    function: Callable[..., Any],
    *arrays: Any,
    reach: int | Sequence[int] | Mapping[str, int] = 0,
    dtype: DTypeLike | None = None,
    mode: str | Sequence[Any] | None = None,
    cval: Any = None,
    gpu: bool = True,
) -> Array:
    """Applies a function to blocks of arrays that have one shape, and puts its results together.

    The function gets a block of each array, with a halo of `reach` elements on both sides of each axis. It gives an
    array of that shape, whose halo is dropped. Beyond the edges, `mode` and `cval` hold as for filters. The result has
    the type `dtype`, or that of the first array.

    Blocks are NumPy's on the CPU. On a GPU they are CuPy's, unless `gpu` is false or CuPy is not installed. Several
    threads may call the function at once, and it must give an element the same bits in whatever block that comes.
    """
    if not callable(function) or not arrays:
        raise JobError("map_blocks takes a function, and then one array or more")
    inputs = [as_operand(array) for array in arrays]
    op = "python.map_blocks" if gpu and importlib.util.find_spec("cupy") else "python.map_host_blocks"
    gives = np.dtype(inputs[0].dtype if dtype is None else dtype).name
    options = {"function": Function(Kernel(function)), "reach": reach, "gives": gives, "mode": mode, "cval": cval}
    return only(apply(op, inputs, options))


class Kernel:
    """What the engine calls. Its arrays last only for that call, so the function sees copies, and no traceback may
    keep a frame that holds them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(
        self, raised: list[BaseException], blocks: list[Any], output: Any, reach: list[int], stream: int | None
    ) -> str | None:
        """Adds an exception to `raised`, and gives its text for the other ranks."""
        inside_a_block.running = True
        try:
            library = np if stream is None else importlib.import_module("cupy")
            view = np.asarray if stream is None else library.from_dlpack
            with nullcontext() if stream is None else library.cuda.ExternalStream(stream):
                copies = [view(block).copy() for block in blocks]
                result = library.asarray(self.function(*copies))
                check(result, copies[0].shape, view(output).dtype)
                inner = tuple(slice(width, length - width) for width, length in zip(reach, result.shape, strict=True))
                check_range(result[inner], view(output).dtype)
                view(output)[...] = result[inner]
                if stream is not None:
                    library.cuda.get_current_stream().synchronize()
            return None
        except BaseException as error:
            raised.append(error)
            return "its function raised an exception:\n" + "".join(traceback.format_exception(error))
        finally:
            inside_a_block.running = False
            blocks.clear()
            del output


def check(result: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if result.shape != shape:
        raise JobError(
            f"the function of map_blocks must return the shape that it was given, {shape}, which includes the halo, "
            f"but it returned {result.shape}"
        )
    if not np.can_cast(result.dtype, dtype, "same_kind") and not (result.dtype.kind == "i" and dtype.kind == "u"):
        raise JobError(f"the function returned {result.dtype}, which does not fit {dtype}; give map_blocks a dtype")


def check_range(values: Any, dtype: np.dtype[Any]) -> None:
    """Refuses integers that an assignment would wrap around."""
    if dtype.kind not in "iu" or np.can_cast(values.dtype, dtype):
        return
    for end in int(values.min()), int(values.max()):
        if not np.iinfo(dtype).min <= end <= np.iinfo(dtype).max:
            raise JobError(f"the function returned {end}, which does not fit {dtype}; give map_blocks a wider dtype")
