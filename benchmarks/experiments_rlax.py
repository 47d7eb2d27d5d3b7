"""Q-learning on the cliff with rlax and JAX: the peer that `experiments.py` races.

It runs in the peer's own environment, and speaks JSON lines. Given the model, it answers with each
setting's steps per second. Given a setting, it times that once more.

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


@functools.partial(jax.jit, static_argnames=("runs", "unroll", "block"))
def learn(key, model, *, runs, unroll, block):
    next_states, rewards, terminated, start = model
    n_states, n_actions = rewards.shape
    lanes = jnp.arange(runs)

    def step(carry, u):
        q, state = carry
        row = q[lanes, state]
        # One uniform number a step decides whether to explore, and also which action.
        action = jnp.where(u < EPSILON, (u * (n_actions / EPSILON)).astype(int), row.argmax(-1))
        action = jnp.minimum(action, n_actions - 1)
        after, ended = next_states[state, action], terminated[state, action]
        discount = jnp.where(ended, 0.0, GAMMA)
        error = jax.vmap(rlax.q_learning)(
            row, action, rewards[state, action], discount, q[lanes, after]
        )
        q = q.at[lanes, state, action].add(
            ALPHA * error, indices_are_sorted=True, unique_indices=True, mode="promise_in_bounds"
        )
        return (q, jnp.where(ended, start, after)), None

    def steps(carry, key):
        return jax.lax.scan(step, carry, jax.random.uniform(key, (block, runs)), unroll=unroll)

    carry = jnp.zeros((runs, n_states, n_actions)), jnp.full(runs, start)
    (q, _), _ = jax.lax.scan(steps, carry, jax.random.split(key, STEPS // block))
    return q[:, start].max(-1).mean()


def main():
    model = tuple(jnp.asarray(part) for part in json.loads(input()))
    contestants = {}
    for generator, runs, unroll in itertools.product(("threefry2x32", "rbg"), (128, 1000), (1, 4)):
        key = jax.random.key(0, impl=generator)
        compiled = learn.lower(key, model, runs=runs, unroll=unroll, block=100).compile()
        contestants[f"{runs} runs, {generator}, unroll {unroll}"] = compiled, key, runs

    def timed(setting):
        compiled, key, runs = contestants[setting]
        began = time.perf_counter()
        value = float(compiled(key, model))
        speed = runs * STEPS / (time.perf_counter() - began)
        return {"setting": setting, "speed": speed, "value": value}

    trials = [max(map(timed, [each] * 3), key=lambda r: r["speed"]) for each in contestants]
    print(json.dumps(trials), flush=True)
    for line in sys.stdin:
        print(json.dumps(timed(json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
