"""The confined child that holds one student's code, opened anew whenever a task needs."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tdcheck.grading.assignment import Allowance, Task, split_adapter
from tdcheck.grading.candidate import Candidate, TimedFunction
from tdcheck.grading.inspection import Code
from tdcheck.isolation import Limits, open_subjects
from tdcheck.isolation.limits import MB
from tdcheck.isolation.proxy import BadBinding
from tdcheck.isolation.sandbox import Sandbox
from tdcheck.model.run import Contract, Subject
from tdcheck.targets import protocol

# A student's whole wall time, in multiples of the CPU time that one run may take.
PATIENCE = 40


class Hall(Struct, frozen=True, kw_only=True):
    """What is the same at every sitting."""

    sandbox: Sandbox
    allowance: Allowance
    seed: int | None
    course: Mapping[str, Path]
    starter: Code


class Booth:
    def __init__(self, hall: Hall, folder: Path, code: Code, files: list[Path]) -> None:
        self._hall, self._folder, self._code, self._files = hall, folder, code, files
        self._child = contextlib.ExitStack()
        self._loaded: tuple[object, dict[str, Candidate]] | None = None
        allowance = hall.allowance
        self._deadline = time.monotonic() + PATIENCE * allowance.seconds
        self._limits = Limits(
            cpu=allowance.seconds,
            idle=allowance.seconds,
            wall=PATIENCE / 4 * allowance.seconds,
            memory=(allowance.memory_mb + 64) * MB,  # Python and numpy take the rest
            disk=64 * MB,
            files=1000,
            reply=16 * MB,
        )

    def close(self) -> None:
        self._child.close()
        self._loaded = None

    def learners(self, task: Task) -> dict[str, Candidate]:
        """Tasks share the child that holds every learner, unless theirs must be asked for."""
        if task.adapter:
            return self.load(task, split_adapter(task.adapter)[1])
        # Of several definitions, such as a draft's and the final one, the best counts.
        if task.name is not None and len(self._code.definitions(task.name)) > 1:
            every = self.load(task, None)
            return {name: each for name, each in every.items() if task.name in name.split(".")}
        if self._loaded and self._loaded[0] == (_setting(task), task.name):
            return self.load(task, task.name)
        every = self.load(task, None)
        if task.name in every:
            return {name: each for name, each in every.items() if name == task.name}
        return self.load(task, task.name)

    def load(self, task: Task, name: str | None) -> dict[str, Candidate]:
        key = _setting(task), name
        if self._loaded is not None and self._loaded[0] == key:
            return self._loaded[1]
        try:
            subjects = self._open(task, name)
        except BadBinding:  # `bind` is for the whole class, and need not fit every student
            fitting = {key: to for key, to in task.bind.items() if self._takes(task, name, key)}
            subjects = self._open(replace(task, bind=fitting), name)
        self._loaded = key, {each.name: Candidate(each, self._deadline) for each in subjects}
        return self._loaded[1]

    def _takes(self, task: Task, name: str | None, parameter: str) -> bool:
        try:
            self._open(replace(task, bind={parameter: task.bind[parameter]}), name)
        except BadBinding:
            return False
        return True

    def _open(
        self, task: Task, name: str | None, functions: list[protocol.Function] | None = None
    ) -> list[Subject]:
        self.close()
        course = self._hall.course
        location = self._files[0] if len(self._files) == 1 else self._folder
        search = [course[module].parent for module in task.modules]
        # A folder may be a package, or just hold the modules.
        search += [course[module] for module in task.modules if course[module].is_dir()]
        readable = [self._folder, *search]
        if task.adapter:
            location = course[split_adapter(task.adapter)[0]]
            readable.append(location.parent)
            search.insert(0, self._folder)
        opening = open_subjects(
            str(location),
            name,
            overrides=task.bind,
            search=search,
            contract=_contract(task),
            limits=self._limits,
            launcher=self._hall.sandbox.launcher(readable, task.forbid),
            functions=functions,
        )
        return self._child.enter_context(opening)

    def estimator(self, task: Task) -> TimedFunction:
        functions: list[protocol.Function] = []
        self._open(task, split_adapter(task.adapter)[1] if task.adapter else task.name, functions)
        if not functions:
            raise LookupError("it is not handed a rollout that tdcheck can read")
        return TimedFunction(functions[0], self._deadline)

    @contextlib.contextmanager
    def in_place_of(self, path: Path, data: bytes) -> Iterator[None]:
        original = path.read_bytes()
        self.close()
        path.write_bytes(data)
        try:
            yield
        finally:
            self.close()
            path.write_bytes(original)


def _contract(task: Task) -> Contract | None:
    """A learner that may serve any task is called as it suggests itself."""
    contract = task.terms.contract if task.name and not task.adapter else None
    return contract and replace(contract, world=task.terms.promise)


def _setting(task: Task) -> object:
    return task.modules, task.forbid, task.bind, task.adapter, _contract(task)
