"""Mechanical mutants of a program: one small change to its syntax tree each.

An id reads `program:function:operator:original → mutated`, where the texts are those of the
changed statement or header. It holds no position, so it survives edits elsewhere in the file.
"""

import ast
import copy
import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from corpus import Program
from operators import expression_changes, is_inert, mentioned, statement_changes

T = TypeVar("T")
Path = tuple[str | int, ...]  # the fields and list indexes that lead from the module to a node
BLOCKS = ("body", "orelse")
UNTOUCHED = ("annotation", "returns", "decorator_list", "type_params")
# A learner's choice of seed and a table's type are not part of its algorithm.
UNTOUCHED_KEYWORDS = ("seed", "dtype")
SEEDERS = ("seed", "default_rng", "RandomState")


class Mutant(NamedTuple):
    id: str
    program: Program
    operator: str
    path: Path
    replacement: ast.AST | list[ast.stmt]

    @property
    def digest(self) -> str:
        """A short stand-in for the id, for file names and filters."""
        return hashlib.sha256(self.id.encode()).hexdigest()[:10]

    @property
    def source(self) -> str:
        tree = ast.parse(self.program.source)
        return ast.unparse(replaced(tree, self.path, self.replacement)) + "\n"


class Scope(NamedTuple):
    names: set[str]  # bound by now
    kinds: dict[str, str]
    needed: set[ast.AST]

    def entering(self, node: ast.FunctionDef | ast.ClassDef) -> "Scope":
        bound = variables(node.args if isinstance(node, ast.FunctionDef) else node)
        return Scope(self.names | bound, self.kinds, self.needed | sole_definitions(node))

    def after(self, node: ast.AST) -> "Scope":
        return self._replace(names=self.names | variables(ast.Expr(node)))

    def alternatives(self, name: str) -> list[str]:
        if name not in self.kinds:
            return []
        return sorted(each for each in self.names - {name} if self.kinds[each] == self.kinds[name])


def replaced(node: T, path: Path, new: object) -> T:
    """A copy of `node` with `new` at `path`, sharing all that is off the path."""
    if not path:
        return new
    key, rest = path[0], path[1:]
    node = copy.copy(node)
    if isinstance(key, int):
        node[key] = replaced(node[key], rest, new)
    else:
        setattr(node, key, replaced(getattr(node, key), rest, new))
    return node


def headline(statement: ast.stmt) -> str:
    return ast.unparse(statement).partition("\n")[0]


def expressions(node: ast.AST, path: Path = ()) -> Iterator[tuple[Path, ast.AST]]:
    """The node and all that may be mutated below it, short of nested statements."""
    yield path, node
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in SEEDERS:
        return
    for field, value in ast.iter_fields(node):
        children = enumerate(value) if isinstance(value, list) else [(None, value)]
        for index, child in children:
            if (
                isinstance(child, ast.expr | ast.keyword | ast.comprehension)
                and field not in UNTOUCHED
                and getattr(child, "arg", None) not in UNTOUCHED_KEYWORDS
            ):
                step = (field,) if index is None else (field, index)
                yield from expressions(child, (*path, *step))


def variables(scope: ast.AST) -> set[str]:
    """What a scope binds: its parameters, its variables and the attributes it sets on `self`."""
    found = set()
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.arg):
            found.add(node.arg)
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            found.add(ast.unparse(node))
        elif isinstance(node, ast.FunctionDef):
            if isinstance(scope, ast.ClassDef):
                found |= {name for name in variables(node) if name.startswith("self.")}
        elif not isinstance(node, ast.ClassDef):
            found |= variables(node)
    return found - {"_", "self", "env", "self.env"}


def kinds(tree: ast.Module) -> dict[str, str]:
    """How the program uses each variable. Swapping a table for a number would only crash."""
    found = {}
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(value=name) | ast.For(iter=name) | ast.comprehension(iter=name):
                found[ast.unparse(name)] = "container"
            case ast.Attribute(value=name) | ast.Call(func=name):
                found.setdefault(ast.unparse(name), "object")
    names = set().union(*map(variables, ast.walk(tree)))
    return {name: found.get(name, "scalar") for name in names}


def sole_definitions(scope: ast.AST) -> set[ast.AST]:
    """The statements that alone bind some name. Without one, the program would only crash."""
    binders = defaultdict(list)
    for node in ast.walk(scope):
        if isinstance(node, ast.arg):
            binders[node.arg].append(node)
        elif isinstance(node, ast.For):
            for name in variables(ast.Expr(node.target)):
                binders[name].append(node)
        elif isinstance(node, ast.Assign):
            for name in variables(node):
                binders[name].append(node)
    return {found[0] for found in binders.values() if len(found) == 1}


def changes(
    owner: ast.AST, path: Path, function: str, scope: Scope
) -> Iterator[tuple[str, str, str, Path, ast.AST | list[ast.stmt]]]:
    """Each change in the blocks of `owner`: function, operator, text, path and replacement."""
    for field in BLOCKS:
        block = getattr(owner, field, [])
        for index, statement in enumerate(block):
            here = (*path, field, index)
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                inner = f"{function}.{statement.name}".removeprefix("<module>.")
                yield from changes(statement, here, inner, scope.entering(statement))
                continue
            # A class's own statements are default values, like those of parameters.
            if isinstance(owner, ast.ClassDef) or is_inert(statement):
                continue
            for operator, old, new in statement_changes(block, index):
                if statement in scope.needed and (
                    len(old) == 1 or variables(statement) & mentioned(old[1])
                ):
                    continue
                text = " → ".join("; ".join(map(headline, side)) for side in (old, new))
                mutated = [*block[:index], *new, *block[index + len(old) :]]
                yield function, operator, text, (*path, field), mutated
            for where, node in expressions(statement):
                for operator, other in expression_changes(node, scope.alternatives):
                    text = f"{headline(statement)} → {headline(replaced(statement, where, other))}"
                    yield function, operator, text, (*here, *where), other
            inside = scope.after(statement.target) if isinstance(statement, ast.For) else scope
            yield from changes(statement, here, function, inside)
            scope = scope.after(statement)


def mutants_of(program: Program) -> list[Mutant]:
    tree = ast.parse(program.source)
    scope = Scope(set(), kinds(tree), sole_definitions(tree))
    repeats: Counter[str] = Counter()
    found = []
    for function, operator, text, path, new in changes(tree, (), "<module>", scope):
        key = f"{program.name}:{function}:{operator}:{text}"
        repeats[key] += 1
        suffix = f" #{repeats[key]}" if repeats[key] > 1 else ""
        found.append(Mutant(key + suffix, program, operator, path, new))
    return found


def interleaved(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    rounds = itertools.chain.from_iterable(itertools.zip_longest(*groups))
    return (item for item in rounds if item is not None)


def shuffled(program: Program, seed: int) -> Iterator[Mutant]:
    """A program's distinct mutants, taking the operators in turn.

    The order comes from hashes of the ids, so an edit leaves the rest of the sample alone.
    """

    def rank(text: str) -> bytes:
        return hashlib.sha256(f"{seed}:{program.name}:{text}".encode()).digest()

    by_operator = defaultdict(list)
    for mutant in sorted(mutants_of(program), key=lambda mutant: rank(mutant.id)):
        by_operator[mutant.operator].append(mutant)
    seen = {ast.unparse(ast.parse(program.source)) + "\n"}
    for mutant in interleaved(by_operator[name] for name in sorted(by_operator, key=rank)):
        if (source := mutant.source) not in seen:
            seen.add(source)
            yield mutant


def sample(programs: Iterable[Program], size: int, seed: int) -> list[Mutant]:
    """`size` mutants, even over the algorithms and, within each, over its programs."""
    by_algorithm = defaultdict(list)
    for program in programs:
        by_algorithm[program.algorithm].append(shuffled(program, seed))
    return list(itertools.islice(interleaved(map(interleaved, by_algorithm.values())), size))
