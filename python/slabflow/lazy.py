"""Arrays that stand for steps which have been checked, but have not run."""

import math
import operator
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .errors import JobError
from .exchange import hold
from .jobs import run_written
from .session import RunOptions, engine
from .steps import Formula, JobWriter, Result, Step, ancestors, checked, literal

Axes = int | str | tuple[int | str, ...] | list[int] | list[str] | None

FUNCTIONS = engine.elementwise_functions()
OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%"}
OPERATORS |= {"power": "**", "equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<=", "greater": ">"}
OPERATORS |= {"greater_equal": ">=", "logical_and": "and", "logical_or": "or"}
BITWISE = {"bitwise_and": "{} and {}", "bitwise_or": "{} or {}", "bitwise_xor": "{} != {}", "invert": "not {}"}
SYNONYMS = {"absolute": "abs", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2"}
SYNONYMS |= {"rint": "round", "conjugate": "conj"}
# The formula for each of NumPy's functions of elements that slabflow has.
TEMPLATES = {name: f"{name}({', '.join(['{}'] * count)})" for name, count in FUNCTIONS.items()}
TEMPLATES |= {theirs: TEMPLATES[ours] for theirs, ours in SYNONYMS.items()}
TEMPLATES |= {name: f"{{}} {sign} {{}}" for name, sign in OPERATORS.items()}
TEMPLATES |= {"negative": "-{}", "positive": "{}", "square": "{} ** 2", "logical_not": "not {}", **BITWISE}


def binary(name: str, reflected: bool = False) -> Callable[["Array", Any], "Array"]:
    def method(self: "Array", other: Any) -> "Array":
        return elementwise(name, other, self) if reflected else elementwise(name, self, other)

    return method


def reduction(name: str) -> Callable[..., "Array"]:
    def method(self: "Array", axis: Axes = None, dtype: DTypeLike | None = None, out: None = None, **more: Any) -> Any:
        refuse_out(out)
        return apply(name, [self], {"axes": axis, "dtype": dtype, **more})

    method.__name__ = name
    method.__doc__ = f"As slabflow.{name}, with NumPy's `axis` for its `axes`."
    return method


def refuse_out(out: object) -> None:
    if out is not None:
        raise JobError("a lazy array cannot be written into `out`; compute() it first")


class Array:
    """A lazy array. Its shape and type are known, and its values are computed when they are asked for."""

    def __init__(self, result: Result) -> None:
        self.result = result

    @property
    def shape(self) -> tuple[int | None, ...]:
        """A length that depends on data is None."""
        return tuple(self.result.description.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.result.description.dtype)

    @property
    def dims(self) -> tuple[str | None, ...]:
        """An axis that has no name has None."""
        return tuple(name or None for name in self.result.description.dims)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.known_length(axis) for axis in range(self.ndim))

    def known_length(self, axis: int) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        if (length := self.shape[axis]) is None:
            raise JobError("the length of this array depends on data; compute() it first")
        return length

    def __len__(self) -> int:
        return self.known_length(0)

    def __iter__(self) -> Iterator["Array"]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        lengths = ["?" if length is None else str(length) for length in self.shape]
        axes = [f"{name}: {length}" if name else length for name, length in zip(self.dims, lengths, strict=True)]
        return f"<slabflow.Array {self.result.step.stem} ({', '.join(axes)}) {self.dtype}>"

    def compute(self, **options: Unpack[RunOptions]) -> Any:
        """Runs the steps that it needs, and gives its values."""
        return values_of([self], options)[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(values_of([self], {"into": np})[0], dtype)

    def __dlpack__(self, *, stream: Any = None, copy: bool | None = None, **wishes: Any) -> Any:
        """The values are new and complete when this returns, so they need no copy, and no stream has to wait."""
        wants_the_host = wishes.get("dl_device") == (1, 0)
        values = self.__array__() if wants_the_host else values_of([self], {}, for_dlpack=True)[0]
        return values.__dlpack__(**wishes)

    def __dlpack_device__(self) -> tuple[int, int]:
        gpus = [step.entry.array.gpu for step in ancestors([self.result.step]) if step.section == "held"]
        return next(((2, gpu) for gpu in gpus if gpu is not None and self.shape), (1, 0))

    def item(self) -> Any:
        if any(length not in (1, None) for length in self.shape):
            raise JobError(
                f"{self!r} is not a single value, so it cannot become a Python number or bool; "
                "reduce it first, or compute() it"
            )
        return self.__array__().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any, **more: Any) -> Any:
        name = "divide" if function is np.true_divide else function.__name__
        if method != "__call__" or more or name not in TEMPLATES:
            raise JobError(
                f"slabflow cannot do this call of numpy.{name} on a lazy array; "
                "compute() the array first, or use map_blocks"
            )
        return elementwise(name, *operands)

    def __getitem__(self, key: Any) -> "Array":
        """Takes what NumPy does, with one list, array or mask at most."""
        items = list(key) if isinstance(key, tuple) else [key]
        places = [place for place, item in enumerate(items) if text_of_index(item) is None]
        if len(places) > 1:
            raise JobError("an index may hold only one list or array; index in several steps, as a[[0, 1]][:, [2, 3]]")
        if not places:
            return select(self, items)
        picks, items[places[0]] = items[places[0]], slice(None)
        picks = picks if isinstance(picks, Array) else as_operand(picks)
        if picks.dtype == bool and picks.ndim > 1:
            if len(items) > 1 or picks.shape != self.shape:
                raise JobError("a mask with several axes must have the shape of the array, and be the only index")
            return self.reshape(-1)[picks.reshape(-1)]
        # NumPy moves the picked axis to the front if a slice lies between it and an integer.
        others = [place for place, item in enumerate(items) if hasattr(item, "__index__")] + places
        if max(others) - min(others) >= len(others):
            raise JobError(
                "a slice cannot stand between an integer and a list in one index; "
                "index in two steps, as a[0][:, [1, 2]]"
            )
        before, after = items[: places[0]], items[places[0] + 1 :]
        kept = [sum(not hasattr(item, "__index__") for item in part) for part in (before, after)]
        axis = -1 - kept[1] if any(item is ... for item in before) else kept[0]
        options = {"where" if picks.dtype == bool else "indices": picks, "axis": axis}
        return only(apply("take", [select(self, items)], options))

    def astype(self, dtype: DTypeLike) -> "Array":
        """Rounds to nearest and saturates, where NumPy cuts and wraps."""
        entry = {"formula": self.result, "dtype": np.dtype(dtype).name}
        return only(lazy(Step("converted", "steps", entry, (self.result,))))

    def reshape(self, *shape: Any, order: str = "C") -> "Array":
        if order != "C":
            raise JobError("reshape supports only order='C'")
        return only(apply("reshape", [self], {"shape": list(np.ravel(shape))}))

    def transpose(self, *axes: Any) -> "Array":
        order = axes[0] if len(axes) == 1 else axes or None
        return only(apply("transpose", [self], {"axes": list(range(self.ndim))[::-1] if order is None else order}))

    def cumsum(self, axis: int | str | None = None, dtype: DTypeLike | None = None, out: None = None) -> "Array":
        refuse_out(out)
        line = self.reshape(-1) if axis is None and self.ndim > 1 else self
        return only(apply("cumsum", [line], {"axis": axis or 0, "dtype": dtype}))

    def clip(self, min: Any = None, max: Any = None, out: None = None) -> "Array":
        refuse_out(out)
        raised = self if min is None else elementwise("maximum", self, min)
        return raised if max is None else elementwise("minimum", raised, max)

    def argmin(self, axis: int | str | None = None, out: None = None) -> "Array":
        refuse_out(out)
        return several(apply("argmin", [self], {"axis": axis}))["index"]

    def argmax(self, axis: int | str | None = None, out: None = None) -> "Array":
        refuse_out(out)
        return several(apply("argmax", [self], {"axis": axis}))["index"]

    def any(self, axis: Axes = None, **more: Any) -> "Array":
        return (self != 0).max(axis, **more).astype(bool)

    def all(self, axis: Axes = None, **more: Any) -> "Array":
        return (self != 0).min(axis, **more).astype(bool)

    def __matmul__(self, other: Any) -> "Array":
        if self.ndim != 1:
            raise JobError("@ takes two arrays of one axis; slabflow.dot sums the products of any two of one shape")
        return only(apply("dot", [self, other], {}))

    def __neg__(self) -> "Array":
        return elementwise("negative", self)

    def __pos__(self) -> "Array":
        return self

    def __abs__(self) -> "Array":
        return elementwise("abs", self)

    def __invert__(self) -> "Array":
        return elementwise("invert", self)

    def conj(self) -> "Array":
        return elementwise("conj", self)

    @property
    def real(self) -> "Array":
        return elementwise("real", self)

    @property
    def imag(self) -> "Array":
        return elementwise("imag", self)

    @property
    def T(self) -> "Array":
        return self.transpose()

    sum, mean, var, std = reduction("sum"), reduction("mean"), reduction("var"), reduction("std")
    min, max = reduction("min"), reduction("max")
    __add__, __radd__ = binary("add"), binary("add", True)
    __sub__, __rsub__ = binary("subtract"), binary("subtract", True)
    __mul__, __rmul__ = binary("multiply"), binary("multiply", True)
    __truediv__, __rtruediv__ = binary("divide"), binary("divide", True)
    __floordiv__, __rfloordiv__ = binary("floor_divide"), binary("floor_divide", True)
    __mod__, __rmod__ = binary("remainder"), binary("remainder", True)
    __pow__, __rpow__ = binary("power"), binary("power", True)
    __and__, __rand__ = binary("bitwise_and"), binary("bitwise_and", True)
    __or__, __ror__ = binary("bitwise_or"), binary("bitwise_or", True)
    __xor__, __rxor__ = binary("bitwise_xor"), binary("bitwise_xor", True)
    __lt__, __le__, __gt__, __ge__ = binary("less"), binary("less_equal"), binary("greater"), binary("greater_equal")
    __eq__, __ne__ = binary("equal"), binary("not_equal")  # type: ignore[assignment]


class Results:
    """The results of a step that has several. Each is an attribute and an item, and they unpack in their order."""

    def __init__(self, arrays: dict[str, Array], step: Step | None = None) -> None:
        """`step` is given if a job can save these results under its name."""
        self._arrays = arrays
        self._step = step

    def keys(self) -> list[str]:
        return list(self._arrays)

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            raise JobError(f"there is no result {name!r} (valid: {', '.join(self._arrays)})")
        return self._arrays[name]

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_") or name not in self._arrays:
            raise AttributeError(f"there is no result '{name}' (valid: {', '.join(vars(self).get('_arrays', ()))})")
        return self._arrays[name]

    def __dir__(self) -> list[str]:
        return [*self._arrays, "compute", "keys"]

    def __iter__(self) -> Iterator[Array]:
        return iter(self._arrays.values())

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {array!r}" for name, array in self._arrays.items())

    def compute(self, **options: Unpack[RunOptions]) -> Any:
        """Gives a dictionary of their values."""
        return values_of([self], options)[0]


def lazy(step: Step) -> Array | Results:
    arrays = {name: Array(Result(step, name)) for name in checked(step).results}
    return arrays[""] if "" in arrays else Results(arrays, step)


def only(value: Array | Results) -> Array:
    if isinstance(value, Results):
        raise JobError(f"this step has several results; take one of {', '.join(f'.{name}' for name in value.keys())}")  # noqa: SIM118
    return value


def several(value: Array | Results) -> Results:
    return value if isinstance(value, Results) else Results({"": value})


def as_operand(value: Any) -> Array:
    if isinstance(value, Array | Results):
        return only(value)
    if isinstance(value, int | float | complex | np.number | np.bool_):
        return only(lazy(Step("number", "steps", Formula((term_of(value),)))))
    held = hold(value)
    return Array(Result(Step("array", "held", held, results={"": held.array.description})))


def term_of(value: Any) -> str | Result:
    """A number is written into a formula, and anything else is named there."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    return literal(value) if isinstance(value, int | float | complex) else as_operand(value).result


def elementwise(name: str, *operands: Any) -> Array:
    terms = [term_of(operand) for operand in operands]
    is_bool = [
        term in ("true", "false") if isinstance(term, str) else term.description.dtype == "bool" for term in terms
    ]
    if name in BITWISE and not all(is_bool):
        raise JobError("& | ^ and ~ take bools; put brackets around each comparison, as in (a > 0) & (b > 0)")
    texts = TEMPLATES[name].split("{}")
    if len(terms) != len(texts) - 1:
        raise JobError(f"{name} was given {len(terms)} arrays or numbers, but it takes {len(texts) - 1}")
    parts = (*(part for pair in zip(texts, terms, strict=False) for part in pair), texts[-1])
    return only(lazy(Step(name, "steps", Formula(parts), tuple(term for term in terms if isinstance(term, Result)))))


def entry_of(value: Any, operands: list[Result]) -> Any:
    """An option's value as a job holds it. The lazy arrays in it are added to `operands`."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, Array | Results):
        operands.append(only(value).result)
        return operands[-1]
    if isinstance(value, str | os.PathLike):
        return os.fspath(value).replace("${", "$${")
    if isinstance(value, Mapping):
        return {entry_of(str(key), []): entry_of(item, operands) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        return [entry_of(item, operands) for item in value]
    if hasattr(value, "tolist"):
        return entry_of(value.tolist(), operands)
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value


def apply(op: str, inputs: list[Any], options: Mapping[str, Any]) -> Array | Results:
    """Adds the step of an operation. Options that are None are left out."""
    operands: list[Result] = []
    entry = {"op": op, "input": [as_operand(one) for one in inputs] if len(inputs) != 1 else as_operand(inputs[0])}
    dtype = options.get("dtype")
    entry = entry_of({**entry, **options, "dtype": None if dtype is None else np.dtype(dtype).name}, operands)
    return lazy(Step(op.replace(".", "_"), "steps", entry, tuple(operands)))


def text_of_index(item: Any) -> str | None:
    """None for an item that picks by a list, an array or a mask."""
    if item is None or item is ...:
        return "None" if item is None else "..."
    if isinstance(item, list | range | Array) or np.ndim(item) > 0:
        return None
    try:
        if isinstance(item, slice):
            return ":".join(
                "" if end is None else str(operator.index(end)) for end in (item.start, item.stop, item.step)
            )
        if not isinstance(item, bool):
            return str(operator.index(item))
    except TypeError:
        pass
    raise JobError(f"an index is made of integers, slices, None, ... and one list or array, and not of {item!r}")


def select(array: Array, items: list[Any]) -> Array:
    # A selection of integers alone would be taken for a list that was meant to pick.
    ending = [] if any(item is ... for item in items) else ["..."]
    return only(apply("select", [array], {"select": ", ".join([*map(str, map(text_of_index, items)), *ending])}))


def values_of(values: list[Array | Results], options: RunOptions, for_dlpack: bool = False) -> list[Any]:
    groups = [{name: array.result for name, array in several(value)._arrays.items()} for value in values]
    results = [result for group in groups for result in group.values()]
    writer = JobWriter()
    writer.add(ancestors(result.step for result in results))
    found = run_written(writer, [writer.refer_to(result) for result in results], options, for_dlpack)
    named = [{name: found[writer.refer_to(result)] for name, result in group.items()} for group in groups]
    return [one.get("", one) for one in named]


@overload
def compute(value: Array | Results, /, **options: Unpack[RunOptions]) -> Any: ...
@overload
def compute(*values: Array | Results, **options: Unpack[RunOptions]) -> tuple[Any, ...]: ...
def compute(*values: Array | Results, **options: Unpack[RunOptions]) -> Any:
    """Computes lazy arrays in one job, so that what they share is read and computed once.

    It gives a tuple of their values, or for one array its value.
    """
    found = values_of([value if isinstance(value, Results) else as_operand(value) for value in values], options)
    return found[0] if len(found) == 1 else tuple(found)
