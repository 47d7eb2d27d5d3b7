"""The table `[tool.tdcheck]` of a project's pyproject.toml."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct, field

from tdcheck.isolation.project import is_shared, repository_of
from tdcheck.repository.targets import split_target
from tdcheck.repository.walking import Patterns

MAX_BYTES = 1_000_000


class TargetTable(Struct, frozen=True, forbid_unknown_fields=True):
    algorithm: str | None = field(default=None, name="as")
    bind: dict[str, Any] = {}
    accept: dict[str, Annotated[str, Meta(min_length=1)]] = {}  # an id, or "unchecked": the reason


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """Nothing here may loosen the confinement, since the code under test brings this file."""

    exclude: list[str] = []
    seed: int = 0
    strict: bool = False
    convergence: bool = False
    thorough: bool = False
    targets: dict[str, TargetTable] = {}


class TargetRule(NamedTuple):
    """What is set for the learners that PATTERN or PATTERN:NAME matches."""

    key: str
    files: Patterns
    name: str | None
    table: TargetTable


class ProjectSettings(NamedTuple):
    file: Path | None = None
    table: Table = Table()
    excluded: tuple[Patterns, ...] = ()
    rules: tuple[TargetRule, ...] = ()

    def rules_for(self, file: str) -> Iterator[TargetRule]:
        path = Path(os.path.realpath(Path(file).parent), Path(file).name)
        return (rule for rule in self.rules if rule.files.decide(path))


def settings_for(locations: Iterable[str]) -> ProjectSettings:
    """From the nearest pyproject.toml above all of these that has the table. Raises ValueError."""
    paths = [os.path.realpath(each if os.path.exists(each) else os.curdir) for each in locations]
    try:
        common = Path(os.path.commonpath(paths))
    except ValueError:  # on different drives
        return ProjectSettings()
    repository = repository_of(common)
    for folder in (common, *common.parents):
        if is_shared(folder) and folder != common:
            break
        if os.path.isfile(file := folder / "pyproject.toml") and (settings := _read(file)):
            return settings
        if folder == repository:
            break
    return ProjectSettings()


def _read(file: Path) -> ProjectSettings | None:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES // 10**6} MB")
        text = file.read_text("utf-8-sig")
        if "tdcheck" not in text:
            return None
        project = msgspec.toml.decode(text, type=dict[str, Any])
        if not isinstance(project.get("tool"), dict) or "tdcheck" not in project["tool"]:
            return None
        table = msgspec.convert(project["tool"]["tdcheck"], Table)
        rules = []
        for key, target in table.targets.items():
            pattern, name = split_target(key)
            rules.append(TargetRule(key, Patterns.typed(file.parent, [pattern]), name, target))
        excluded = (Patterns.typed(file.parent, table.exclude),) if table.exclude else ()
    except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        message = str(error).replace("`$", "`tool.tdcheck")
        raise ValueError(f"cannot use the settings in {file}: {message}") from None
    return ProjectSettings(file, table, excluded, tuple(rules))
