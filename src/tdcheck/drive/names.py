"""What names mean: the spellings that real code uses for each thing that we can supply."""

from __future__ import annotations

import re
from functools import cache

_COUNT = r"(n|no|nb|nr|num|number|total|tot|max|maximum|how_many)_?(of_)?"
_TRAIN = r"((train|training|learning|learn)_?)?"
_START = r"(init|initial|start|starting|max|maximum|begin|base|first|high|0|i)"
_END = r"(min|minimum|end|ending|final|last|floor|low|lower_bound|stop|f)"
_ALPHA = r"(alpha|alfa|aplha|α|lr|l_rate|learn(ing)?_?(rate|factor)|step_?size)(_alpha)?"
_EPSILON = (
    r"(eps|epsi|epsil+[oi]n|epslion|epislon|espilon|eplison|episilon|epsylon|ε|ϵ|e_?greedy"
    r"|(explor(e|ation)|exp)(_?(rate|prob|proba|probability|factor|ratio|chance))|exploration"
    r"|random_action_(prob|rate))(_greedy)?"
)
_EPISODE = r"(ep[ios]{2,4}n?de?s?|episodios|eps|ep|epi|epis|games|rollouts)"
_STEP = r"((time_?)?steps?|frames|moves)"
_ACTION = r"(actions?|acts?)"
_STATE = r"(states?|obs|observations?)"
_NEXT = r"(next|new|nxt|following|future|successor)"
_PRIME = r"2|p|pr|prime|dash|tp1|t1"
_PREVIOUS = r"(prev|previous|old|last|cur|curr|current|this)"


def _either(word: str, mark: str) -> str:
    return rf"{mark}_?{word}|{word}_?{mark}"


def _sized(word: str) -> str:
    size = r"(n|size|count|num|dim|dims|len|number)"
    return rf"{_COUNT}{word}|{word}(_space)?_?{size}|(dim|size)_{word}|n_?{word}_space"


# The first match wins. A role that ends in "?" is doubtful, and is settled by how it is used.
_SETTINGS = {
    "env": r"(\w+_)?(env|environment|enviroment)|env_?(\d|train)|mdp|world|game|grid_?world|task",
    "env_name": r"env(ironment)?_?(name|id|str)",
    "epsilon_floor": _either(rf"({_EPSILON}|e)", _END),
    "alpha_floor": _either(_ALPHA, _END),
    "alpha": rf"{_ALPHA}(_?(value|val|param|q))?|{_either(_ALPHA, _START)}",
    "gamma": r"(gamm?a|γ|disc|discount(ing)?(_?(factor|rate))?|reward_(decay|discount))(_gamma)?"
    r"|gamma_(discount\w*|val|value)",
    "epsilon": rf"{_EPSILON}(_?(value|val|train))?|{_either(_EPSILON, _START)}|e_{_START}"
    rf"|train_{_EPSILON}",
    "decay": r"\w*(decay|anneal|decrement|decrease|reduc)\w*|\w+_dec",
    "interval": r"\w*(every|interval|freq|frequency)\w*",
    "quiet": r"(\w+_)?(verbose|verbosity|render|display|plot|show|debug|log|logging|save|print"
    r"|visuali[sz]e|animate|progress|write|tensorboard|wandb)(_\w+)?",
    "explores": r"(is_|do_|should_|use_)?(train|training|learning|exploring)(_mode)?",
    "exploits": r"(is_|be_|use_)?(greedy|deterministic|exploit|eval(uate|uation)?|test(ing)?)"
    r"(_(mode|only))?",
    "first_episode": rf"(start(ing)?|first|init(ial)?|begin|resume)_?{_EPISODE}(_(num|idx|index))?",
    "cap": rf"(max|maximum)_?(num_|n_)?({_EPISODE}_?)?({_STEP}|t|len|length)(_per_\w+|_in_\w+)?"
    rf"|\w+_per_({_EPISODE})|{_EPISODE}_(max_)?(len|length|{_STEP})|t_?max|horizon"
    rf"|({_STEP}|time)_(limit|max|cap)",
    "episodes": rf"({_COUNT})*{_TRAIN}{_EPISODE}(_?(n|num|number|count|max|total|limit|train))?",
    "steps": rf"total_?{_TRAIN}{_STEP}|{_COUNT}(train(ing)?_{_STEP}|time_?steps)|time_?steps"
    rf"|train(ing)?_{_STEP}",
    "steps?": rf"({_COUNT})?{_STEP}|step_(n|num|count)",
    "budget": rf"({_COUNT})?{_TRAIN}(iter|iters|iterations?|itr|epochs?|sweeps?|passes|trials"
    r"|samples|loops)(_(num|count|max|limit))?|budget|max_it",
    "runs": rf"({_COUNT})?(runs|repeats|repetitions|experiments|reps)",
    "n?": r"n|n_?td|td_n|n_value|lookahead",
    "threshold": r"theta|θ|tol|tolerance|threshold|thresh|convergence_\w+|precision|accuracy|atol"
    r"|small_enough|(delta|stop|error)_(threshold|tol)|max_error|min_delta",
    "target_policy": r"(target|evaluation)_?(policy|pi)|(policy|pi)_(target|t|e)",
    "behaviour_policy": r"(behaviou?r(al)?)(_?(policy|pi))?|b_?(policy|pi)|bpi|mu|(policy|pi)_b\w*",
    "policy": r"pi|π|pol|policy(_?(fn|func|function|matrix|table|probs))?"
    r"|(given|fixed|random|init|initial)_(policy|pi)",
    "n_actions": rf"{_sized(_ACTION)}|n_?a|a_(dim|size|num)",
    "n_states": rf"{_sized(_STATE)}|n_?s|s_(dim|size|num)",
    "action_space": r"(action|act|a)_?space",
    "state_space": r"(state|observation|obs|s)_?space",
    "legal_actions": r"get_\w*actions(_fn)?|\w*actions?_(fn|func|function)",
    "actions": r"((next|legal|possible|available|valid|all)_){0,2}actions|actions?_(list|set)",
    "states": r"((possible|all)_)?states|states?_(list|set)",
    "terminal": r"(terminal|goal|final|end)_state",
    "terminals": r"(terminal|goal|final|end)_states|terminals",
    "q": r"((init|initial)_?)?(q(_?(table|tab|values?|vals?|func|function|matrix|sa|init|0))?"
    r"|action_values?(_function)?|table)",
    "q_pair": r"q_?(table|values?)?_?(1|2|a|b|one|two)(_table)?",
    "v": r"((init|initial|prev|start)_?)?(v(_?(table|values?|init|0|s|pi))?|(state_)?values?"
    r"|value_(table|function|func|fn))",
    "counts": r"\w*(counts?|visits)(_\w+)?|n_?sa|c|returns?_(sum|num)",
    "returns": r"returns",
    "seed": r"(\w+_)?seed|random_state",
    "rng": r"rng|np_random|generator|rand_generator|prng|random_generator",
    "config": r"(\w+_)?(config|cfg|conf|args|params|parameters|hyper_?param(eter)?s|hparams|hp"
    r"|opts?|options|settings|spec)|agent_(init_)?info",
    "episode_maker": r"(get|gen|generate|sample|play|run|make)_?(episode|trajectory|rollout)\w*"
    r"|(episode|trajectory)_(generator|fn|func|sampler)",
    "agent": r"(\w+_)?agent|learner|algo(rithm)?",
    "recorder": r"(\w+_)?(stats|statistics|metrics|logger|writer|monitor|tracker|pbar|callback)",
    "agent_class": r"(agent|learner)_?(class|cls|type|factory)",
    "unsupported": r"lam|lamb|lambda_?|lambd|lamda|lmbda|lmbd|_lambda|λ|trace_decay"
    r"|(n_|num_)?planning(_steps?)?",
    "alpha?": r"a|eta|beta|rate|step",
    "behaviour_policy?": r"b",
    "target_policy?": r"target",
    "gamma?": r"y|g|df|gam|dis",
    "epsilon?": r"e|explore",
}
_TRANSITION = {
    "next_state": rf"{_either(f'({_STATE}|s)', _NEXT)}|(s|state|obs)_?({_PRIME}|new)"
    r"|(s|state|obs|observation)_|n_?s|n_state|s_t_?plus_?1",
    "next_action": rf"{_either('(action|act|a)', _NEXT)}|(a|action)_?({_PRIME})"
    r"|(a|action)_|n_?a",
    "state": rf"({_PREVIOUS}_?)?(state|s|obs|observation|ob|st)(_?(t|0|1|tm1|idx|index|old|prev))?",
    "action": rf"({_PREVIOUS}_?)?(action|a|act|at)(_?(t|0|1|tm1|idx|index|old|prev|taken))?",
    "reward": rf"(({_NEXT}|{_PREVIOUS})_?)?(reward|r|rew|rwd)(_?(t|1|tp1|t1|next))?",
    "truncated": r"(is_)?trunc(ated|ation)?",
    "terminated": r"(is_)?(terminated|termination|term|terminal|absorbing)(_(state|flag))?|dw",
    "done": r"(is_|episode_)?(done|finished|over|end|ended|final)(_flag)?|d|game_over",
    "info": r"info",
    "transition": r"transition|experience|sample|exp|sars|sarsa",
    "episode": r"episode(_(data|history|list|memory))?|traj|trajectory|history|rollout|memory|path"
    r"|transitions|experiences|sequence",
    "episode_number": r"(i|cur|current|n)_?(episode|ep)|(episode|ep)_?(i|idx|index|num|number|no)"
    r"|i|t|k|ep|iteration|step|time|time_?step|epoch",
}
_DATA = r"(\w+_)?(episodes|trajectories|trajs|batch|data|dataset|rollouts|histories|sequences)"

ALGORITHM = re.compile(
    r"sarsa|q_?learn|(^|_)td\d?(_|$)|temporal|monte|(^|_)mc(_|$)|double_q|n_?step"
    r"|(value|policy)_?(iter|eval)"
)
VALUE_TABLE = re.compile(r"(^|_)(q|v|qs|vs)(\d|[ab])?(_|$)|^[qv]_?(tab|val|func|mat)|value|utilit")
BOOKKEEPING = re.compile(
    r"sum|total|count|visit|return|reward|score|polic|weight|trace|hist|track|stat(s|is)|error"
    r"|delta|model|numer|denom|cumul|length|(^|_)(n|c|e|g|pi)(_|$)"
)
COPY = re.compile(r"old|prev|copy|last|best|new|tmp|temp|true|optimal|backup")
NOT_TRAINING = re.compile(
    r"(^|_)(eval|evaluate|evaluation|test|testing|demo|plot|render|show|watch|visuali[sz]e"
    r"|display|animate|record|benchmark|validate|print|draw|load|save)(_|$)"
)


@cache
def snake(name: str) -> str:
    """`numEpisodes`, `NUM_EPISODES` and `_num_episodes` are one name."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().lstrip("_").replace("-", "_")


def _lookup(spellings: dict[str, str], name: str) -> str | None:
    return next((role for role, known in spellings.items() if re.fullmatch(known, name)), None)


@cache
def setting_role(name: str) -> str | None:
    """The role of a parameter, global, attribute or config key."""
    return _lookup(_SETTINGS, snake(name)) or _lookup(_SETTINGS, snake(name).rstrip("_"))


@cache
def transition_role(name: str) -> str | None:
    """The role of a parameter of a function that learns from one step or one episode."""
    return _lookup(_TRANSITION, snake(name))


def names_data(name: str) -> bool:
    return re.fullmatch(_DATA, snake(name)) is not None


def names_extent(name: str) -> bool:
    """Whether this is a side of a table of states, which may as well be too long."""
    sides = r"(n_?|num_|grid_)?(rows?|cols?|columns|width|height)|grid_size|state_shape"
    return re.fullmatch(sides, snake(name)) is not None


def names_file(name: str) -> bool:
    return re.search(r"(file(_?name)?|path|dir|folder)$", snake(name)) is not None


def names_start(name: str) -> bool:
    """Whether this is the starting value of a schedule, as `max_epsilon` is."""
    return re.search(rf"^{_START}_|_{_START}$|0$", snake(name)) is not None


ROLES = frozenset({*(r.rstrip("?") for r in _SETTINGS), *_TRANSITION, "data", "model"})
