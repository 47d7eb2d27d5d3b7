from itertools import pairwise

import numpy as np
import pytest
from hypothesis import find, given
from hypothesis.errors import InvalidArgument

from tdcheck import strategies as rl


@given(rl.mdps(min_states=2, max_states=3, min_actions=2, max_actions=2, min_termination=0.3))
def test_mdps_keep_to_their_bounds(mdp):
    endings = np.add.reduceat(mdp.probabilities * mdp.terminated, mdp.offsets[:-1])
    assert mdp.n_states in (2, 3) and mdp.n_actions == 2
    assert endings.min() > 0.299 and endings.max() < 0.601


@given(rl.mdps(min_termination=0, max_termination=0))
def test_mdps_can_be_endless(mdp):
    assert not mdp.terminated.any()


@given(rl.episodes(3, 2, min_steps=2), rl.policies(3, 2, soft=True), rl.alphas(max_value=0.3))
def test_episodes_are_chains_and_soft_policies_are_soft(steps, policy, alpha):
    assert all(a.next_state == b.state and not a.terminated for a, b in pairwise(steps))
    assert steps[-1].terminated
    assert policy.min() > 0 and np.allclose(policy.sum(axis=1), 1)
    assert 0.01 <= alpha <= 0.3


def test_episodes_can_be_truncated_and_shrink_to_one_step():
    assert len(find(rl.episodes(2, allow_truncated=True), lambda s: not s[-1].terminated)) == 1


def test_impossible_bounds_are_refused():
    with pytest.raises(InvalidArgument, match="min_states"):
        find(rl.mdps(min_states=3, max_states=2), bool)
    with pytest.raises(InvalidArgument, match="from 0 to 1"):
        rl.gammas(max_value=2)
