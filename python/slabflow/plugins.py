"""The functions of the operations that are loaded."""

import os
from types import SimpleNamespace
from typing import Any

from .lazy import FUNCTIONS
from .schemas import Option, elementwise_function, function_for
from .session import session, turn
from .steps import recent_checks

functions: dict[str, Any] = {name: elementwise_function(name, count) for name, count in FUNCTIONS.items()}
plugin_paths: list[str] = []


def add_functions() -> None:
    for name, alias, about, result, least, most, options in session.schemas():
        if name == "iterate":
            continue
        function = function_for(name, about, result, range(least, most + 1), [Option(*one) for one in options])
        plugin, _, own = name.rpartition(".")
        namespace = vars(functions.setdefault(plugin, SimpleNamespace())) if plugin else functions
        namespace.update(dict.fromkeys(filter(None, [own, alias]), function))


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Loads a plugin, whose operations become slabflow.PLUGIN.OPERATION. Those in SLABFLOW_PLUGIN_PATH need no call."""
    with turn:
        session.load_plugin(os.fspath(path))
    recent_checks.clear()
    found = os.path.abspath(path) if os.path.exists(path) else os.fspath(path)
    if found not in plugin_paths:
        plugin_paths.append(found)
    add_functions()


add_functions()
