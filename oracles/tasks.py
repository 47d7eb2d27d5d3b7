"""The classic tasks of Sutton & Barto. Each function makes a gymnasium env whose `.mdp` is exact.

Importing this module registers them with gymnasium under the ids in `TASKS`.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise, product

import gymnasium
import numpy as np

from tdcheck.oracles.arrays import Floats
from tdcheck.oracles.batch import Step
from tdcheck.oracles.blackjack import blackjack
from tdcheck.oracles.mdp import MDP
from tdcheck.oracles.playing import MDPEnv

Cell = tuple[int, int]
Outcome = tuple[float, Cell, float]

# Example 6.1: each stage, the minutes elapsed on reaching it, and the minutes predicted to go.
DRIVING_HOME = (
    ("leaving office", 0, 30),
    ("reach car", 5, 35),
    ("exiting highway", 20, 15),
    ("secondary road", 30, 10),
    ("home street", 40, 3),
    ("arrive home", 43, 0),
)
# Example 6.4's eight episodes: A is state 0, B is 1, and 2 is terminal.
AB_EPISODES: tuple[tuple[Step, ...], ...] = (
    ((0, 0, 0.0, 1, False), (1, 0, 0.0, 2, True)),
    *[((1, 0, 1.0, 2, True),)] * 6,
    ((1, 0, 0.0, 2, True),),
)
LEFT, RIGHT = 0, 1  # the actions of the random walk, and of maximization bias at A

_ROOK_MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # up, right, down, left, as in CliffWalking
_DIAGONAL_MOVES = ((-1, 1), (1, 1), (1, -1), (-1, -1))
_WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
MAZE_WALLS = ((1, 2), (2, 2), (3, 2), (4, 5), (0, 7), (1, 7), (2, 7))

# Figure 11.1: the features, the first weights, and the policies over the dashed and solid actions.
BAIRD_FEATURES = np.column_stack((np.diag([2.0] * 6 + [1.0]), [1.0] * 6 + [2.0]))
BAIRD_WEIGHTS = np.array([1.0, 1, 1, 1, 1, 1, 10, 1])
BAIRD_TARGET, BAIRD_BEHAVIOUR = np.tile([0.0, 1.0], (7, 1)), np.tile([6 / 7, 1 / 7], (7, 1))


class GridEnv(MDPEnv):
    """State s is the cell `divmod(s, shape[1])`, and action a aims at the offset `moves[a]`."""

    def __init__(
        self,
        shape: Cell,
        moves: Sequence[Cell],
        start: Cell,
        goal: Cell,
        outcomes: Callable[[Cell, Cell], list[Outcome]],
    ) -> None:
        """`outcomes(cell, aim)` lists (probability, cell, reward); cells are kept on the grid."""
        self.shape, self.moves = shape, tuple(moves)

        def number(cell: Cell) -> int:
            return int(np.ravel_multi_index(cell, shape, mode="clip"))

        def row(cell: Cell, move: Cell) -> list[tuple[float, int, float, bool]]:
            if cell == goal:
                return _final(number(goal))
            return [
                (chance, number(there), reward, number(there) == number(goal))
                for chance, there, reward in outcomes(cell, (cell[0] + move[0], cell[1] + move[1]))
            ]

        cells = product(range(shape[0]), range(shape[1]))
        table = [[row(cell, move) for move in moves] for cell in cells]
        super().__init__(MDP.from_table(table, number(start)))


def driving_home() -> MDPEnv:
    """Example 6.1. The states are the stages of `DRIVING_HOME`; rewards are minutes on the road."""
    home = len(DRIVING_HOME) - 1
    legs = [float(after[1] - before[1]) for before, after in pairwise(DRIVING_HOME)]
    table = [[[(1.0, s + 1, minutes, s + 1 == home)]] for s, minutes in enumerate(legs)]
    return MDP.from_table([*table, [_final(home)]]).as_env()


def ab_batch() -> MDPEnv:
    """Example 6.4: the process that makes `AB_EPISODES` most likely."""
    at_a, at_b = [(1.0, 1, 0.0, False)], [(0.75, 2, 1.0, True), (0.25, 2, 0.0, True)]
    return MDP.from_table([[at_a], [at_b], [_final(2)]], [1 / 8, 7 / 8, 0]).as_env()


def random_walk(n_states: int = 5, *, left_reward: float = 0.0, steerable: bool = False) -> MDPEnv:
    """Example 6.2; example 7.1 is `random_walk(19, left_reward=-1)`.

    States 1 to `n_states` lie between two terminal ones, and the right end pays 1. There is one
    action, which goes either way, unless `steerable` offers `LEFT` and `RIGHT`.
    """
    if n_states < 1:
        raise ValueError(f"n_states is {n_states}, but should be at least 1")
    ends = {0: left_reward, n_states + 1: 1.0}
    actions = [(-1,), (1,)] if steerable else [(-1, 1)]
    table = [
        [
            _final(s)
            if s in ends
            else [(1 / len(ways), s + way, ends.get(s + way, 0.0), s + way in ends) for way in ways]
            for ways in actions
        ]
        for s in range(n_states + 2)
    ]
    return MDP.from_table(table, (n_states + 1) // 2).as_env()


def windy_gridworld(
    *, king_moves: bool = False, stay: bool = False, stochastic_wind: bool = False
) -> GridEnv:
    """Example 6.5, with the options of exercises 6.9 and 6.10."""

    def outcomes(cell: Cell, aim: Cell) -> list[Outcome]:
        wind = _WIND[cell[1]]
        gusts = (wind - 1, wind, wind + 1) if stochastic_wind and wind else (wind,)
        return [(1 / len(gusts), (aim[0] - gust, aim[1]), -1.0) for gust in gusts]

    moves = [*_ROOK_MOVES, *(_DIAGONAL_MOVES if king_moves else ()), *([(0, 0)] if stay else ())]
    return GridEnv((7, 10), moves, (3, 0), (3, 7), outcomes)


def cliff() -> GridEnv:
    """Example 6.6, numbered like gymnasium's CliffWalking."""
    start = (3, 0)

    def outcomes(_: Cell, aim: Cell) -> list[Outcome]:
        falls = aim[0] >= 3 and 0 < aim[1] < 11
        return [(1.0, start, -100.0) if falls else (1.0, aim, -1.0)]

    return GridEnv((4, 12), _ROOK_MOVES, start, (3, 11), outcomes)


def maximization_bias(n_actions: int = 10, *, mean: float = -0.1, std: float = 1.0) -> MDPEnv:
    """Example 6.7. A is state 0, with `LEFT` and `RIGHT`; B is 1, with `n_actions`; 2 ends it."""
    at_a = [[(1.0, 1, 0.0, False, 0.0)], [(1.0, 2, 0.0, True, 0.0)]]
    at_b = [[(1.0, 2, mean, True, std)]] * n_actions
    return MDP.from_table([at_a, at_b, [at_a[RIGHT]]]).as_env()


def blackjack_example() -> MDPEnv:
    """Example 5.4: Blackjack from a soft 13 against a 2, with its states shown by number."""
    game = blackjack()
    columns = game.offsets, game.probabilities, game.next_states, game.rewards, game.terminated
    start = game.observations.index((13, 2, 1))
    return MDP(game.n_actions, *columns, start=start, observations=game.observations).as_env()


def bandit(
    means: Sequence[float] | Floats | None = None, *, std: float = 1.0, seed: int = 0
) -> MDPEnv:
    """One state, and an arm for each mean. By default a problem of the 10-armed testbed (2.3)."""
    arms = np.random.default_rng(seed).normal(size=10) if means is None else means
    offsets = np.arange(len(arms) + 1)
    return MDP(len(arms), offsets, 1, 0, arms, True, reward_stds=std).as_env()


def dyna_maze() -> GridEnv:
    """Example 8.1. Reaching the goal pays 1, and the book's γ is 0.95."""
    goal = (0, 8)

    def outcomes(cell: Cell, aim: Cell) -> list[Outcome]:
        return [(1.0, cell if aim in MAZE_WALLS else aim, float(aim == goal))]

    return GridEnv((6, 9), _ROOK_MOVES, (2, 0), goal, outcomes)


def baird() -> MDPEnv:
    """Figure 11.1. Action 0 leads to any of the first six states and action 1 to the seventh."""
    dashed, solid = [(1 / 6, s, 0.0, False) for s in range(6)], [(1.0, 6, 0.0, False)]
    return MDP.from_table([[dashed, solid]] * 7, np.full(7, 1 / 7)).as_env()


def _final(state: int) -> list[tuple[float, int, float, bool]]:
    return [(1.0, state, 0.0, True)]


TASKS: dict[str, Callable[..., MDPEnv]] = {
    "tdcheck/DrivingHome-v0": driving_home,
    "tdcheck/ABBatch-v0": ab_batch,
    "tdcheck/RandomWalk-v0": random_walk,
    "tdcheck/WindyGridworld-v0": windy_gridworld,
    "tdcheck/Cliff-v0": cliff,
    "tdcheck/MaximizationBias-v0": maximization_bias,
    "tdcheck/BlackjackExample-v0": blackjack_example,
    "tdcheck/Bandit-v0": bandit,
    "tdcheck/DynaMaze-v0": dyna_maze,
    "tdcheck/Baird-v0": baird,
}
for _id, _make in TASKS.items():
    gymnasium.register(_id, entry_point=f"{__name__}:{_make.__name__}")
