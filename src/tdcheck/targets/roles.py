"""What a parameter may be given, and the names that say so.

A name proposes roles, and the numbers choose among them. A wrong guess costs reach, and never
convicts.
"""

from __future__ import annotations

import re

# An adapter's parameters have these names, and `--bind` takes them.
ROLES = {
    "rewards": "the reward of each step",
    "folded_rewards": "the same, plus γ·V of the final state at a time limit",
    "td_errors": "δ = R + γ·V(S′) − V(S), ready made, with V = 0 at a terminal state",
    "values": "V of the state that each step leaves",
    "all_values": "`values` with `last_values` as one more row",
    "values_and_blank": "`values` with one more row, of zeros",
    "next_values": "V of the state that each step reaches: at an episode's end, the final state",
    "last_values": "V of the state after the rollout: if an episode just ended, the reset state",
    "final_values": "V of the final state at a time limit, and 0 elsewhere",
    "terminated": "whether the step reaches a terminal state",
    "truncated": "whether it reaches a time limit",
    "dones": "whether it does either",
    "not_terminated": "the opposite of `terminated`",
    "not_dones": "the opposite of `dones`",
    "discounts": "γ, or 0 where the step terminates",
    "episode_starts": "whether the step before was done",
    "last_dones": "the last row of `dones`",
    "last_terminated": "the last row of `terminated`",
    "last_truncated": "the last row of `truncated`",
    "valid": "true for the steps of each env's one episode, and false for the padding after it",
    "q_values": "Q of each action in the state left; V is its mean under `policy`",
    "taken_q": "Q of the action taken",
    "next_q": "the target network's Q of each action in the state reached",
    "next_online_q": "the same from the online network",
    "actions": "the action taken",
    "next_actions": "the action of the next row",
    "policy": "the target policy's probability of each action in the state left",
    "next_policy": "the same in the state reached",
    "behaviour": "the behaviour policy's probability of each action in the state left",
    "probs": "the target policy's probability of the action taken",
    "behaviour_probs": "the behaviour policy's",
    "next_behaviour_probs": "the next row of `behaviour_probs`",
    "log_probs": "the logarithm of `probs`",
    "behaviour_log_probs": "the logarithm of `behaviour_probs`",
    "ratios": "`probs` over `behaviour_probs`",
    "log_ratios": "the logarithm of `ratios`",
    "envs": "Gymnasium envs that replay the rollout; an observation is `[V]`, its own value",
    "gamma": "γ",
    "lam": "λ",
    "n": "the n of n-step returns",
    "rho_max": "where V-trace clips ρ",
    "c_max": "where it clips c",
    "steps": "the rollout's length",
    "n_envs": "the number of envs",
}
_WHOLE = "envs", "td_errors"  # these hold both rewards and values
REWARDS = frozenset({"rewards", "folded_rewards", *_WHOLE})
VALUES = frozenset({"values", "all_values", "values_and_blank", *_WHOLE})
FINAL_VALUES = frozenset({"next_values", "final_values", "next_q", "folded_rewards", *_WHOLE})
BOOTSTRAPS = frozenset({"all_values", "last_values", "next_values", "next_q", *_WHOLE})
TERMINATIONS = frozenset({"terminated", "not_terminated", "discounts"})
ENDINGS = frozenset({"dones", "not_dones", "episode_starts"})
FLAGS = TERMINATIONS | ENDINGS | {"truncated"}
LAST_FLAGS = frozenset({"last_dones", "last_terminated", "last_truncated"})
OFF_POLICY = frozenset(
    role for role in ROLES if "behaviour" in role or role in ("ratios", "log_ratios")
)
SETTINGS = frozenset({"gamma", "lam", "n", "rho_max", "c_max"})


def _table(entries: dict[str, str]) -> dict[str, tuple[str, ...]]:
    return {
        name: tuple(roles.split()) for names, roles in entries.items() for name in names.split()
    }


_VALUES = "values all_values values_and_blank next_values"
_DONES = "dones terminated last_dones"
_MASKS = "not_dones not_terminated valid dones"
# Each may also be plural. A signature made only of these states what the function is given.
PLAIN = _table(
    {
        "reward": "rewards",
        "value state_value": _VALUES,
        "next_value next_state_value": "next_values last_values",
        "last_value bootstrap_value": "last_values next_values",
        "final_value terminal_value": "final_values last_values next_values",
        "done": _DONES,
        "terminated termination": "terminated",
        "terminal": "terminated dones",
        "truncated truncation timeout time_out": "truncated",
        "mask not_done": _MASKS,
        "discount": "discounts gamma not_terminated",
        "episode_start": "episode_starts",
        "last_done next_done": "last_dones dones",
        "next_q": "next_q next_online_q next_values",
        "next_q_target": "next_q next_values",
        "next_online_q": "next_online_q",
        "q_value": "q_values taken_q",
        "q_taken": "taken_q",
        "action": "actions",
        "ratio rho": "ratios",
        "log_ratio log_rho": "log_ratios",
        "target_prob": "probs policy next_policy",
        "behaviour_prob behavior_prob": "behaviour_probs behaviour next_behaviour_probs",
        "target_log_prob": "log_probs",
        "behaviour_log_prob behavior_log_prob": "behaviour_log_probs",
        "gamma discount_factor": "gamma",
        "lam lambda_ lmbda gae_lambda": "lam",
        "n": "n",
        "n_step": "n steps",
        "rho_max rho_bar": "rho_max",
        "c_max c_bar": "c_max",
    }
)
_GUESSED = PLAIN | _table(
    {
        "r rew rwd": "rewards",
        "v val vpred v_pred value_pred baseline critic_value v_s value_estimate": _VALUES,
        "delta td_delta td_error": "td_errors",
        "v_tm1": "values",
        "next_v next_val v_next value_next values_next v_s_ v_tp1": "next_values last_values",
        "last_v last_val bootstrap v_last": "last_values next_values",
        "d is_done end_flag new episode_end": _DONES,
        "term is_terminal terminate": "terminated dones",
        "trunc is_truncated truncation_flag": "truncated",
        "nonterminal non_terminal not_terminal continue cont": _MASKS,
        "done_mask response_mask token_mask": _MASKS,
        "pcont": "discounts not_terminated",
        "first is_first": "episode_starts",
        "next_terminated last_terminated next_termination": "last_terminated",
        "next_truncated last_truncated next_truncation": "last_truncated",
        "q": "q_values taken_q next_q",
        "q_tm1": "q_values",
        "q_target q_t_value": "next_q next_values",
        "online_q q_t_selector": "next_online_q",
        "expected_q expected_next_q": "next_values all_values",
        "a a_tm1": "actions next_actions",
        "pi target_policy": "probs policy next_policy",
        "mu": "behaviour_probs behaviour next_behaviour_probs",
        "log_pi log_prob": "log_probs",
        "log_mu old_log_prob": "behaviour_log_probs",
        "rho_tm1 importance_weight importance_ratio is_ratio": "ratios",
        "γ discount_rate": "gamma",
        "λ lambda lambd lamda lamb lmbd lbda tau gae_lam gae_tau td_lambda": "lam",
        "lambda_gae lambda_coefficient gae_param trace_decay": "lam",
        "num_step nstep": "steps n",
        "buffer_size horizon rollout_length rollout_step": "steps",
        "num_env n_env": "n_envs",
        "clip_rho clip_rho_threshold clip_pg_rho_threshold rho_thresh rho_clip": "rho_max",
        "clip_c clip_c_threshold c_thresh c_clip": "c_max",
    }
)
_DECORATION = re.compile(r"^(_|b_|mb_|batch_|ep_|episode_)|_(t|batch|arr|array|buf|list|tensor)$")


def _look_up(name: str, table: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    """The words of a name for action values come in any order, as in `q_values_next`."""
    words = name.split("_")
    reordered = "_".join(sorted(set(words) - {"value", "values"})) if "q" in words else name
    return table.get(name) or table.get(name.removesuffix("s")) or table.get(reordered, ())


def is_plain(name: str) -> bool:
    return bool(_look_up(name, PLAIN))


def roles_for(name: str, bound: str = "") -> tuple[str, ...]:
    """The roles that a parameter may have, the likeliest first."""
    if bound in ROLES:
        return (bound,)
    name = name.rpartition(".")[2].lower()
    return _look_up(name, _GUESSED) or _look_up(_DECORATION.sub("", name), _GUESSED)


def is_named_exactly(name: str) -> bool:
    """Whether a function's name says what it computes. `returns` and `soft_gae` do not."""
    verb = r"_?((compute|calculate|calc|get|estimate)_)?"
    noun = r"(_(advantage|return|target|estimate|estimation)s?)?"
    core = r"gae|generali[sz]ed_advantage|v_?trace|retrace|(double_)?dqn|n_?step|lambda"
    return bool(re.fullmatch(f"{verb}({core}){noun}", name.rpartition(".")[2]))


def mentions_an_estimator(name: str) -> bool:
    return bool(re.search(r"(^|[_.])(gae|generali[sz]ed_adv\w+|v_?trace|retrace)(_|$)", name))
