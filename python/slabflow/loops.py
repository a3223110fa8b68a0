"""A loop of the job format, from a function that is traced once."""

import contextvars
from collections.abc import Callable, Mapping
from typing import Any

from .errors import JobError
from .lazy import Array, Results, as_operand, entry_of
from .steps import Body, Result, Step, ancestors, checked

# The states of nested loops need names that differ.
depth = contextvars.ContextVar("depth", default=0)


def iterate(
    advance: Callable[..., Mapping[str, Any]], state: Mapping[str, Any], times: int, every: int | None = None
) -> Results:
    """Repeats steps in a loop, and carries arrays and numbers from each round to the next.

    `advance` is called once, with each state as a keyword. It gives a dictionary with the next value of each. Its entry
    "until" ends the loop when it is true, and is tested in each round or in `every`th. Any other entry is recorded in
    each round, or as (value, n) in every nth. The results are the states, the records, .iterations and .converged.
    """
    firsts = {name: as_operand(value).result for name, value in state.items()}
    suffix = "_" * (depth.get() + 1)
    states = {name: Step(name + suffix, "state", None, results={"": one.description}) for name, one in firsts.items()}
    for step in states.values():
        step.states = frozenset([step])
    token = depth.set(depth.get() + 1)
    try:
        given = advance(**{name: Array(Result(step)) for name, step in states.items()})
    finally:
        depth.reset(token)
    if not isinstance(given, Mapping) or not given.keys() >= states.keys():
        raise JobError(
            f"the function of iterate must return a dictionary with the next value of each of {', '.join(states)}"
        )

    ends: list[Result] = []
    entry: dict[str, Any] = {"op": "iterate", "state": {name + suffix: first for name, first in firsts.items()}}
    entry |= entry_of({"times": times, "every": every, "next": {}, "record": {}}, [])
    for name, value in given.items():
        array, interval = value if isinstance(value, tuple) and name not in states else (value, 1)
        ends.append(as_operand(array).result)
        if name in states:
            entry["next"][name + suffix] = ends[-1]
        elif name == "until":
            entry["until"] = ends[-1]
        else:
            entry["record"][name + suffix] = {"value": ends[-1], "every": interval}

    own = frozenset(states.values())

    def is_inside(result: Result) -> bool:
        return bool(result.step.states & own)

    inside = [step for step in ancestors((end.step for end in ends if is_inside(end)), is_inside) if step not in own]
    if any(step.section == "inputs" for step in inside):
        raise JobError(
            "inside iterate, a formula that is given a shape cannot use a state of the loop; "
            "leave the shape out, and use an array of that shape in the formula"
        )
    entry["steps"] = Body(tuple(inside))
    used = [*firsts.values(), *ends, *(operand for step in inside for operand in step.operands)]
    loop = checked(Step("iterate", "steps", entry, tuple(one for one in used if not is_inside(one))))
    return Results({name.removesuffix(suffix): Array(Result(loop, name)) for name in loop.results})
