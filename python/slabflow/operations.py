"""A function for each operation, and a namespace for each plugin. The build writes their types to operations.pyi."""

from typing import Any

from .plugins import functions

__all__ = list(functions)


def __getattr__(name: str) -> Any:
    if name not in functions:
        raise AttributeError(f"slabflow has no '{name}'")
    return functions[name]
