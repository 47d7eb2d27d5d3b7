"""What can be told by reading a submission. None of it is run."""

from __future__ import annotations

import ast
import copy
import functools
import importlib.util
import linecache
import re
import sys
import time
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path

from tdcheck.grading.results import Excerpt
from tdcheck.grading.sources import SourceFile
from tdcheck.load import LoadError
from tdcheck.model.report import Finding

_MAX_NODES = 500_000
_MAX_SECONDS = 20
_MAX_JSON_MARKS = 2_000_000  # each becomes an object when a notebook is parsed
_MAX_STAGES = 2
_MAX_LISTED = 500  # lines
Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = Function | ast.ClassDef
_Placed = tuple[SourceFile, ast.stmt]


class Code:
    def __init__(self, names: Mapping[Path, str], supplied: Iterable[Path] = ()) -> None:
        """`names` gives each file its author's own name for it."""
        self.files: dict[str, SourceFile] = {}
        self._modules = {path.stem for path in names}
        self._modules |= {part for name in names.values() for part in Path(name).parent.parts}
        self._modules |= {path.stem for root in supplied for path in (root, *root.rglob("*"))}
        self._mentions = functools.cache(_mentions)
        self.complete = self._read(names)

    def _read(self, names: Mapping[Path, str]) -> bool:
        """Whether all of it fitted within the limits."""
        room, deadline = _MAX_NODES, time.process_time() + _MAX_SECONDS
        for path, name in names.items():
            marks = sum(map(path.read_bytes().count, b"[{,"))
            if marks > _MAX_JSON_MARKS or time.process_time() > deadline:
                return False
            file = SourceFile(path, name)
            linecache.cache.pop(str(path), None)
            room -= sum(1 for _ in ast.walk(file.tree))
            if room < 0:
                return False
            self.files[str(path)] = file
        return True

    def quote(self, file: str, line: int) -> tuple[str, str]:
        """A place as its author knows it, and the statement there. Empty outside the submission."""
        source = self.files.get(file)
        return (source.place(line), source.quote(line)) if source else ("", "")

    @functools.cached_property
    def _binding(self) -> dict[str, list[_Placed]]:
        binding: dict[str, list[_Placed]] = {}
        for file in self.files.values():
            for statement in sorted(_top_level(file.tree.body), key=lambda node: node.lineno):
                for bound in _binds(statement):
                    binding.setdefault(bound, []).append((file, statement))
        return binding

    def _nodes(self) -> Iterator[ast.AST]:
        return (node for file in self.files.values() for node in ast.walk(file.tree))

    def binds(self, name: str) -> bool:
        return name in self._binding

    def defines(self, name: str) -> bool:
        """Whether `name` is one of its own modules, classes or functions, at any depth."""
        return re.sub(r"^_loaded\d+_", "", name) in self._modules or any(
            isinstance(node, _Definition) and node.name == name for node in self._nodes()
        )

    def sets_on_itself(self, owner: str, attribute: str) -> bool:
        """Whether the class `owner` is its own, and some method but a constructor sets this."""
        methods = (n for n in self._nodes() if isinstance(n, Function) and n.name != "__init__")
        lines = (n for method in methods for n in ast.walk(method) if isinstance(n, ast.Assign))
        targets = (target for line in lines for target in line.targets)
        return self.defines(owner) and any(getattr(t, "attr", "") == attribute for t in targets)

    def definitions(self, name: str) -> list[_Placed]:
        """The last in each file, which is the one that counts."""
        places = self._binding.get(name, ())
        return [*{f: s for f, s in places if isinstance(s, _Definition)}.items()]

    def _knows(self, caller: str) -> bool:
        return any(self.binds(name) or self._break(name) for name in re.findall(r"\w+", caller))

    def _reach(self, caller: str) -> tuple[list[_Placed], set[str]]:
        """The statements and names that the names in `caller` lead to. A script reaches all."""
        pending = sorted({*re.findall(r"\w+", caller)} if self._knows(caller) else self._binding)
        names, reached = set(pending), dict[ast.stmt, SourceFile]()
        for name in pending:
            places = self._binding.get(name, [])
            others = [place for place in places if not isinstance(place[1], _Definition)]
            for file, statement in (*self.definitions(name), *others):
                fresh = set() if statement in reached else self._mentions(statement) - names
                reached[statement] = file
                names |= fresh
                pending += sorted(fresh)
        return [(file, statement) for statement, file in reached.items()], names

    def uses(self, caller: str) -> set[str]:
        return self._reach(caller)[1] if self._knows(caller) else set()

    def reaches(self, caller: str, function: Function) -> bool:
        return any(function in ast.walk(statement) for _, statement in self._reach(caller)[0])

    def earlier_stages(self, name: str) -> list[tuple[SourceFile, int]]:
        """Lines by which `name` was ready to run, though something that it uses is set later."""
        if len(own := self.definitions(name)) != 1:
            return []
        file, reached = own[0][0], [s for f, s in self._reach(name)[0] if f is own[0][0]]
        used, bound, is_uncalled = {n for s in reached for n in _binds(s)}, set[str](), False
        first_calls, before_changes = list[int](), list[int]()
        for statement in file.tree.body:
            binds = _binds(statement)
            if isinstance(statement, _Definition):
                is_uncalled |= name in binds
            elif is_uncalled and name in self._mentions(statement):
                first_calls.append(statement.end_lineno or 0)
                is_uncalled = False
            if statement.lineno > own[0][1].lineno and binds & bound & used:
                before_changes.append(_first_line(statement) - 1)
            bound |= binds
        # In a notebook, the cell that called it may have been deleted.
        ends = first_calls[::-1] or before_changes * file.is_notebook
        last = max(statement.lineno for statement in reached)
        return [(file, end) for end in ends if end < last][:_MAX_STAGES]

    def _break(self, name: str) -> LoadError | None:
        """Why the definition of `name` does not parse, or its whole file."""
        if self.binds(name):
            return None
        header = re.compile(rf"(?:def|class) +{re.escape(name)}\b")
        for file in self.files.values():
            if file.error and any(map(header.match, file.lines)):
                return file.error
        return next((f.broken[name] for f in self.files.values() if name in f.broken), None)

    def break_in(self, caller: str) -> LoadError | None:
        """A syntax error in what `caller` needs."""
        return next(filter(None, map(self._break, sorted(self.uses(caller)))), None)

    def listing(self, caller: str) -> tuple[Excerpt, ...]:
        """A task's function and its helpers or, if there is no such function, everything."""
        reached, _ = self._reach(caller)
        # A notebook's task may have run with an earlier helper of the same name.
        helpers = {s.name for _, s in reached if isinstance(s, _Definition)} - {caller}
        reached += [
            p for n in sorted(helpers) for p in self._binding[n] if isinstance(p[1], _Definition)
        ]
        spans = [(file, _first_line(s), s.end_lineno or 0) for file, s in reached]
        spans = list(dict.fromkeys(spans))  # one line may import several of its names
        if (error := self.break_in(caller)) and (file := self.files.get(error.file)):
            spans.insert(0, (file, *file.block(error.line)))
        elif not self._knows(caller):
            spans = [(file, 1, len(file.lines)) for file in self.files.values()]
        room, excerpts = _MAX_LISTED, []
        for excerpt in (each for file, *span in spans for each in file.excerpts(*span)):
            if room > 0:
                cut = ("…",) * (len(excerpt.lines) > room)
                excerpts.append(Excerpt(excerpt.place, excerpt.first, excerpt.lines[:room] + cut))
            room -= len(excerpt.lines)
        return tuple(excerpts)

    def absent_package(self, file: str, line: int) -> str:
        """A package that is used on this line, and is neither installed nor in the submission."""
        used = set(re.findall(r"\w+", self.quote(file, line)[1]))
        for _, bound, module in _imports(self.files[file].tree) if file in self.files else ():
            top = module.partition(".")[0]
            is_here = top in self._modules or top in sys.modules or not top.isidentifier()
            if bound in used and not (is_here or top == "gym" or importlib.util.find_spec(top)):
                return top
        return ""

    @functools.cached_property
    def _statements(self) -> set[Hashable]:
        return {_essence(node) for node in self._nodes() if isinstance(node, ast.stmt)}

    def has(self, statement: ast.stmt | None) -> bool:
        """Whether it holds this very statement, whatever the comments and layout."""
        return bool(self.files and statement and _essence(statement) in self._statements)

    def is_untouched(self, name: str, starter: Code) -> bool:
        """Whether `name` is an empty function, or is as in the starter with all that it uses."""
        own = [statement for _, statement in self.definitions(name)]
        if own and all(isinstance(s, Function) and all(map(_does_nothing, s.body)) for s in own):
            return True
        used = [s for _, s in self._reach(name)[0] if isinstance(s, _Definition)]
        return bool(own) and not self.break_in(name) and all(map(starter.has, used))

    def leaves_its_env_alone(self, name: str) -> bool:
        """Whether a function at most reads the sizes of its first argument, the env or model."""
        own = [statement for _, statement in self.definitions(name)]
        if not own or {"step", "P"} & self._reach(name)[1]:
            return False
        for function in own:
            if not (isinstance(function, Function) and function.args.args):
                return False
            nodes, first = list(ast.walk(function)), function.args.args[0].arg
            read = {node.value for node in nodes if isinstance(node, ast.Attribute)}
            if any(isinstance(n, ast.Name) and n.id == first and n not in read for n in nodes):
                return False
        return True

    def forbidden_use(self, caller: str, packages: Iterable[str], starter: Code) -> Finding | None:
        """A forbidden import that the student's own lines reach from the names in `caller`."""
        prefixes = tuple(f"{package}." for package in packages)
        reached, _ = self._reach(caller)
        own = [statement for _, statement in reached if not starter.has(statement)]
        wanted = {name for statement in own for name in self._mentions(statement)}
        for file, statement in reached:
            for line, bound, module in _imports(statement):
                if f"{module}.".startswith(prefixes) and (statement in own or bound in wanted):
                    message = f"uses {module}, which this task does not allow"
                    return Finding(
                        id="forbidden-import",
                        message=message,
                        check="update",
                        file=str(file.path),
                        line=line,
                    )
        return None


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _essence(node: object) -> Hashable:
    """Without the docstrings and `pass` that students reword and delete."""
    if isinstance(node, ast.AST):
        return type(node), *(_essence(field) for _, field in ast.iter_fields(node))
    if isinstance(node, list):
        return tuple(_essence(each) for each in node if not _is_idle(each))
    return repr(node)


def _is_idle(node: object) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Pass)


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
    if isinstance(statement, Function | ast.ClassDef):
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
    if isinstance(statement, Function):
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
