"""Takes the arrays of other libraries, and gives results back as theirs."""

import importlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from .errors import JobError
from .session import engine

# By the package that defines an array's class, the module whose from_dlpack makes such arrays.
LIBRARIES = {"cupy": "cupy", "torch": "torch", "jax": "jax.numpy", "jaxlib": "jax.numpy"}
ATTRIBUTES = ("units", "long_name", "calendar")


@dataclass(frozen=True)
class Held:
    """An array in memory, and the kind of array that its owner would like back."""

    array: engine.HeldArray
    library: str
    is_labelled: bool


def as_numpy(value: Any) -> Any:
    """An array with elements that the engine can read where they lie."""
    array = np.asarray(memoryview(value) if isinstance(value, bytes) else value)
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise JobError(
            f"an array must hold numbers of up to 64 bits, but this {type(value).__name__} has {array.dtype}"
        )
    if type(value) is not np.ndarray and isinstance(value, np.ma.MaskedArray):
        raise JobError("a masked array would lose its mask; give it as array.filled(numpy.nan)")
    dtype = np.dtype("float32") if array.dtype.char == "e" else array.dtype.newbyteorder("=")
    has_whole_strides = all(stride % array.itemsize == 0 for stride in array.strides)
    return np.require(array, dtype, ["A"] if has_whole_strides else ["A", "C"])


def hold(value: Any) -> Held:
    xarray = sys.modules.get("xarray")
    if xarray is not None and isinstance(value, xarray.DataArray):
        held = hold(value.data)
        describe_as(value, held.array, xarray)
        return Held(held.array, held.library, True)
    library = LIBRARIES.get(type(value).__module__.partition(".")[0], "numpy")
    if library == "torch":
        value = value.detach().resolve_conj().resolve_neg()
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        value = as_numpy(value)
    try:
        return Held(engine.HeldArray(value), library, False)
    except TypeError:
        raise JobError(f"this {type(value).__name__} does not give its memory through DLPack") from None


def describe_as(labelled: Any, array: engine.HeldArray, xarray: ModuleType) -> None:
    """Coordinates that are dates become numbers, as in a netCDF file. Those that are text are left out."""
    array.set_attributes(*(str(labelled.attrs.get(name, "")) for name in ATTRIBUTES))
    for axis, name in enumerate(labelled.dims):
        if "/" in str(name) or str(name).startswith("."):
            raise JobError(f"'{name}' cannot name an axis, since files would take it for a path; rename it")
        array.name_axis(axis, str(name))
        if name not in labelled.coords:
            continue
        coordinates = labelled[name].variable.to_base_variable()
        if coordinates.dtype.kind in "MmO" and coordinates.size and not isinstance(coordinates.values[0], str | tuple):
            coordinates = xarray.conventions.encode_cf_variable(coordinates)
        if coordinates.dtype.kind in "iuf":
            texts = {str(key): value for key, value in coordinates.attrs.items() if isinstance(value, str)}
            array.set_coordinates(axis, as_numpy(coordinates.values), texts)


@dataclass(frozen=True)
class ResultLibrary:
    """The kind of array that results become. With no library, they only offer DLPack."""

    library: str
    is_labelled: bool
    on_device: bool

    @staticmethod
    def of(into: ModuleType | None, inputs: Iterable[Held]) -> "ResultLibrary":
        """Unless `into` names a library, it is that of the first input on a GPU, or else of the first in memory."""
        held = sorted(inputs, key=lambda one: one.array.gpu is None)
        library = held[0].library if held else "numpy"
        on_device = bool(held) and held[0].array.gpu is not None and library != "numpy"
        if into is None:
            return ResultLibrary(library, any(one.is_labelled for one in held), on_device)
        name = getattr(into, "__name__", "")
        if name in ("numpy", "xarray"):
            return ResultLibrary("numpy", name == "xarray", False)
        if (library := LIBRARIES.get(name.partition(".")[0], "")) == "":
            raise JobError(f"into must be one of the modules numpy, xarray, cupy, torch and jax, and not {into!r}")
        return ResultLibrary(library, False, True)

    def take(self, result: Any, description: engine.Description | None) -> Any:
        """A scalar, which has no description, becomes NumPy's."""
        if not self.library:
            return result
        if description is None:
            return np.asarray(result)[()]
        library = importlib.import_module(self.library)
        if self.library == "numpy" or (self.library == "cupy" and result.__dlpack_device__()[0] == 1):
            values = library.asarray(np.asarray(result))
        else:
            values = library.from_dlpack(result)
        return as_labelled(values, description) if self.is_labelled else values


def as_labelled(values: Any, description: engine.Description) -> Any:
    xarray = importlib.import_module("xarray")
    names = description.dims
    dims = [name if name and names.index(name) == axis else f"dim_{axis}" for axis, name in enumerate(names)]
    found = {name: description.coordinates(axis) for axis, name in enumerate(dims)}
    encoded = {name: (name, np.asarray(one[0]), one[1]) for name, one in found.items() if one is not None}
    attributes = {name: text for name, text in zip(ATTRIBUTES, description.attributes, strict=True) if text}
    coordinates = xarray.decode_cf(xarray.Dataset(coords=encoded), decode_timedelta=False).coords
    return xarray.DataArray(values, coordinates, dims, attrs=attributes)
