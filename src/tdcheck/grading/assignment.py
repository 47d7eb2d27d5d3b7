"""The assignment file: what is asked, and what it is worth."""

from __future__ import annotations

import difflib
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from tdcheck.checks.catalogue import CHECKS
from tdcheck.grading.errors import UsageError
from tdcheck.grading.syllabus import TOPICS
from tdcheck.grading.terms import Terms

FORMAT = 1
MAX_BYTES = 2**20
VARIANT = "variant"  # weighted like a check, in a task that demands one
RESULT = "result"  # the same, for code that crashes after its work or returns something else
_OWN_WEIGHTS = {VARIANT: 4.0, RESULT: 4.0}

Amount = Annotated[float, Meta(ge=0, le=1e6)]
Percent = Annotated[float, Meta(ge=0, le=100)]


class Task(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    algorithm: str
    points: Amount
    name: str | None = None
    title: str = ""
    variant: str | None = None
    weights: dict[str, Amount] = {}
    require: tuple[str, ...] | None = None
    modules: tuple[str, ...] = ()
    adapter: str | None = None
    bind: dict[str, Any] = {}
    forbid: tuple[str, ...] = ()
    env: str | tuple[str, ...] = ()
    terms: Terms = Terms()

    @property
    def is_named(self) -> bool:
        return bool(self.name or self.adapter)

    @property
    def course_files(self) -> list[str]:
        """Its modules and adapter, relative to the assignment file."""
        return [*self.modules, *([split_adapter(self.adapter)[0]] if self.adapter else [])]


class Allowance(Struct, frozen=True, forbid_unknown_fields=True):
    seconds: Annotated[float, Meta(ge=0.1, le=3600)] = 10.0
    memory_mb: Annotated[int, Meta(ge=64, le=2**20)] = 512


class Lateness(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    due: Any = None  # one of TOML's dates, with or without a time
    percent: Percent = 0
    percent_per_day: Percent = 0
    max_percent: Percent = 100
    extensions: dict[str, Any] = {}  # a number of days, or a date


class Assignment(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    title: str
    file: str | None = None
    solution: str | None = None
    starter: str | None = None
    starter_code: dict[str, str] = {}  # in a handout, where students write in the starter itself
    env: str | tuple[str, ...] = ()
    late: Lateness | None = None
    weights: dict[str, Amount] = {}
    modules: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    limits: Allowance = Allowance()
    tasks: tuple[Task, ...] = msgspec.field(name="task")

    @property
    def points(self) -> float:
        return round(sum(task.points for task in self.tasks), 2)

    @property
    def course_files(self) -> list[str]:
        return sorted({*self.modules, *(name for task in self.tasks for name in task.course_files)})


class _Mistake(Exception):
    def __init__(self, place: str, message: str) -> None:
        self.place, self.message = place, message  # a place such as task[1].points


def split_adapter(adapter: str) -> tuple[str, str | None]:
    file, _, name = adapter.partition(":")
    return file, name or None


def is_file_env(name: str) -> bool:
    return name.rpartition(":")[0].endswith(".py")


def envs(part: Assignment | Task) -> tuple[str, ...]:
    return (part.env,) if isinstance(part.env, str) else part.env


def read_assignment(path: Path) -> Assignment:
    """Each task comes back complete, with its title and the settings that it inherits."""
    return _completed(as_written(path))


def as_written(path: Path) -> Assignment:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is over 1 MB, so it is not an assignment file")
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    try:
        assignment = _convert(table)
        _validate(assignment, path.parent)
    except _Mistake as mistake:
        raise UsageError(f"{path}{_locate(text, mistake.place)}: {mistake.message}") from None
    return assignment


def _convert(table: dict[str, Any]) -> Assignment:
    if table.get("format", FORMAT) != FORMAT:
        raise _Mistake("format", f"this version of tdcheck reads only format {FORMAT}")
    if not table.get("task") or isinstance(table["task"], dict):
        raise _Mistake("", "there is no task; start each one with a line [[task]]")
    try:
        return msgspec.convert(table, Assignment)
    except msgspec.ValidationError as error:
        message, _, place = str(error).partition(" - at `$.")
        place = place.removesuffix("`")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", message):
        kind = {"": Assignment, "limits": Allowance, "late": Lateness}.get(place, Task)
        _expect(unknown[1], kind.__struct_encode_fields__, "key", f"{place}.{unknown[1]}")
    message = message.replace("Object missing required field", "it needs the key")
    message = message.replace(" | null", "").replace("`float`", "a number")
    raise _Mistake(place, message[0].lower() + message[1:])


def _expect(word: str, known: Iterable[str], what: str, place: str) -> None:
    known = list(known)
    if word not in known:
        close = difflib.get_close_matches(word.lower(), known, 1, 0.75)
        advice = f'did you mean "{close[0]}"?' if close else f"choose from {', '.join(known)}"
        raise _Mistake(place, f'unknown {what} "{word}"; {advice}')


def _validate(assignment: Assignment, folder: Path) -> None:
    _validate_shared(assignment, "", [*CHECKS, *_OWN_WEIGHTS], folder)
    _validate_answers(assignment, folder)
    _validate_lateness(assignment.late or Lateness())
    if assignment.file is not None and not re.fullmatch(r"\w[\w -]*\.py", assignment.file):
        raise _Mistake("file", 'expected a plain file name, such as "homework.py"')
    taken: set[str] = set()
    for index, task in enumerate(assignment.tasks):
        place = f"task[{index}]"
        _expect(task.algorithm, TOPICS, "algorithm", f"{place}.algorithm")
        algorithm = TOPICS[task.algorithm]
        weights = _weights(assignment, task)
        _validate_shared(task, place, list(weights), folder)
        for check in task.require or ():
            _expect(check, algorithm.checks, "check", f"{place}.require")
        if not any(weight for check, weight in weights.items() if check != RESULT):
            raise _Mistake(f"{place}.weights", "every check is waived, so nothing earns the points")
        if task.variant is not None:
            _expect(task.variant, algorithm.variants, "variant", f"{place}.variant")
        if task.adapter is not None:
            file = split_adapter(task.adapter)[0]
            if not file.endswith(".py"):
                raise _Mistake(f"{place}.adapter", 'expected "FILE.py" or "FILE.py:FUNCTION"')
            _expect_file(file, folder, f"{place}.adapter")
            if task.name:
                raise _Mistake(f"{place}.name", "a task has a name or an adapter, not both")
        if algorithm.is_estimator and not task.is_named:
            raise _Mistake(f"{place}.algorithm", "such a task needs the function's `name`")
        if task.name is not None and not all(map(str.isidentifier, task.name.split("."))):
            raise _Mistake(f"{place}.name", "expected the name of a function or class")
        if (target := task.name or task.adapter or "") in taken:
            key = "name" if task.name else "adapter"
            raise _Mistake(f"{place}.{key}", f'an earlier task already grades "{target}"')
        taken |= {target} - {""}
    names = Counter(Path(file).name for file in assignment.course_files)
    if clash := [name for name, count in names.items() if count > 1]:
        raise _Mistake("", f'two course files are both called "{clash[0]}"')


def _validate_answers(assignment: Assignment, folder: Path) -> None:
    for key, name in (("solution", assignment.solution), ("starter", assignment.starter)):
        if name is not None:
            _expect_file(name, folder, key)
            if not (folder / name).is_dir() and not name.lower().endswith((".py", ".ipynb")):
                raise _Mistake(key, "expected a Python file, a notebook or a folder")
    if assignment.solution is not None:
        solution = (folder / assignment.solution).resolve()
        for name in filter(None, (assignment.starter, *assignment.course_files)):
            if solution.is_relative_to((folder / name).resolve()):
                raise _Mistake("solution", f'students would get it as part of "{name}"')


def _validate_lateness(late: Lateness) -> None:
    example = "a date without quotes, such as 2027-03-01T17:00:00"
    if not isinstance(late.due, date | None):
        raise _Mistake("late.due", f"expected {example}")
    if late.percent_per_day and not late.due:
        raise _Mistake("late.percent_per_day", "days are counted from `due`, which is not set")
    for student, until in late.extensions.items():
        is_days = type(until) in (int, float) and 0 <= until <= 1000
        if not (is_days or isinstance(until, date)):
            raise _Mistake("late.extensions", f"for {student}, expected days, or {example}")


def _validate_shared(part: Assignment | Task, place: str, checks: list[str], folder: Path) -> None:
    for check in part.weights:
        _expect(check, checks, "check", f"{place}.weights.{check}")
    for module in part.modules:
        _expect_file(module, folder, f"{place}.modules")
    for env in filter(is_file_env, envs(part)):
        _expect_file(env.rpartition(":")[0], folder, f"{place}.env")
    for package in part.forbid:
        if not all(map(str.isidentifier, package.split("."))):
            message = f'"{package}" is not a name that Python imports, such as "stable_baselines3"'
            raise _Mistake(f"{place}.forbid", message)


def _expect_file(name: str, folder: Path, place: str) -> None:
    if not (folder / name).exists():
        raise _Mistake(place, f'there is no "{name}" beside the assignment file')
    if folder.resolve().is_relative_to((folder / name).resolve()):
        raise _Mistake(place, f'"{name}" would show students the whole folder; name its modules')


def _locate(text: str, place: str) -> str:
    """Turns task[1].points into ", line 9 (task 2, points)". The parser keeps no positions."""
    steps = re.findall(r"([^.\[\]]+)(?:\[(\d+|\.\.\.)\])?", place)
    position, words = None, []
    for key, index in steps:
        nth = int(index) if key == "task" and index.isdigit() else None
        start = re.compile(rf"(?m)(?:^[ \t]*\[*(?:\w+\.)?|[{{,] *)\"?{re.escape(key)}\"? *[]=.]")
        if nth is not None:
            start = re.compile(r"(?m)^[ \t]*\[\[ *task *]]")
        found = [match.start() for match in start.finditer(text, position or 0)]
        position = found[nth or 0] if len(found) > (nth or 0) else position
        words.append(key if nth is None else f"task {nth + 1}")
    line = "" if position is None else f", line {len(text[: position + 1].splitlines())}"
    return f"{line} ({', '.join(words)})" if words else ""


def _weights(assignment: Assignment, task: Task) -> dict[str, float]:
    given = {id: float(check.weight) for id, check in CHECKS.items()}
    given |= _OWN_WEIGHTS | assignment.weights | task.weights
    checks = [*TOPICS[task.algorithm].checks, "convergence", RESULT]
    checks += [VARIANT] * bool(task.variant)
    return {check: given[check] for check in checks}


def _completed(assignment: Assignment) -> Assignment:
    titles = [task.title or task.name or task.algorithm for task in assignment.tasks]
    tasks = [
        msgspec.structs.replace(
            task,
            title=title if titles.count(title) == 1 else f"{title} (task {number})",
            weights=_weights(assignment, task),
            modules=assignment.modules + task.modules,
            forbid=assignment.forbid + task.forbid,
            env=envs(task) or envs(assignment),
        )
        for number, (task, title) in enumerate(zip(assignment.tasks, titles, strict=True), 1)
    ]
    return msgspec.structs.replace(assignment, tasks=tuple(tasks))
