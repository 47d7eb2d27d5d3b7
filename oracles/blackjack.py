"""An exact model of gymnasium's Blackjack, which deals from an infinite deck."""

from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np

from tdcheck.oracles.mdp import MDP

_CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
_BUST, _NATURAL = 0, 22  # the dealer's results, besides the totals 17 to 21

Hand = tuple[int, int]  # the total, and whether an ace in it counts as 11


@cache
def blackjack(*, natural: bool = False, sab: bool = True) -> MDP:
    """States are the observations (total, dealer's card, usable ace), then ten for naturals.

    A natural looks like any other (21, card, 1) but may pay differently. Action 0 sticks, 1 hits.
    """
    hands = [(total, 0) for total in range(4, 22)] + [(total, 1) for total in range(12, 22)]
    states = [(hand, shown, False) for hand in hands for shown in _CARDS]
    states += [((21, 1), shown, True) for shown in _CARDS]
    number = {state: index for index, state in enumerate(states)}

    table = []
    for here, (hand, shown, is_natural) in enumerate(states):
        payoffs: defaultdict[float, float] = defaultdict(float)
        for dealer, chance in _dealer_results(_add((0, 0), shown), first_draw=True).items():
            payoff = float(np.sign(hand[0] - min(dealer, 21)))
            if is_natural and sab and dealer != _NATURAL:
                payoff = 1.0
            elif is_natural and natural and not sab and payoff == 1:
                payoff = 1.5
            payoffs[payoff] += chance
        stick = [(chance, here, payoff, True) for payoff, chance in payoffs.items()]
        hit = [
            (chance, number[drawn, shown, False], 0.0, False)
            if (drawn := _add(hand, card))[0] <= 21
            else (chance, here, -1.0, True)
            for card, chance in _CARDS.items()
        ]
        table.append([stick, hit])

    start = [0.0] * len(states)
    for first, second, shown in product(_CARDS, repeat=3):
        hand = _add(_add((0, 0), first), second)
        start[number[hand, shown, hand[0] == 21]] += _CARDS[first] * _CARDS[second] * _CARDS[shown]
    observations = tuple((total, shown, ace) for (total, ace), shown, _ in states)
    return MDP.from_table(table, start, observations=observations)


@cache
def _add(hand: Hand, card: int) -> Hand:
    low = hand[0] - 10 * hand[1] + card
    usable = (hand[1] or card == 1) and low + 10 <= 21
    return (low + 10, 1) if usable else (low, 0)


@cache
def _dealer_results(hand: Hand, *, first_draw: bool = False) -> dict[int, float]:
    if hand[0] >= 17:
        return {hand[0] if hand[0] <= 21 else _BUST: 1.0}
    results: defaultdict[int, float] = defaultdict(float)
    for card, chance in _CARDS.items():
        drawn = _add(hand, card)
        ahead = {_NATURAL: 1.0} if first_draw and drawn[0] == 21 else _dealer_results(drawn)
        for result, later in ahead.items():
            results[result] += chance * later
    return results
