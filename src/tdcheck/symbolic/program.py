"""What holds throughout a file: which names never change, and which method a name can mean."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterator

from tdcheck.load import statements
from tdcheck.load.invention import is_move
from tdcheck.observe.leads import name_of
from tdcheck.symbolic.symbols import Symbol

_OF_CONTAINERS = {*dir(dict), *dir(list), *dir(set), *dir(str)}
_CHOOSING = {"argmax", "idxmax", "choice", "randint"}


class Program:
    def __init__(self, tree: ast.Module) -> None:
        nodes = list(ast.walk(tree))
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
        building = {node for f in functions if f.name == "__init__" for node in ast.walk(f)}
        self.changing_attributes = {
            node.attr
            for node in nodes
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if node not in building
        }
        self.shared_variables = {name for node in nodes for name in declared_outer(node)}
        bound = Counter(name for each in tree.body for name in statements.bound_names(each))
        self.changing_variables = {name for name, times in bound.items() if times > 1}
        named = Counter(function.name for function in functions)
        self._sole = {name for name, times in named.items() if times == 1} - _OF_CONTAINERS
        self.starts = _starts(functions)
        self.classes: dict[str, Symbol] = {}

    def method(self, owner: Symbol, name: str) -> tuple[Symbol, ast.FunctionDef] | None:
        """With the class that defines it."""
        for each in self.ancestry(owner):
            for node in reversed(each.parts[0].body):
                if isinstance(node, ast.FunctionDef) and node.name == name:
                    return each, node
        return None

    def sole_method(self, name: str) -> tuple[Symbol, ast.FunctionDef] | None:
        """For an object of unknown class. A world has methods of the same names as its learner."""
        if name not in self._sole or is_move(name):
            return None
        return next(filter(None, (self.method(each, name) for each in self.classes.values())), None)

    def ancestry(self, owner: Symbol) -> Iterator[Symbol]:
        classes = [owner]
        for each in classes:
            yield each
            bases = (self.classes.get(getattr(base, "id", "")) for base in each.parts[0].bases)
            classes += [base for base in bases if base and base not in classes]


def _starts(functions: list[ast.FunctionDef]) -> set[ast.FunctionDef]:
    """Those that compute and store, themselves or through what they call, or that choose."""
    nodes = {function: list(ast.walk(function)) for function in functions}
    names = {function: set(map(name_of, nodes[function])) for function in functions}

    def leading(is_so: Callable[[ast.AST], bool]) -> set[ast.FunctionDef]:
        found = [function for function in functions if any(map(is_so, nodes[function]))]
        for each in found:
            found += [f for f in functions if each.name in names[f] and f not in found]
        return set(found)

    def stores(node: ast.AST) -> bool:
        is_entry = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
        return is_entry or isinstance(node, ast.AugAssign)

    choosing = {function for function in functions if names[function] & _CHOOSING}
    return choosing | (leading(stores) & leading(lambda node: isinstance(node, ast.Mult)))


def declared_outer(node: ast.AST) -> list[str]:
    return node.names if isinstance(node, ast.Global | ast.Nonlocal) else []


def is_decorated(function: ast.FunctionDef, name: str) -> bool:
    return any(name in ast.unparse(each) for each in function.decorator_list)
