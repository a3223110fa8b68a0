"""One line of the kernel benchmark."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

Array = Any  # of NumPy or CuPy
Run = Callable[[], object]
Peer = Callable[..., Run]  # takes the inputs, and gives the call to time

SAMPLE_STEPS = (5, 61, 67)


def calling(function: Callable[..., object]) -> Peer:
    """A peer that needs no preparation."""
    return lambda *arrays: partial(function, *arrays)


@dataclass
class Workload:
    name: str
    inputs: dict[str, Callable[[], Array]]
    step: str | dict[str, Any]
    reference: Callable[..., Array]
    peers: dict[str, Peer] = field(default_factory=dict)
    result_bytes: int = 4  # for each element; 0 for a reduction
    answer: str = "result"  # the formula that a reduction is checked by
    tolerance: float = 1e-5
    note: Callable[[Array, list[Array]], str] = lambda answer, arrays: ""

    def sample_steps(self) -> tuple[int, ...]:
        return SAMPLE_STEPS[-next(iter(self.inputs.values()))().ndim :]

    def answer_step(self) -> str | dict[str, str]:
        """An array is checked on a lattice of its elements."""
        if self.result_bytes == 0:
            return self.answer
        return {"op": "select", "input": "result", "select": ", ".join(f"::{step}" for step in self.sample_steps())}

    def expected(self, arrays: list[Array]) -> Array:
        whole = self.reference(*arrays)
        return (
            whole if self.result_bytes == 0 else whole[tuple(slice(None, None, step) for step in self.sample_steps())]
        )


def median_milliseconds(run: Run, wait: Callable[[], None]) -> float:
    """Timed as time_step times slabflow: the median of batches of about a fortieth of a second, on the wall clock."""

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            run()
        wait()
        return (time.perf_counter() - start) / count

    batch(1)
    once = batch(1)
    return 1000 * statistics.median(batch(max(1, round(0.025 / once))) for _ in range(7 if once < 0.1 else 1))
