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
        shape, symbols = (base.nrow, base.ncol), "←↓→↑"
        letters = np.asarray(base.desc).tobytes().decode()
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
        encode = np.vectorize(base.encode)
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
    """The most detailed drawing that fits: values with arrows, the two apart, or arrows alone."""
    n_columns, margin = board.states.shape[1], max(map(len, board.row_names), default=0)
    room = (width - margin) // n_columns
    if room < 1:
        return Text(f"The grid needs {n_columns} columns to be drawn; --json gives its values.")
    shown = board.states[solution.mdp.reachable()[board.states]].tolist()
    arrows = {state: board.symbols[solution.policy[state]] for state in shown}
    layers = [arrows]
    for decimals, together in ((3, True), (2, True), (1, True), (1, False), (0, False)):
        values = {s: f"{solution.v[s]:z.{decimals}f}" + arrows[s] * together for s in shown}
        if max(map(len, values.values())) < room:
            layers = [values] if together else [values, arrows]
            break
    cell_width = min(max(map(len, layers[0].values())) + 1, room)
    grids = Text("\n\n").join(_paint(board, solution, cells, cell_width) for cells in layers)
    return Text("\n").join([Text(board.title), grids]) if board.title else grids


def _paint(board: Board, solution: Solution, cells: dict[int, str], cell_width: int) -> Text:
    """Shades by value. Other cells are goals or holes, or "#" where no agent can be."""
    mdp, values = solution.mdp, solution.v[list(cells)]
    warmth = (solution.v - values.min()) / (np.ptp(values) or 1)
    endings = set(mdp.next_states[mdp.terminated].tolist())
    lines = []
    for index, row in enumerate(board.states.tolist()):
        line = Text(board.row_names[index] if board.row_names else "")
        for state in row:
            if state in cells:
                green, blue = round(40 + 100 * warmth[state]), round(120 - 60 * warmth[state])
                start = "bold underline" if mdp.start[state] > 0 and not board.title else ""
                text, style = cells[state], f"{start} white on rgb(25,{green},{blue})"
            else:
                letter = board.letters[state] if board.letters else "G"
                text, style = letter if state in endings else "#", "dim"
            line.append(text.rjust(cell_width), style)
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
