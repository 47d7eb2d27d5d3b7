"""PyTorch and JAX are no dependencies, so these run only where they are installed."""

import pytest

TORCH = """
import torch

@torch.no_grad()
def gae(rewards, values, dones, last_value, gamma, lam):
    ahead = torch.cat([values[1:], last_value])
    sums = rewards + gamma * ahead.masked_fill(dones, 0) - values
    for t in range(len(sums) - 2, -1, -1):
        sums[t] += gamma * lam * {} * sums[t + 1]
    return ((sums - sums.mean()) / (sums.std() + 1e-5)).requires_grad_()
"""
JAX = """
import jax
import jax.numpy as jnp

@jax.jit
def lambda_returns(rewards, dones, next_values, gamma, lam):
    def back(later, step):
        reward, live, value = step
        now = reward + gamma * (live * (1 - lam) * value + {} * lam * later)
        return now, now

    steps = rewards, jnp.logical_not(dones), next_values
    return jax.lax.scan(back, next_values[-1], steps, reverse=True)[1]
"""


@pytest.mark.parametrize(
    "library, text, mask",
    [("torch", TORCH, "~dones[t]"), ("jax", JAX, "live")],
    ids=["torch", "jax"],
)
def test_a_framework_gets_its_own_arrays(report_on, library, text, mask):
    pytest.importorskip(library)
    right = report_on(text.format(mask))
    assert right.verdict == "pass" and f"{library} arrays" in right.reading[0]
    assert [fault.id for fault in report_on(text.format(1)).faults] == ["leaks-across-episodes"]
