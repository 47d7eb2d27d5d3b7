"""What can be told by reading a submission: forbidden imports, and copies of the reference."""

from __future__ import annotations

import ast
import copy
import functools
import importlib.util
import linecache
import re
import sys
import time
from collections.abc import Iterable, Iterator
from importlib import resources
from pathlib import Path

from tdcheck.grading.results import Remark
from tdcheck.load import LoadError, text

_MAX_NODES = 500_000
_MAX_SECONDS = 20
_MAX_JSON_MARKS = 2_000_000  # each becomes an object when a notebook is parsed
_GRAM = 6
_MIN_GRAMS = 45  # anything shorter is just the formula, which everyone writes alike
_NEAR_COPY = 0.6
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Code:
    """A submission's syntax trees. None of it is run."""

    def __init__(self, folder: Path, files: Iterable[Path], supplied: Iterable[Path] = ()) -> None:
        self._folder, files = folder, list(files)
        inside = [file.relative_to(folder) for file in files]
        self._modules = {Path(part).stem for path in inside for part in path.parts}
        self._modules |= {path.stem for root in supplied for path in (root, *root.rglob("*"))}
        self._unparsed: dict[Path, LoadError] = {}
        self._texts: dict[str, text.Text] = {}
        self._lines: dict[str, list[str]] = {}
        self.complete = self._read(files)

    def _read(self, files: Iterable[Path]) -> bool:
        """Whether all of it fitted within the limits."""
        room, deadline = _MAX_NODES, time.process_time() + _MAX_SECONDS
        for file in files:
            marks = sum(map(file.read_bytes().count, b"[{,"))
            if marks > _MAX_JSON_MARKS or time.process_time() > deadline:
                return False
            try:
                parsed = text.read(file)
            except LoadError as error:
                self._unparsed[file] = error  # the child cannot load it either
                continue
            self._lines[parsed.file] = linecache.getlines(parsed.file)
            del linecache.cache[parsed.file]
            room -= sum(1 for _ in ast.walk(parsed.tree))
            if room < 0:
                return False
            self._texts[parsed.file] = parsed
        return True

    def quote(self, file: str, line: int) -> tuple[str, str]:
        """A place as its author knows it, and the line there. Empty outside the submission."""
        if file not in self._texts:
            if Path(file) not in self._unparsed or line < 1:
                return "", ""
            lines = Path(file).read_text("utf-8", "replace").split("\n")
            source = "".join(lines[line - 1 : line]).strip() if file.endswith(".py") else ""
            return f"{Path(file).name}, line {line}", source
        name = Path(file).relative_to(self._folder).as_posix()
        if not 0 < line <= len(self._lines[file]):
            return name, ""
        return f"{name}, {self._texts[file].where(line)}", self._lines[file][line - 1].strip()

    @functools.cached_property
    def _binding(self) -> dict[str, list[tuple[str, ast.stmt]]]:
        binding: dict[str, list[tuple[str, ast.stmt]]] = {}
        for file, parsed in self._texts.items():
            for statement in _top_level(parsed.tree.body):
                for bound in _binds(statement):
                    binding.setdefault(bound, []).append((file, statement))
        return binding

    def binds(self, name: str) -> bool:
        return name in self._binding

    def defines(self, name: str) -> bool:
        """Whether `name` is one of its own modules, classes or functions, at any depth."""
        nodes = (node for parsed in self._texts.values() for node in ast.walk(parsed.tree))
        return re.sub(r"^_loaded\d+_", "", name) in self._modules or any(
            isinstance(node, _Function | ast.ClassDef) and node.name == name for node in nodes
        )

    def hiding(self, name: str) -> LoadError | None:
        """Why a file that seems to define `name` does not load."""
        defines = re.compile(rb"(?:def|class) +%b\b" % re.escape(name).encode())
        files = (file for file in self._unparsed if defines.search(file.read_bytes()))
        return next((self._unparsed[file] for file in files), None)

    def absent_package(self, file: str, line: int) -> str:
        """A package that is used on this line, and is neither installed nor in the submission."""
        used = set(re.findall(r"\w+", self.quote(file, line)[1]))
        for _, bound, module in _imports(self._texts[file].tree) if file in self._texts else ():
            top = module.partition(".")[0]
            is_here = top in self._modules or top in sys.modules or not top.isidentifier()
            if bound in used and not (is_here or top == "gym" or importlib.util.find_spec(top)):
                return top
        return ""

    def has_rivals(self, name: str) -> bool:
        """Whether several files each define `name`."""
        places = self._binding.get(name, ())
        return len({file for file, s in places if isinstance(s, _Function | ast.ClassDef)}) > 1

    def is_blank(self, name: str) -> bool:
        """Whether `name` is still the starter's empty function."""
        last = dict(sorted(self._binding.get(name, ()), key=lambda pair: pair[1].lineno))
        return bool(last) and all(
            isinstance(statement, _Function) and all(map(_does_nothing, statement.body))
            for statement in last.values()
        )

    def forbidden_use(self, caller: str, packages: Iterable[str]) -> Remark | None:
        """A forbidden import reached from the names in `caller`. A script reaches them all."""
        prefixes = tuple(f"{package}." for package in packages)
        binding = self._binding
        pending = sorted(binding.keys() & re.findall(r"\w+", caller) or binding)
        seen: set[object] = {*pending}
        for name in pending:
            for file, statement in (pair for pair in binding[name] if pair[1] not in seen):
                for line, _, module in _imports(statement):
                    if f"{module}.".startswith(prefixes):
                        place, source = self.quote(file, line)
                        message = f"uses {module}, which this task does not allow"
                        return Remark(
                            id="forbidden-import", message=message, place=place, source=source
                        )
                fresh = {name for name in _mentions(statement) if name in binding} - seen
                seen |= {statement, *fresh}
                pending += sorted(fresh)
        return None

    def near_copies(self) -> list[str]:
        copies = []
        for parsed in self._texts.values():
            for function, grams in _shapes(parsed.tree):
                share, original = max(
                    (len(grams & theirs) / len(theirs), name) for name, theirs in _reference()
                )
                if share >= _NEAR_COPY:
                    copies.append(
                        f"{function.name[:60]} has {share:.0%} of the structure of {original}"
                    )
        return copies


def _does_nothing(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr | ast.Return):
        return isinstance(statement.value, ast.Constant | None)
    return isinstance(statement, ast.Pass | ast.Raise)


def _top_level(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    pending = list(block)
    for statement in pending:
        if isinstance(statement, ast.If | ast.Try | ast.With):
            for part in (statement, *getattr(statement, "handlers", ())):
                for branch in ("body", "orelse", "finalbody"):
                    pending += getattr(part, branch, ())
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:  # using one of them is no use of the others
                single = copy.copy(statement)
                single.names = [alias]
                yield single
        else:
            yield statement


def _binds(statement: ast.stmt) -> set[str]:
    if isinstance(statement, _Function | ast.ClassDef):
        return {statement.name}
    stored = [n for n in ast.walk(statement) if isinstance(n, ast.Name)]
    return {n.id for n in stored if isinstance(n.ctx, ast.Store)} | {
        bound for _, bound, _ in _imports(statement)
    }


def _mentions(statement: ast.stmt) -> set[str]:
    """The outside names that it uses. An attribute may name a sibling's function."""
    nodes = list(ast.walk(statement))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    if isinstance(statement, _Function):
        local |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return (
        {name.id for name in names if name.id not in local}
        | {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        | {node.name for node in nodes if isinstance(node, ast.alias) and node.asname}
    )


def _imports(statement: ast.AST) -> Iterator[tuple[int, str, str]]:
    """(line, name bound, module) for each import, however it is spelled."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield node.lineno, alias.asname or alias.name.partition(".")[0], alias.name
        elif isinstance(node, ast.ImportFrom) and not node.level:
            for alias in node.names:
                module = f"{node.module}.{alias.name}".removesuffix(".*")
                yield node.lineno, alias.asname or alias.name, module
        elif isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            called = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
            if called in ("__import__", "import_module"):
                yield node.lineno, "", str(node.args[0].value)


def _shapes(tree: ast.AST) -> Iterator[tuple[_Function, frozenset[tuple[str, ...]]]]:
    """Each function's runs of syntax, which renaming, comments and annotations do not change."""
    for function in ast.walk(tree):
        if isinstance(function, _Function):
            kinds, pending = [], list[ast.AST](function.body[::-1])
            while pending:
                node = pending.pop()
                is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
                if not (is_text or isinstance(node, ast.expr_context | _Function)):
                    kinds.append(type(node).__name__ + str(len(getattr(node, "elts", ())) or ""))
                    pending += reversed(list(ast.iter_child_nodes(node)))
            grams = frozenset(zip(*(kinds[start:] for start in range(_GRAM)), strict=False))
            if len(grams) >= _MIN_GRAMS:
                yield function, grams


@functools.cache
def _reference() -> list[tuple[str, frozenset[tuple[str, ...]]]]:
    return [
        (f"tdcheck's reference {function.name}", grams)
        for file in resources.files("tdcheck.reference").iterdir()
        if file.name.endswith(".py")
        for function, grams in _shapes(ast.parse(file.read_bytes()))
        if any(node.arg == "gamma" for node in ast.walk(function) if isinstance(node, ast.arg))
    ]
