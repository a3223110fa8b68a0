"""Pipelines over large arrays, on GPUs and across MPI ranks, with the same bits on any split.

open, asarray and formula give lazy arrays, and each operation is a function of those. compute and save run them, and
run takes a job file.
"""

from typing import Any

from . import operations
from .blocks import map_blocks as map_blocks
from .errors import JobError as JobError
from .errors import JobWarning as JobWarning
from .errors import RunError as RunError
from .jobs import run as run
from .lazy import Array as Array
from .lazy import Results as Results
from .lazy import compute as compute
from .loops import iterate as iterate
from .operations import *  # noqa: F403
from .plugins import load_plugin as load_plugin
from .saving import save as save
from .saving import to_yaml as to_yaml
from .session import engine
from .session import free_memory as free_memory
from .sources import asarray as asarray
from .sources import formula as formula
from .sources import open as open

__version__ = engine.version


def __getattr__(name: str) -> Any:
    """Finds the plugins that were loaded after this package."""
    return getattr(operations, name)
