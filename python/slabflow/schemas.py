"""Makes the function for an operation from its schema."""

import inspect
import keyword
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .errors import JobError
from .lazy import Array, Results, apply, as_operand, elementwise

# An array of weights up to this size is written into the job, so that to_yaml can hold it.
MOST_WRITTEN_ELEMENTS = 4096
TYPES = {"integer": "int", "real": "float", "flag": "bool", "axis": "int | str", "text": "str"}
Parameter = inspect.Parameter


class Source(str):
    """Text that a signature shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Option:
    name: str
    takes: str
    default: str
    help: str
    kind: str
    takes_several: bool
    choices: str

    @property
    def keyword(self) -> str:
        name = re.sub(r"\W|^(?=\d)", "_", self.name)
        return name + "_" if keyword.iskeyword(name) else name

    def parameter(self, kind: Any) -> Parameter:
        one = f"Literal{self.choices.split()!r}" if self.kind == "choice" else TYPES.get(self.kind, "Any")
        if "scalar results" in self.takes and one != "Any":
            one += " | Array"
        if self.takes_several and one != "Any":
            one += " | list[Any] | tuple[Any, ...] | Mapping[Any, Any]"
        if self.default == "required":
            return Parameter(self.keyword, kind, annotation=Source(one))
        shown: Any = {"": None, "true": True, "false": False}.get(self.default, self.default)
        if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*)?(e-?\d+)?", self.default):
            shown = Source(self.default)
        elif isinstance(shown, str) and self.kind != "choice" and one != "Any":
            one += " | str" * ("str" not in one)
        return Parameter(self.keyword, kind, default=shown, annotation=Source(one + " | None" * (one != "Any")))

    def value_of(self, value: Any) -> Any:
        if self.kind == "input" and self.takes_several and not hasattr(value, "shape"):
            return [as_operand(item) for item in value]
        if self.kind not in ("array", "input") or isinstance(value, str | Array | Results | None):
            return value
        if self.kind == "input":
            is_numbers = isinstance(value, list | tuple | range) and np.asarray(value).dtype != bool
            return value if is_numbers else as_operand(value)
        if isinstance(value, list | tuple):
            return [self.value_of(item) for item in value]
        if isinstance(value, np.ndarray | bool | np.bool_) and np.size(value) <= MOST_WRITTEN_ELEMENTS:
            return np.asarray(value) + 0
        return as_operand(value) if np.ndim(value) > 0 else value


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def function_for(name: str, about: str, result: str, inputs: range, options: list[Option]) -> Callable[..., Any]:
    """`inputs` are the numbers of arrays that the operation takes. If those are several, options need their names."""
    takes_one = inputs == range(1, 2)
    kind = Parameter.POSITIONAL_OR_KEYWORD if takes_one else Parameter.KEYWORD_ONLY
    first = Parameter("input", kind) if takes_one else Parameter("inputs", Parameter.VAR_POSITIONAL)
    options = sorted(options, key=lambda option: option.default != "required")
    dtype = Parameter("dtype", Parameter.KEYWORD_ONLY, default=None, annotation=Source("DTypeLike | None"))
    parameters = [first.replace(annotation=Source("Any")), *(option.parameter(kind) for option in options), dtype]
    gives = "Any" if re.search(r"(^|\s)\.\w", result) else "Array"
    signature = inspect.Signature(parameters, return_annotation=Source(gives))
    by_keyword = {option.keyword: option for option in options}

    def function(*arguments: Any, **keywords: Any) -> Any:
        if "axis" in keywords and "axis" not in by_keyword and "axes" in by_keyword and "axes" not in keywords:
            keywords["axes"] = keywords.pop("axis")
        # The engine finds options that are missing or unknown, and names the one that may have been meant.
        if takes_one:
            given = dict(zip(["input", *by_keyword], arguments, strict=False))
            if len(given) < len(arguments) or given.keys() & keywords.keys():
                raise JobError(f"{name} has been given too many arguments, or one twice; it is {name}{signature}")
            keywords |= given
            arguments = (keywords.pop("input"),) if "input" in keywords else ()
        elif len(arguments) == 1 and isinstance(arguments[0], list | tuple):
            arguments = tuple(arguments[0])
        values = {key: value for key, value in keywords.items() if key not in by_keyword}
        values |= {option.name: option.value_of(keywords[key]) for key, option in by_keyword.items() if key in keywords}
        return apply(name, list(arguments), values)

    lines = [paragraph(about), "", "Parameters", "----------"]
    lines.append("input : array" if takes_one else f"inputs : {inputs[0]} to {inputs[-1]} arrays, or a list of them")
    for option in options:
        lines += [f"{option.keyword} : {option.takes}", paragraph(option.help, "    ")]
    lines += ["dtype : type", "    Converts the result.", "", "Returns", "-------", paragraph(result)]
    return described(function, name, signature, "\n".join(lines))


def elementwise_function(name: str, count: int) -> Callable[..., Any]:
    def function(*operands: Any) -> Array:
        return elementwise(name, *operands)

    parameters = [Parameter(letter, Parameter.POSITIONAL_ONLY, annotation=Source("Any")) for letter in "abc"[:count]]
    about = f"{name}({', '.join('abc'[:count])}) of each element, as in a formula."
    return described(function, name, inspect.Signature(parameters, return_annotation=Source("Array")), about)


def described(function: Callable[..., Any], name: str, signature: inspect.Signature, about: str) -> Callable[..., Any]:
    function.__name__, function.__qualname__, function.__module__ = name.rpartition(".")[2], name, "slabflow"
    function.__doc__ = about
    vars(function)["__signature__"] = signature
    return function
