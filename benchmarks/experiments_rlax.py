"""Q-learning and Double Q on the cliff with rlax and JAX: the peer that `experiments.py` races.

It runs in the peer's own environment, and speaks JSON lines. Given a learner and the model, it
answers with each setting's steps per second. Given a setting, it times that once more.

The runs advance in lockstep for a fixed number of steps and restart as they end, so no lane idles.
It keeps no learning curve, which is in its favour.
"""

import functools
import itertools
import json
import sys
import time

import jax
import jax.numpy as jnp
import rlax

ALPHA, GAMMA, EPSILON = 0.5, 1.0, 0.1
STEPS = 10_000  # about what 500 episodes take
HINTS = {"indices_are_sorted": True, "unique_indices": True, "mode": "promise_in_bounds"}


@functools.partial(jax.jit, static_argnames=("double", "runs", "unroll", "block"))
def learn(key, model, *, double, runs, unroll, block):
    next_states, rewards, terminated, start = model
    n_states, n_actions = rewards.shape
    lanes = jnp.arange(runs)

    def act(state, row, u):
        # One uniform number a step decides whether to explore, and also which action.
        action = jnp.where(u < EPSILON, (u * (n_actions / EPSILON)).astype(int), row.argmax(-1))
        action = jnp.minimum(action, n_actions - 1)
        after, ended = next_states[state, action], terminated[state, action]
        seen = action, rewards[state, action], jnp.where(ended, 0.0, GAMMA)
        return seen, after, jnp.where(ended, start, after)

    def single_step(carry, u):
        q, state = carry
        row = q[lanes, state]
        seen, after, following = act(state, row, u)
        error = jax.vmap(rlax.q_learning)(row, *seen, q[lanes, after])
        return (q.at[lanes, state, seen[0]].add(ALPHA * error, **HINTS), following), None

    def double_step(carry, u):
        q, state = carry
        coin, pair = (2 * u).astype(int), q[lanes, state]  # the same number also tosses the coin
        seen, after, following = act(state, pair[:, 0] + pair[:, 1], 2 * u - coin)
        heads, ahead = coin[:, None] == 1, q[lanes, after]
        own, other = (jnp.where(heads, ahead[:, k], ahead[:, 1 - k]) for k in (1, 0))
        row = jnp.where(heads, pair[:, 1], pair[:, 0])
        error = jax.vmap(rlax.double_q_learning)(row, *seen, other, own)
        return (q.at[lanes, state, coin, seen[0]].add(ALPHA * error, **HINTS), following), None

    step, tables = (double_step, (2,)) if double else (single_step, ())

    def steps(carry, key):
        return jax.lax.scan(step, carry, jax.random.uniform(key, (block, runs)), unroll=unroll)

    carry = jnp.zeros((runs, n_states, *tables, n_actions)), jnp.full(runs, start)
    (q, _), _ = jax.lax.scan(steps, carry, jax.random.split(key, STEPS // block))
    return jnp.median(q[:, start].max(-1))  # a few Double Q runs are lost in a loop at any time


def main():
    double, *parts = json.loads(input())
    model = tuple(jnp.asarray(part) for part in parts)
    contestants = {}
    for generator, runs, unroll in itertools.product(("threefry2x32", "rbg"), (128, 1000), (1, 4)):
        key = jax.random.key(0, impl=generator)
        tuning = {"runs": runs, "unroll": unroll, "block": 100}
        compiled = learn.lower(key, model, double=double, **tuning).compile()
        contestants[f"{runs} runs, {generator}, unroll {unroll}"] = compiled, key, runs

    def timed(setting):
        compiled, key, runs = contestants[setting]
        began = time.process_time()
        value = float(compiled(key, model))
        speed = runs * STEPS / (time.process_time() - began)
        return {"setting": setting, "speed": speed, "value": value}

    trials = [max(map(timed, [each] * 3), key=lambda r: r["speed"]) for each in contestants]
    print(json.dumps(trials), flush=True)
    for line in sys.stdin:
        print(json.dumps(timed(json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
