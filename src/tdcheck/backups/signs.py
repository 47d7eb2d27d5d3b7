"""Whether a file is worth a run under the tracer. A mistake here costs reach, never a verdict."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tdcheck.load import LoadError, text
from tdcheck.model.names import is_step_size
from tdcheck.model.own_run import Place
from tdcheck.observe.leads import has_update

_SURE_SIGNS = re.compile(
    r"eligib|(^|_)((?<!set_)traces?|la?m(b|d|da|bd|bda|ba)?|λ|arms?)(_|$)|lambda"
    r"|dyna(?!mic)|planning|(^|_)plan_|replay|sweeping|priorit|tree_?backup|bandit|ucb|tiling|approx|actor(?<!factor)"
)
# Tabular code has these too.
_SIGNS = re.compile(
    r"(^|_)(elig|model|memory|buffer|plan|pull|tiles?|phi|weights?|rbf|dot)(_|$)"
    r"|feature|linear|fourier|basis|gradient|^[ewz]$"
    r"|n_?step|^(n|sigma|rho|ratio|tau)$"
)
_BANDIT = re.compile(
    r"bandit|ucb|upper_?conf|slot_?machine|(\b|_)(arms?|armed|levers?|mab)(\b|_)", re.I
)
_LAMBDA = re.compile(
    r"_*(l|(td|trace|sarsa)?_?(la?m(b|d|da|bd|bda|ba)?|λ)|trace_?decay)_?(val|value|param|rate)?",
    re.I,
)
_OFF_POLICY = re.compile(r"q.?(learn|lam)|watkins", re.I)
NEURAL = "it learns with a neural network, which tdcheck does not judge"
_NETWORKS = re.compile(r"(torch\.nn|keras|tensorflow|flax|sklearn\.neural_network)(\.|$)")


class _Outline(NamedTuple):
    words: frozenset[str]
    computes: bool
    is_neural: bool
    is_bandit: bool = False
    has_update: bool = False  # of an entry, written out in one statement


def _outline(file: Path) -> _Outline:
    try:
        is_sized = file.stat().st_size <= text.MAX_NOTEBOOK_BYTES
        return _outline_of(file, hash(is_sized and file.read_bytes()))
    except (LoadError, OSError):
        return _Outline(frozenset(), computes=False, is_neural=False)


@lru_cache(maxsize=8)
def _outline_of(file: Path, version: int) -> _Outline:
    tree = text.read(file, as_python_2=True).tree
    nodes, stem = list(ast.walk(tree)), file.stem
    caught = {node.name for node in nodes if isinstance(node, ast.ExceptHandler)}
    fields = ("id", "attr", "arg", "name")
    names = {name for node in nodes for f in fields if isinstance(name := getattr(node, f, 0), str)}
    if not any("n" in (getattr(node, "id", ""), getattr(node, "arg", "")) for node in nodes):
        names.discard("n")  # as in `env.action_space.n`
    words = {re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower() for name in (*names - caught, stem)}
    words |= {"dot" for node in nodes if isinstance(node, ast.MatMult)}
    modules = (
        f"{getattr(node, 'module', None) or ''}.{alias.name}".removeprefix(".")
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    )
    is_neural = any(map(_NETWORKS.search, modules))
    # Beside a network, only an update written out by hand can be followed.
    computes = any(map(_moves_by_a_product if is_neural else _is_product, nodes))
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    texts += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module]
    is_bandit = any(map(_BANDIT.search, (*words, *texts)))
    is_bandit |= "greedy" in stem.lower() and not any("state" in word for word in words)
    has_own = is_neural and has_update(tree)
    return _Outline(frozenset(words), computes, is_neural, is_bandit, has_own)


def _is_product(node: ast.AST) -> bool:
    return isinstance(node, ast.Mult | ast.Div)


def _moves_by_a_product(node: ast.AST) -> bool:
    """As `w += a * b` does."""
    is_sum = isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add | ast.Sub)
    return is_sum and sum(map(_is_product, ast.walk(node))) > 1


def suggests_backups(file: Path, *, is_decided: bool = True, has_learner: bool = False) -> bool:
    """It takes more where the file has a verdict already."""
    words, computes, is_neural, is_bandit, _ = _outline(file)
    computes |= has_learner and not (is_decided or is_neural)  # its arithmetic may be imported
    is_sure = any(map(_SURE_SIGNS.search, words)) or {"n", "target_policy"} <= words
    is_likely = is_bandit or any(map(_SIGNS.search, words))
    return computes and (is_sure or (is_likely and not is_decided))


def suggests_a_bandit(file: Path) -> bool:
    return _outline(file).is_bandit


def is_lambda(name: str) -> bool:
    return bool(_LAMBDA.fullmatch(name))


def held_lambda(held: Mapping[str, float]) -> tuple[str, float] | None:
    named = {name: value for name, value in held.items() if is_lambda(name) and name[1:]}
    return next(iter(named.items())) if len(set(named.values())) == 1 else None


def is_named_off_policy(update: Place) -> bool:
    return bool(_OFF_POLICY.search(f"{update.function} {Path(update.file).stem}"))


def idle_step_size(held: Mapping[str, float]) -> str:
    """The name of a step size, if none of those that the code holds is 1."""
    named = {name: value for name, value in held.items() if is_step_size(name)}
    return "" if 1 in named.values() else next(iter(named), "")


def is_neural(file: Path) -> bool:
    return _outline(file).is_neural


def is_only_neural(file: Path) -> bool:
    return is_neural(file) and not _outline(file).has_update
