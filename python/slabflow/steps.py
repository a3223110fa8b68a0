"""The steps behind lazy arrays, and the jobs that they are written as."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .errors import JobError, without_place
from .exchange import Held
from .session import engine, session

MOST_RECENT_CHECKS = 256

serials = itertools.count()
# What the engine has said of steps, by their text and their operands. A loop in Python asks the same again and again.
recent_checks: dict[tuple[str | bytes | None, ...], list[tuple[str, engine.Description]]] = {}


@dataclass(eq=False)
class Step:
    """An input or a step of a job. Its entry is what a job file would hold, with objects of this module for names."""

    stem: str
    section: Literal["inputs", "steps", "held", "state"]
    entry: Any
    operands: tuple["Result", ...] = ()
    results: dict[str, engine.Description] = field(default_factory=dict)
    # The states that it depends on, of loops that are still being traced.
    states: frozenset["Step"] = frozenset()
    serial: int = field(default_factory=lambda: next(serials))


@dataclass(frozen=True)
class Result:
    step: Step
    name: str = ""

    @property
    def description(self) -> engine.Description:
        return self.step.results[self.name]


@dataclass(frozen=True)
class Formula:
    parts: tuple[str | Result, ...]


@dataclass(frozen=True)
class Body:
    """The steps of a loop."""

    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Function:
    """One that the engine calls for each block."""

    call: Callable[..., str | None]


def literal(number: complex) -> str:
    if isinstance(number, bool):
        return str(number).lower()
    if isinstance(number, complex):
        return f"complex({number.real!r}, {number.imag!r})"
    return f"({number!r})" if math.copysign(1, number) < 0 else repr(number)


def ancestors(steps: Iterable[Step], follows: Callable[[Result], bool] = lambda operand: True) -> list[Step]:
    """These steps and all that they need, each after its operands."""
    found = set(steps)
    waiting = list(found)
    while waiting:
        for operand in waiting.pop().operands:
            if operand.step not in found and follows(operand):
                found.add(operand.step)
                waiting.append(operand.step)
    return sorted(found, key=lambda step: step.serial)


class JobWriter:
    """Writes steps as a job. The same steps get the same text on every rank."""

    def __init__(self, chosen: Mapping[Step, str] | None = None, taken: Iterable[str] = ()) -> None:
        """Steps get the `chosen` names, and others get names that are not `taken`."""
        self.names: dict[Step, str] = dict(chosen or {})
        self.taken = set(taken)
        self.numbers = itertools.count(1)
        self.sections: dict[str, dict[str, Any]] = {"inputs": {}, "steps": {}, "outputs": {}}
        self.held: dict[str, Held] = {}
        self.functions: list[Callable[..., str | None]] = []
        self.encode = json.JSONEncoder(ensure_ascii=False, default=self.spell).encode

    def new_name(self, stem: str) -> str:
        while (name := f"{stem}_{next(self.numbers)}") in self.taken:
            pass
        return name

    def name_of(self, step: Step) -> str:
        if step not in self.names:
            self.names[step] = step.stem if step.section == "state" else self.new_name(step.stem)
        return self.names[step]

    def refer_to(self, result: Result) -> str:
        return self.name_of(result.step) + (f".{result.name}" if result.name else "")

    def spell(self, value: object) -> Any:
        if isinstance(value, Result):
            return self.refer_to(value)
        if isinstance(value, Formula):
            return "".join(part if isinstance(part, str) else self.refer_to(part) for part in value.parts)
        if isinstance(value, Body):
            return {self.name_of(step): step.entry for step in value.steps}
        if isinstance(value, Function):
            self.functions.append(value.call)
            return len(self.functions) - 1
        raise JobError(f"{value!r} cannot be written as a value in a job; use numbers, text, lists or dictionaries")

    def add(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if step.section == "state":
                raise JobError("an array inside iterate has a value for each round, and cannot be computed by itself")
            if step.section == "held":
                self.held[self.name_of(step)] = step.entry
            else:
                self.sections[step.section][self.name_of(step)] = step.entry

    @property
    def touches_files(self) -> bool:
        return bool(self.sections["outputs"]) or any("file" in entry for entry in self.sections["inputs"].values())

    def text(self) -> str:
        lines = ["version: 1"]
        for section, entries in self.sections.items():
            lines += [f"{section}:"] if entries else []
            for name, entry in entries.items():
                lines.append(f"  {self.encode(name) if section == 'outputs' else name}: {self.encode(entry)}")
        return "\n".join(lines) + "\n"


class CheckWriter(JobWriter):
    """Writes one step, with inputs that have no data in place of its operands. So its check does not take longer with
    each step before it. Only constants, and arrays whose length depends on data, bring their own steps."""

    def __init__(self, step: Step) -> None:
        super().__init__()
        self.stand_ins: dict[Result, str] = {}
        steps = ancestors([step], self.needs_own_step)
        for operand in (operand for one in steps for operand in one.operands):
            if not self.needs_own_step(operand) and operand not in self.stand_ins:
                self.stand_ins[operand] = self.new_name(operand.step.stem)
        self.add(steps)

    @staticmethod
    def needs_own_step(operand: Result) -> bool:
        description = operand.description
        return operand.step.section != "state" and (description.is_constant or None in description.shape)

    def refer_to(self, result: Result) -> str:
        return self.stand_ins.get(result) or super().refer_to(result)


def checked(step: Step) -> Step:
    """Finds the step's mistakes, and fills in its results."""
    writer = CheckWriter(step)
    inputs = {name: operand.description for operand, name in writer.stand_ins.items()}
    text, keys = writer.text(), [description.key for description in inputs.values()]
    described = recent_checks.get((text, *keys))
    if described is None:
        try:
            described = session.check(text, inputs)
        except JobError as mistake:
            raise JobError(without_place(str(mistake))) from None
        if len(recent_checks) == MOST_RECENT_CHECKS:
            recent_checks.clear()
        if not writer.touches_files and None not in keys:
            recent_checks[text, *keys] = described
    own = writer.name_of(step)
    step.results = {name[len(own) + 1 :]: one for name, one in described if name.partition(".")[0] == own}
    step.states = frozenset().union(*(operand.step.states for operand in step.operands))
    return step
