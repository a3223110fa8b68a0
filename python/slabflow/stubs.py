"""Writes the types of the functions that come from schemas, for editors and type checkers.

`python -m slabflow.stubs` renews them in the package, and adds those of the plugins in SLABFLOW_PLUGIN_PATH.
"""

import inspect
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .plugins import functions

HEAD = """from collections.abc import Mapping
from typing import Any, Literal

from numpy.typing import DTypeLike

from .lazy import Array
"""


def stub_of(name: str, value: Any, decorator: str = "") -> str:
    if isinstance(value, SimpleNamespace):
        members = (stub_of(own, function, "@staticmethod\n") for own, function in vars(value).items())
        return f"class {name}:\n" + textwrap.indent("\n".join(members), "    ")
    return f"{decorator}def {name}{inspect.signature(value)}:\n    {value.__doc__!r}\n"


def main() -> None:
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("operations.pyi")
    stubs = [stub_of(name, value) for name, value in functions.items() if name.isidentifier()]
    path.write_text("\n".join([HEAD, f"__all__ = {list(functions)!r}\n", *stubs]), "utf-8")


if __name__ == "__main__":
    main()
