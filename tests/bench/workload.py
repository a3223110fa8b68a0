"""One line of the kernel benchmark."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

Array = Any  # of NumPy, CuPy, PyTorch or JAX
Run = Callable[[], Any]

SAMPLE_STEPS = (5, 61, 67)


@dataclass(frozen=True)
class Peer:
    """Another way to do a workload. Anything more than one call of a library's own operation counts as ours."""

    library: str
    prepare: Callable[..., Run]  # takes the inputs, and gives the call to time, which returns the answer
    ours: bool = False
    makes_border: bool = True  # False if its windows see other values beyond the edge than slabflow's do
    tolerance: float | None = None  # in place of the workload's peer_tolerance

    @property
    def name(self) -> str:
        return f"ours in {self.library}" if self.ours else self.library


def calling(library: str, function: Callable[..., Any], **traits: Any) -> Peer:
    """A peer that needs no preparation."""
    return Peer(library, lambda *arrays: partial(function, *arrays), **traits)


@dataclass
class Workload:
    name: str
    inputs: dict[str, Callable[[], Array]]
    step: str | dict[str, Any]
    reference: Callable[..., Array]
    peers: list[Peer] = field(default_factory=list)
    result_bytes: int = 4  # for each element; 0 for a reduction
    answer: str = "result"  # the array that is checked, or the formula that a reduction is checked by
    tolerance: float = 1e-5
    peer_tolerance: float = 1e-5  # for peer_error
    note: Callable[[Array, list[Array]], str] = lambda answer, arrays: ""
    earlier: dict[str, Any] = field(default_factory=dict)  # steps that the timed one uses, which are timed with it
    rounds: int = 1  # of a loop; times are given for one

    def sample_steps(self) -> tuple[int, ...]:
        return SAMPLE_STEPS[-next(iter(self.inputs.values()))().ndim :]

    def answer_step(self) -> str | dict[str, str]:
        """An array is checked on a lattice of its elements."""
        if self.result_bytes == 0:
            return self.answer
        return {"op": "select", "input": self.answer, "select": ", ".join(f"::{step}" for step in self.sample_steps())}

    def sampled(self, whole: Array) -> Array:
        """The part of a result that answer_step selects."""
        if self.result_bytes == 0:
            return whole
        return whole[tuple(slice(None, None, step) for step in self.sample_steps())]


def peer_error(peer: Peer, answer: Array, expected: Array) -> float:
    """The greatest difference of two samples on the host, as a share of the greatest expected magnitude."""
    if np.shape(answer) != np.shape(expected):
        raise ValueError(f"the answer has the shape {np.shape(answer)}, not {np.shape(expected)}")
    if not peer.makes_border:
        # No window reaches farther than two steps of the lattice.
        interior = (slice(2, -2),) * expected.ndim
        answer, expected = answer[interior], expected[interior]
    differences = np.where(np.isnan(answer) & np.isnan(expected), 0, np.subtract(answer, expected + 0.0))
    return float(np.max(np.abs(differences)) / np.nanmax(np.abs(expected)))


def time_calls(run: Run, wait: Callable[[Any], None]) -> tuple[float, Any]:
    """Gives the milliseconds of a call, and what the last one returned.

    As in time_step, that is the median of seven batches of about a fortieth of a second on the wall clock, each with
    one wait at its end. A call that takes over a tenth of a second is timed once, after one to warm up.
    """
    result = None

    def batch(count: int) -> float:
        nonlocal result
        start = time.perf_counter()
        for _ in range(count):
            result = None  # lets the call use the last one's memory again
            result = run()
        wait(result)
        return (time.perf_counter() - start) / count

    batch(1)
    seconds = batch(1)
    if seconds < 0.1:
        count = max(1, round(0.025 / seconds))
        seconds = statistics.median(batch(count) for _ in range(7))
    return 1000 * seconds, result
