"""Draws a solution's values and policy in the terminal."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs import toy_text
from rich.console import ConsoleOptions, RenderableType
from rich.text import Text

from tdcheck.oracles import MDP, Solution
from tdcheck.oracles.arrays import Indices
from tdcheck.oracles.tasks import GridEnv

# An arrow for each (row, column) offset, laid out as the offsets are.
_ARROWS = ("↖↑↗", "←·→", "↙↓↘")
_ASCII = str.maketrans("↖↑↗←·→↙↓↘", "\\^/<.>/v\\")
_LISTED_STATES = 40


class Board(NamedTuple):
    states: Indices  # [row, column]
    symbols: Sequence[str]  # one for each action
    title: str = ""
    row_names: Sequence[str] = ()
    letters: Sequence[str] = ()  # for each state, what to draw if no agent ever acts there


def grid_of(env: gymnasium.Env[Any, Any]) -> Board | None:
    """The layout of an env whose states are the cells of a grid."""
    base = env.unwrapped
    if isinstance(base, toy_text.FrozenLakeEnv):
        shape, symbols = base.desc.shape, "←↓→↑"
        letters = base.desc.tobytes().decode()
    elif isinstance(base, toy_text.CliffWalkingEnv):
        shape, symbols, letters = base.shape, "↑→↓←", ""
    elif isinstance(base, GridEnv):
        shape, letters = base.shape, ""
        symbols = "".join(_ARROWS[down + 1][right + 1] for down, right in base.moves)
    else:
        return None
    return Board(np.arange(np.prod(shape)).reshape(shape), symbols, letters=letters)


def drawings(
    env: gymnasium.Env[Any, Any], solution: Solution, options: ConsoleOptions
) -> Iterator[RenderableType]:
    boards = list(_boards(env, solution.mdp))
    for board in boards:
        if options.ascii_only:
            board = board._replace(symbols=[symbol.translate(_ASCII) for symbol in board.symbols])
        yield _draw(board, solution, options.max_width)
    if not boards:
        yield _listing(solution)


def _boards(env: gymnasium.Env[Any, Any], mdp: MDP) -> Iterator[Board]:
    base = env.unwrapped
    if grid := grid_of(env):
        yield grid
    elif isinstance(base, toy_text.TaxiEnv):
        rows, columns = np.indices((5, 5))
        encode: Any = base.encode
        for title, passenger in (("Fetching from the bottom left", 2), ("Carrying", 4)):
            title += ", for the top right (P picks up, D drops off)"
            yield Board(encode(rows, columns, passenger, 1), "↓↑→←PD", title)
    elif isinstance(base, toy_text.BlackjackEnv):
        for title, ace, totals in (
            ("No usable", 0, range(21, 10, -1)),
            ("Usable", 1, range(21, 11, -1)),
        ):
            hands = [[(total, shown, ace) for shown in range(1, 11)] for total in totals]
            states = np.array([[mdp.observations.index(hand) for hand in row] for row in hands])
            title += " ace, against the dealer's A to 10 (S sticks, H hits)"
            yield Board(states, "SH", title, [f"{total} " for total in totals])


def _draw(board: Board, solution: Solution, width: int) -> Text:
    """The most detailed drawing that fits: values with arrows, or else arrows alone."""
    n_columns, margin = board.states.shape[1], max(map(len, board.row_names), default=0)
    if margin + n_columns > width:
        return Text(f"The grid needs {n_columns} columns to be drawn; --json gives its values.")
    live = solution.mdp.reachable()
    shown = board.states[live[board.states]]
    low, high = solution.v[shown].min(), solution.v[shown].max()
    for decimals in (3, 2, 1, None):
        cells = {
            state: ("" if decimals is None else f"{solution.v[state]:z.{decimals}f}")
            + board.symbols[solution.policy[state]]
            for state in shown
        }
        cell_width = max(map(len, cells.values())) + 1
        if margin + cell_width * n_columns <= width:
            break
    else:
        cell_width = 1

    endings = np.zeros(len(live), dtype=bool)
    endings[solution.mdp.next_states[solution.mdp.terminated]] = True
    lines = [Text(board.title)] if board.title else []
    for index, row in enumerate(board.states):
        line = Text(board.row_names[index] if board.row_names else "")
        for state in row:
            if live[state]:
                warmth = (solution.v[state] - low) / ((high - low) or 1)
                style = f"white on rgb(25,{40 + round(100 * warmth)},{120 - round(60 * warmth)})"
                if solution.mdp.start[state] > 0 and not board.title:
                    style += " bold underline"
                line.append(cells[state].rjust(cell_width), style)
            else:
                letter = board.letters[state] if board.letters else "G"
                line.append((letter if endings[state] else "#").rjust(cell_width), "dim")
        lines.append(line)
    return Text("\n").join(lines)


def _listing(solution: Solution) -> Text:
    mdp, states = solution.mdp, np.flatnonzero(solution.mdp.reachable())
    lines = [f"{'state':>12} {'value':>16}  best actions"]
    for state in states[:_LISTED_STATES]:
        best = np.flatnonzero(solution.optimal_actions[state]) + mdp.first_action
        name = str(mdp.observations[state])
        lines.append(f"{name:>12} {solution.v[state]:z16.10f}  {' '.join(map(str, best))}")
    if len(states) > _LISTED_STATES:
        lines.append(f"and {len(states) - _LISTED_STATES} more states, which --json gives")
    return Text("\n".join(lines))
