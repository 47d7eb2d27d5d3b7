"""Targets in this process: what they may be, and that a run leaves no trace."""

import functools
import os
import pickle
import random
import shutil
import sys
from os import unlink

import numpy as np
import pytest

from tdcheck.drive import adapter, subject_for

GAMMA = 0.123
TABLE = np.zeros((16, 4))
SHARED = np.random.default_rng()


def loop(env, episodes, alpha, table=None, draw=None):
    q = np.zeros((env.nS, env.nA)) if table is None else table
    for _ in range(episodes):
        state, done = env.reset()[0], False
        while not done:
            action = draw(env) if draw else env.action_space.sample()
            following, reward, done, _, _ = env.step(action)
            q[state, action] += alpha * (reward + GAMMA * q[following].max() - q[state, action])
            state = following
    return q


def on_globals(env, episodes, alpha):
    np.save("table.npy", loop(env, episodes, alpha, TABLE))


def closed_over(alpha):
    def train(env, episodes):
        return loop(env, episodes, alpha)

    return train


class Agent:
    def __init__(self, alpha):
        self.alpha, self.q = alpha, np.zeros((16, 4))

    def train(self, env, episodes):
        loop(env, episodes, self.alpha, self.q)


@adapter
def adapted(env, episodes, alpha, watch):
    hidden = iter([np.zeros((env.nS, env.nA))] * 2)
    watch(lambda table=next(hidden): table)  # noqa: B008
    loop(env, episodes, alpha, next(hidden))


@pytest.mark.parametrize(
    "target", [loop, on_globals, closed_over(0.01), Agent, Agent(0.01), Agent(0.01).train]
)
def test_each_kind_of_object_is_a_subject(tools, target):
    tools.assert_q_learning(subject_for(target))


def test_a_partial_keeps_what_it_has_fixed(tools):
    tools.assert_q_learning(subject_for(functools.partial(loop, alpha=0.2)), alpha=0.2)


def test_an_adapter_sets_only_what_it_names(tools):
    subject = subject_for(adapted)
    assert subject.profile().sets == {"episodes", "alpha"}
    tools.assert_q_learning(subject, gamma=GAMMA)


def test_an_adapter_with_an_unknown_parameter_is_refused():
    with pytest.raises(TypeError, match="cannot take `lr`"):
        adapter(lambda env, lr: None)


def saving(folder, log):
    def train(env, episodes, alpha):
        q = loop(env, episodes, alpha)
        np.save(folder / "q.npy", q)
        (folder / "notes.txt").write_text("probe")
        with open(folder / "q.pkl", "ab") as file:
            pickle.dump(q, file)
        print("trained", file=log, flush=True)
        os.chmod(folder / "notes.txt", 0)
        os.replace(folder / "notes.txt", folder / "old.txt")
        os.remove(folder / "q.npy")
        shutil.rmtree(folder)
        unlink(folder / "q.pkl")
        return q

    return train


def test_a_check_changes_none_of_the_users_files(tools, tmp_path):
    def contents():
        return {file: (file.read_bytes(), file.stat().st_mode) for file in tmp_path.iterdir()}

    for name in ("q.npy", "notes.txt", "q.pkl", "log.txt"):
        (tmp_path / name).write_text("trained for a week")
    before = contents()
    with open(tmp_path / "log.txt", "a") as log:
        tools.assert_q_learning(subject_for(saving(tmp_path, log)))
    assert contents() == before
    (tmp_path / "q.pkl").unlink()  # and the guard is gone


class Tensor:
    """As much of torch's as tdcheck relies on."""

    def __init__(self, array):
        self.array = np.asarray(array)

    def detach(self):
        return self

    cpu = detach

    def numpy(self):
        return self.array

    def tolist(self):
        return self.array.tolist()


def test_tensors_may_hold_the_table_and_the_actions(tools):
    def train(env, episodes, alpha):
        q = Tensor(np.zeros((env.nS, env.nA)))
        for _ in range(episodes):
            s, done = env.reset()[0], False
            while not done:
                a = random.randrange(env.nA)
                s2, r, done, _, _ = env.step(Tensor(a))
                q.array[s, a] += alpha * (r + GAMMA * q.array[s2].max() - q.array[s, a])
                s = s2

    tools.assert_q_learning(subject_for(train))


def test_a_run_puts_back_all_that_it_touched(tools, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def state():
        numpy_state = np.random.get_state()[1].tolist()
        return random.getstate(), numpy_state, random.seed, sys.gettrace(), sys.stdout, GAMMA

    before, subject = state(), subject_for(on_globals)
    subject.run(tools.probe(subject))
    assert state() == before
    assert not TABLE.any() and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "draw",
    [
        lambda env: random.randrange(env.nA),
        lambda env: np.random.randint(env.nA),
        lambda env: np.random.default_rng().integers(env.nA),
        lambda env: np.random.RandomState().randint(env.nA),
        lambda env: random.Random().randrange(env.nA),
        lambda env: random.SystemRandom().randrange(env.nA),
        lambda env: env.np_random.integers(env.nA),
        lambda env: SHARED.integers(env.nA),
    ],
)
def test_a_run_is_a_function_of_its_probe(tools, draw):
    subject = subject_for(functools.partial(loop, draw=draw))
    one, again, other = (subject.run(tools.probe(subject, seed=seed)) for seed in (1, 1, 2))
    assert one == again and one.calls != other.calls


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are deferred from 3.14 on")
def test_an_annotation_may_name_what_is_not_imported(tools):
    def train(env: Absent, episodes, alpha) -> Absent:  # noqa: F821
        return loop(env, episodes, alpha)

    tools.assert_q_learning(subject_for(train))
    tools.assert_q_learning(subject_for(adapter(train)), gamma=GAMMA)
