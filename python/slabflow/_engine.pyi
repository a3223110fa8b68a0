from collections.abc import Callable
from typing import Any

version: str

def elementwise_functions() -> dict[str, int]: ...

class Description:
    dtype: str
    shape: list[int | None]
    dims: list[str]
    attributes: tuple[str, str, str]
    is_constant: bool
    key: bytes | None
    def coordinates(self, axis: int, /) -> tuple[Any, dict[str, str]] | None: ...

class HeldArray:
    description: Description
    gpu: int | None
    def __init__(self, array: Any, /) -> None: ...
    def set_attributes(self, units: str, long_name: str, calendar: str, /) -> None: ...
    def name_axis(self, axis: int, name: str, /) -> None: ...
    def set_coordinates(self, axis: int, values: Any, attributes: dict[str, str], /) -> None: ...

class RunRequest:
    file: str
    text: str | None
    settings: list[str]
    inputs: dict[str, HeldArray]
    keep: list[str]
    functions: list[Any]
    backend: str
    memory: str | None
    threads: int | None
    scratch: str
    force: bool
    keeps_on_device: bool
    is_self_contained: bool
    comm: int | None
    on_progress: Callable[[float, str], object]

class Session:
    def __init__(self, plugin_folder: str, /) -> None: ...
    def load_plugin(self, path: str, /) -> None: ...
    def schemas(self) -> list[tuple[str, str, str, str, int, int, list[tuple[str, str, str, str, str, bool, str]]]]: ...
    def check(self, text: str, inputs: dict[str, Description], /) -> list[tuple[str, Description]]: ...
    def run(self, request: RunRequest, /) -> tuple[list[tuple[str, Any, Description | None]], list[str]]: ...
    def free_idle_buffers(self) -> None: ...
