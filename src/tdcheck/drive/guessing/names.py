"""What names suggest: the usual spellings of each thing that we can supply."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

_COUNT = r"(n|no|nb|num|number|total|max)_?(of_)?"
_TRAIN = r"(train(ing)?_?)?"
_START = r"(init|initial|start|starting|max|0)"
_END = r"(min|minimum|end|final|floor|stop)"
_ALPHA = r"(alpha|α|lr|learn(ing)?_?rate|step_?size)"
_EPSILON = r"(eps|epsil+on|ε|ϵ|e_?greedy|explor(e|ation)_?(rate|prob|probability)|exploration)"
_EPISODE = r"(episodes?|eps|ep|games)"
_STEP = r"((time_?)?steps?)"
_ACTION = r"(actions?|act)"
_STATE = r"(states?|obs|observations?)"
_NEXT = r"(next|new)"
_PRIME = r"(2|p|pr|prime|tp1|t1)"
_PREVIOUS = r"(prev|previous|old|last|cur|curr|current)"


def _either(word: str, mark: str) -> str:
    return rf"{mark}_?{word}|{word}_?{mark}"


def _sized(word: str) -> str:
    return rf"{_COUNT}{word}|{word}(_space)?_?(n|size|count|num|dim)|n_?{word}_space"


# The first match wins.
_SETTINGS = {
    "env": r"(\w+_)?(env|environment)|mdp|world|game",
    "env_name": r"env(ironment)?_?(name|id)",
    "epsilon_floor": _either(rf"({_EPSILON}|e)", _END),
    "alpha_floor": _either(_ALPHA, _END),
    "alpha": rf"{_ALPHA}|{_either(_ALPHA, _START)}",
    "gamma": r"gamma|γ|discount(ing)?(_?(factor|rate))?|reward_decay",
    "epsilon": rf"{_EPSILON}|{_either(_EPSILON, _START)}",
    "lam": r"(lam|lamb|lambd|lambda|lamda|lmbda|lmbd|lmda|λ)(_(val|value|param))?_?|trace_?decay",
    "sigma": r"sigma|σ",
    "kappa": r"kappa|κ",
    "planning_steps": rf"({_COUNT})?plan(ning)?(_?({_STEP}|updates|iters|iterations|n))?",
    "decay": r"\w*(decay|anneal|decrement)\w*",
    "quiet": r"(\w+_)?(verbose|render|display|plot|show|debug|save|visuali[sz]e|progress)(_\w+)?",
    "explores": r"(is_)?(train|training|learning|explore)(_mode)?",
    "exploits": r"(is_)?(greedy|deterministic|exploit|eval(uate)?|test(ing)?)(_mode)?",
    "cap": rf"max_?(num_|n_)?({_EPISODE}_?)?({_STEP}|t|len|length)|\w+_per_{_EPISODE}|horizon"
    rf"|{_EPISODE}_(max_)?(len|length|{_STEP})|t_?max|({_STEP}|time)_(limit|max)",
    "episodes": rf"({_COUNT})*{_TRAIN}{_EPISODE}(_?(n|num|count|max))?",
    "steps": rf"({_COUNT})?{_TRAIN}{_STEP}",
    "budget": rf"({_COUNT})?{_TRAIN}(iters?|iterations?|epochs?|sweeps?|trials|samples)",
    "runs": rf"({_COUNT})?(runs|repeats|repetitions|experiments)",
    "n": r"n|lookahead",
    "threshold": r"theta|θ|tol|tolerance|threshold|convergence_\w+|precision|small_enough",
    "target_policy": r"target(_?(policy|pi))?|(policy|pi)_target",
    "behaviour_policy": r"behaviou?r(_?(policy|pi))?|b(_?(policy|pi))?|mu|(policy|pi)_b\w*",
    "policy": r"pi|π|policy(_?(fn|func|function|matrix|table))?",
    "n_actions": rf"{_sized(_ACTION)}|n_?a",
    "n_states": rf"{_sized(_STATE)}|n_?s",
    "action_space": r"(action|act)_?space",
    "state_space": r"(state|observation|obs)_?space",
    "legal_actions": r"get_\w*actions|action_fn",
    "actions": r"((next|legal|possible|available|valid|all)_){0,2}actions|actions?_list",
    "states": r"((possible|all)_)?states",
    "q": r"(init(ial)?_?)?(q(_?(table|values?|function|matrix|sa|0))?|action_values?|table)",
    "q_pair": r"q_?(table)?_?(1|2|a|b)",
    "v": r"((init|initial|prev)_?)?(v(_?(table|values?|0))?|(state_)?values?|value_function)",
    "counts": r"\w*(counts?|visits)(_\w+)?|n_?sa|c|returns?_(sum|num)",
    "c": r"ucb_?c|c_?ucb",  # and `c` itself, unless it is indexed
    "returns": r"returns",
    "seed": r"(\w+_)?seed|random_state",
    "rng": r"rng|np_random|(random_)?generator",
    "config": r"(\w+_)?(config|cfg|args|params|parameters|hyper_?param(eter)?s|options|settings)"
    r"|agent_(init_)?info",
    "episode_maker": r"(get|generate|sample|play|run)_?(episode|trajectory)\w*",
    "agent": r"(\w+_)?agent|learner",
    "model": r"p|t|model|dynamics|trans(ition)?s?(_?(probs?|probabilities|matrix|model))?",
    "rewards": r"r|rewards?(_?(matrix|table))?",
}
_STEP_PARTS = {
    "next_state": rf"{_either(f'({_STATE}|s)', _NEXT)}|({_STATE}|s)(_|_?{_PRIME})|ns|n_(state|obs)",
    "next_action": rf"{_either('(action|act|a)', _NEXT)}|(a|action)(_|_?{_PRIME})",
    "state": rf"({_PREVIOUS}_?)?(state|s|obs|observation|st)(_?(t|0|1|tm1|idx|index|old))?",
    "action": rf"({_PREVIOUS}_?)?(action|a|act|at)(_?(t|0|1|tm1|idx|index|old))?",
    "reward": rf"(({_NEXT}|{_PREVIOUS})_?)?(reward|r|rew)(_?(t|1|tp1|next))?",
    "truncated": r"(is_)?trunc(ated)?",
    "terminated": r"(is_)?(terminated|term|terminal|absorbing)|dw",
    "done": r"(is_)?(done|finished|over|end)|d",
    "transition": r"transition|experience|sample",
    "episode": r"episode(_data)?|traj|trajectory|history|rollout|transitions",
    "episode_number": r"(i|current)_?(episode|ep)|(episode|ep)_?(i|idx|num|number)|i|t|k|ep|step",
    "data": r"(\w+_)?(episodes|trajectories|batch|data|dataset|rollouts)",
}
ROLES = frozenset({*_SETTINGS, *_STEP_PARTS})

ALGORITHM = re.compile(
    r"sarsa|q_?learn|(^|_)td\d?(_|$)|temporal|monte|(^|_)mc(_|$)|double_q|n_?step"
    r"|(value|policy)_?(iter|eval)"
)
VALUE_TABLE = re.compile(r"(^|_)(q|v|qs|vs)(\d|[ab])?(_|$)|^[qv]_?(tab|val|func|mat)|value|utilit")
BOOKKEEPING = re.compile(
    r"sum|total|count|visit|return|reward|score|polic|weight|trace|hist|stat(s|is)|error|delta"
    r"|model|numer|denom|length|(^|_)(n|c|e|g|pi)(_|$)"
)
COPY = re.compile(r"old|prev|copy|last|best|new|tmp|temp|true|optimal")
NOT_TRAINING = re.compile(
    r"(^|_)(eval|evaluate|evaluation|test|demo|plot|render|show|visuali[sz]e|print)(_|$)"
)


@cache
def snake(name: str) -> str:
    """`numEpisodes`, `NUM_EPISODES` and `_num_episodes` are one name."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().lstrip("_")


def _lookup(spellings: dict[str, str], name: str) -> str | None:
    return next((role for role, known in spellings.items() if re.fullmatch(known, name)), None)


@cache
def setting_role(name: str) -> str | None:
    """The role of a parameter, global, attribute or config key."""
    return _lookup(_SETTINGS, snake(name).rstrip("_"))


def roles(written: Iterable[str]) -> set[str | None]:
    return set(map(setting_role, written))


@cache
def step_role(name: str) -> str | None:
    """The role of a parameter of a function that learns from steps or episodes."""
    return _lookup(_STEP_PARTS, snake(name))


def step_roles(written: list[str]) -> dict[str, str]:
    """The role of each name that has one. Of two states, or two actions, one is the next."""
    found = {name: role for name in written if (role := step_role(name))}
    for role in ("state", "action"):
        if len(alike := [name for name in found if found[name] == role]) == 2:
            alike.sort(key=lambda name: not re.search(r"prev|old|last|tm1|0$", snake(name)))
            found[alike[1]] = f"next_{role}"
    return found


def names_start(name: str) -> bool:
    """Whether this is the starting value of a schedule, as `max_epsilon` is."""
    return re.search(rf"^{_START}_|_{_START}$|0$", snake(name)) is not None


def names_learner(name: str) -> bool:
    name = snake(name)
    is_helper = NOT_TRAINING.search(name) and not re.search(r"(policy|mc|td)\w*_eval", name)
    is_part = re.search(r"(error|delta|target|return)s?$", name)
    return bool(ALGORITHM.search(name)) and not (is_helper or is_part)


def names_values(name: str) -> bool:
    return bool(VALUE_TABLE.search(snake(name))) and not BOOKKEEPING.search(snake(name))
