"""Steers a program that picks its learner by a word of its settings, from a dict or by tests.

The word that picks the subject's learner then holds everywhere: in each dict with the same
keys, and in each test against one of them.
"""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from typing import Any, NamedTuple

from tdcheck.observe.leads import Leads

MENU = "_tdcheck_menu"  # the builtin that holds `Menu`


class Menu(dict[Any, Any]):
    """Gives the entry for one word, whichever is asked for."""

    def __init__(self, entries: dict[Any, Any], word: str) -> None:
        super().__init__(entries)
        self._chosen = entries[word]

    def __getitem__(self, key: object) -> Any:
        return self._chosen

    def get(self, key: object, default: object = None) -> Any:
        return self._chosen


class Mode(NamedTuple):
    word: str
    words: frozenset[str]  # all that it is picked from
    setting: str = ""  # what is tested against them, if that is known


def mode_of(leads: Leads) -> Mode | None:
    return _mode_of(leads, len(leads.trees))


@functools.lru_cache(maxsize=1)
def _mode_of(leads: Leads, files_seen: int) -> Mode | None:
    displays = (n for tree in leads.trees for n in ast.walk(tree) if isinstance(n, ast.Dict))
    for display in displays:
        words = _words(display.keys)
        entries = dict(zip(words, display.values, strict=False))
        own = [word for word, value in entries.items() if leads.is_own(value)]
        others = [value for word, value in entries.items() if word not in own]
        if own and others and all(type(value) is type(entries[own[0]]) for value in others):
            return Mode(own[0], frozenset(words))
    return _mode_of_tests(leads)


def _mode_of_tests(leads: Leads) -> Mode | None:
    """As in `if name == "ours": agent = Ours()`, beside such tests for other words."""
    words: defaultdict[str, set[str]] = defaultdict(set)
    own: dict[str, str] = {}
    for node in (node for tree in leads.trees[1:] for node in ast.walk(tree)):
        match node:
            case ast.If(ast.Compare(left, [ast.Eq()], [ast.Constant(str(word))]), body):
                words[setting := ast.unparse(left)].add(word)
                if leads.is_own(ast.Module(body, [])):
                    own.setdefault(setting, word)
    picked = (setting for setting in own if len(words[setting]) > 1)
    return next((Mode(own[each], frozenset(words[each]), each) for each in picked), None)


def _words(nodes: list[Any]) -> list[str]:
    """Empty unless all are literal words."""
    words = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    return words if len(words) == len(nodes) else []


class InMode(ast.NodeTransformer):
    def __init__(self, mode: Mode) -> None:
        self._mode = mode

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        self.generic_visit(node)
        words = _words(node.keys)
        if not (self._mode.word in words and self._mode.words.issuperset(words)):
            return node
        menu = ast.Call(ast.Name(MENU, ast.Load()), [node, ast.Constant(self._mode.word)], [])
        return ast.fix_missing_locations(ast.copy_location(menu, node))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        against = node.comparators[0]
        is_test = isinstance(node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn)
        words = _words(getattr(against, "elts", [against]))
        is_test &= self._mode.setting in ("", ast.unparse(node.left))
        if is_test and self._mode.words.intersection(words):
            node.left = ast.copy_location(ast.Constant(self._mode.word), node.left)
        return node
