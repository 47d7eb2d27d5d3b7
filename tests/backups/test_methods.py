"""Traces, planning, bandits and features: right programs pass, and each fault is named."""

from pathlib import Path

import pytest

import tdcheck
from tdcheck.algorithms.methods import FAULTS, METHODS
from tdcheck.backups.probing.examining import examine
from tdcheck.checks import catalogue
from tdcheck.drive import discover
from tdcheck.load import load

FOLDER = Path(__file__).parents[2] / "benchmarks/accuracy/backups"
SOURCES = {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.py"))}
# One for each method. The benchmark runs the rest.
RIGHT = {text.split()[1]: name for name, text in SOURCES.items() if text.startswith("#")}
LINEAR_STEP = "(np.sum(w * cosines(x)) - target) * cosines(x)"
SLOW = {
    "reward-missing",
    "model-forgets",
    "bootstraps-across-reset",
    "stale-state",
    "softmax-ignored",
}
WRONG = [
    ("error-sign", "sarsa_lambda_arrays", "Q += ALPHA", "Q -= ALPHA"),
    ("old-value-not-subtracted", "sarsa_lambda_arrays", " - Q[s, a]", ""),
    ("gamma-missing", "sarsa_lambda_arrays", "r + GAMMA * Q", "r + Q"),
    ("gamma-misplaced", "sarsa_lambda_arrays", " - Q[s, a]", " - GAMMA * Q[s, a]"),
    (
        "reward-missing",
        "sarsa_lambda_arrays",
        "r + GAMMA * Q",
        "1 * GAMMA * Q",
        "Q = np.zeros",
        "Q = np.ones",
    ),
    ("bootstraps-from-same-state", "sarsa_lambda_arrays", "Q[s2, a2]", "Q[s, a2]"),
    ("bootstraps-from-same-action", "sarsa_lambda_arrays", "Q[s2, a2]", "Q[s2, a]"),
    ("next-action-redrawn", "sarsa_lambda_arrays", "= s2, a2,", "= s2, act(Q, s2),"),
    ("state-not-advanced", "linear_q_matrix", "phi = after", "pass"),
    (
        "truncation-as-termination",
        "sarsa_lambda_arrays",
        "(not terminated)",
        "(not (terminated or truncated))",
    ),
    ("terminal-value-not-zero", "linear_q_matrix", " * (1 - ended)", ""),
    (
        "terminal-update-skipped",
        "linear_td",
        "target = reward",
        "if ended: break\n            target = reward",
    ),
    (
        "terminal-error-incomplete",
        "linear_td",
        "(np.sum(w * cosines(x)) - target)",
        "((0 if ended else np.sum(w * cosines(x))) - target)",
    ),
    (
        "terminal-reward-dropped",
        "linear_q_matrix",
        "= reward + GAMMA * np.max(after.dot(W)) * (1 - ended)",
        "= GAMMA * np.max(after.dot(W)) * (1 - ended) + reward * (1 - ended)",
    ),
    (
        "bootstraps-across-reset",
        "sarsa_lambda_arrays",
        " * (not terminated) - Q",
        " - Q",
        "a2 = act(Q, s2)",
        "s2, a2 = (0, 2) if terminated else (s2, act(Q, s2))",
        "a, done = act(Q, s), False",
        "s, a, done, env.state = 0, 2, False, 0",
    ),
    ("min-for-max", "q_lambda_naive", "np.amax", "np.amin"),
    ("worst-action", "q_lambda_naive", ".argmax()", ".argmin()"),
    (
        "old-value-subtracted-twice",
        "dyna_q_agent",
        "max(self.row(after)))",
        "max(self.row(after)) - old)",
    ),
    (
        "wrong-entry",
        "td_lambda_walk",
        "trace *= GAMMA * LAMBDA",
        "trace *= 0",
        "trace[state]",
        "trace[after]",
    ),
    (
        "full-gradient",
        "linear_td",
        LINEAR_STEP,
        LINEAR_STEP[:-10] + "(cosines(x) - GAMMA * cosines(after))",
    ),
    ("gradient-of-next-state", "linear_td", LINEAR_STEP, LINEAR_STEP[:-10] + "cosines(after)"),
    ("features-left-out", "linear_td", LINEAR_STEP, LINEAR_STEP[:-13] + " / 9"),
    ("trace-not-cleared", "sarsa_lambda_dict", "agent.traces.clear()", "pass"),
    (
        "trace-applied-twice",
        "sarsa_lambda_counts",
        ", set()",
        ", []",
        "visited.add",
        "visited.append",
    ),
    (
        "trace-not-applied",
        "sarsa_lambda_arrays",
        "Q += ALPHA * delta * E",
        "Q[s, a] += ALPHA * delta * E[s, a]",
    ),
    ("trace-decay-wrong", "sarsa_lambda_arrays", "E *= GAMMA * LAMBDA", "E *= LAMBDA"),
    (
        "trace-faded-early",
        "sarsa_lambda_arrays",
        "E *= GAMMA * LAMBDA",
        "pass",
        "E[s, a] += 1",
        "E[s, a] += 1; E *= GAMMA * LAMBDA",
    ),
    (
        "trace-marked-late",
        "sarsa_lambda_arrays",
        "E[s, a] += 1",
        "pass",
        "E *= GAMMA * LAMBDA",
        "E[s, a] += 1; E *= GAMMA * LAMBDA",
    ),
    ("trace-misses-step", "sarsa_lambda_arrays", "E[s, a] += 1", "E[s, a2] += 1"),
    ("trace-marks-next-step", "sarsa_lambda_arrays", "E[s, a] += 1", "E[s2, a2] += 1"),
    (
        "trace-cut-late",
        "q_lambda_book",
        "e[s, a] += 1",
        "e[s, a] += 1; was = Q[s, a] == Q[s].max()",
        "if a2 == best",
        "if was",
    ),
    ("trace-cut-mismatched", "q_lambda_book", "if a2 == best", "if a == best"),
    (
        "trace-misses-last-step",
        "sarsa_lambda_arrays",
        "E[s, a] += 1",
        "E[s, a] += not terminated",
    ),
    (
        "old-value-dropped",
        "bandit_averages",
        "+= (reward - Q[arm]) / N[arm]",
        "= 0.1 * (reward - Q[arm])",
    ),
    ("trace-cut-inverted", "q_lambda_book", "if a2 == best", "if a2 != best"),
    (
        "stale-model",
        "dyna_q_dict",
        "model[s, a] = r, s2, ended",
        "model.setdefault((s, a), (r, s2, ended))",
    ),
    ("plans-with-real-step", "dyna_q_dict", "(paid + ", "(r + "),
    ("plans-untried-pairs", "dyna_q_arrays", "successors >= 0", "successors >= -1"),
    ("model-wrong-action", "dyna_q_dict", "model[s, a] =", "model[s, 3] ="),
    ("model-wrong-entry", "dyna_q_dict", "model[s, a] =", "model[s2, a] ="),
    (
        "model-forgets",
        "dyna_q_agent",
        "self.steps.setdefault(state, {})[action] = reward, after",
        "self.steps[state] = {action: (reward, after)}",
    ),
    ("planning-overwrites-state", "dyna_q_dict", "paid, x2, over =", "paid, x2, over = _, s2, _ ="),
    (
        "action-never-explored",
        "bandit_averages",
        "< EPSILON",
        "< 0.7",
        "int(env.n_actions)",
        "int(1, 5)",
    ),
    ("stale-clock", "dyna_q_plus_book", "r, s2, now", "r, s2, 0"),
    ("bonus-not-rooted", "dyna_q_plus_book", "np.sqrt(now - then)", "(now - then)"),
    (
        "counts-not-reset",
        "bandit_averages",
        "    for _ in range(PULLS):",
        "    for t in range(PULLS):\n        Q *= t != 60",
    ),
    ("count-shared", "bandit_averages", "/ N[arm]", "/ N.sum()"),
    (
        "stale-bounds",
        "ucb_arrays",
        "np.log(t)",
        "np.log(T)",
        "N[arm] += 1",
        "N[arm] += 1; T[arm] = t",
        "    for t",
        "    T = np.full(5, 2)\n    for t",
    ),
    ("bonus-wrong", "ucb_loop", "math.log(sum(counts))", "sum(counts)"),
    ("other-preferences-wrong", "gradient_bandit_loop", "-= ALPHA", "+= ALPHA"),
    ("rewards-summed-forwards", "gradient_mc", "reversed(steps)", "steps"),
    (
        "error-recomputed",
        "linear_q_matrix",
        "W[:, action] += ALPHA * (target - q[action]) * phi",
        "for i in range(4): W[i, action] += ALPHA * (target - phi.dot(W)[action]) * phi[i]",
    ),
    (
        "error-of-each-entry",
        "sarsa_lambda_loops",
        "q[s][a] = q[s][a] + ALPHA * error * trace[s][a]",
        "if trace[s][a]: q[s][a] += ALPHA * trace[s][a] * (reward + q[after][then] - q[s][a])",
    ),
    ("trace-faded-twice", "sarsa_lambda_arrays", "] += 1", "] = GAMMA * LAMBDA * E[s, a] + 1"),
    (
        "dutch-trace-wrong",
        "true_online_td",
        *("z @ x", "z * x", "Slope, cosines", "Slope, tiles"),
        "def train",
        "def cosines(x): return np.eye(18)[tiles(x)].sum(0)\ndef train",
        *(
            "w = np.zeros(4)",
            "w = np.zeros(18)",
            "np.zeros(4), 0",
            "0, 0",
            "np.zeros(4) if",
            "0 * x if",
        ),
    ),
    ("trace-cut-on-policy", "q_lambda_book", "Q[s2, best] * (not", "Q[s2, a2] * (not"),
    ("whole-row-updated", "sarsa_lambda_arrays", "E[s, a] += 1", "E[s] += 1"),
    (
        "stale-state",
        "sarsa_lambda_arrays",
        *("a2 = act(Q, s2)", "a2 = act(Q, s)"),
        *("Q = np.zeros(", "Q = 9 * np.random.random("),
        *("range(EPISODES)", "range(99)"),
    ),
    ("wrong-old-value", "dyna_q_dict", "Q[x, u] +=", "Q[s, a] +="),
    ("integer-table", "bandit_averages", "N = np.zeros(env.n_actions),", "N = np.full(5, 5),"),
    ("exploration-inverted", "bandit_averages", "< EPSILON", "> EPSILON"),
    ("estimate-not-averaged", "bandit_averages", "(reward - Q[arm])", "reward - Q[arm]"),
    ("softmax-ignored", "gradient_bandit_arrays", ", p=policy", ""),
    ("parameter-ignored", "sarsa_lambda_uncalled", "Q += alpha", "Q += 0.1"),
]


@pytest.mark.parametrize("method", [name for name, m in METHODS.items() if not m.needs_probes])
def test_a_right_program_passes_as_what_it_is(method, judged):
    report = judged(FOLDER / f"{RIGHT[method]}.py", writes=300)
    assert (report.verdict, report.algorithm) == ("pass", method), report
    assert set(report.variants) <= {*METHODS[method].variants, *catalogue.VARIANTS}


@pytest.mark.parametrize("case", WRONG, ids=[case[0] for case in WRONG])
def test_a_fault_fails_under_its_name(case, saved, judged):
    fault, *edited = case
    report = judged(saved(*edited), writes=700 if fault in SLOW else 200)
    assert [found.id for found in report.faults] == [fault], report


@pytest.mark.parametrize(
    "edited",
    [
        ("tree_backup_book", "policy[taken] * G", "G"),
        ("tree_backup_book", "G = rewards[k] + GAMMA", "G = rewards[k - 1] + GAMMA"),
        ("sweeping_heap", "model[s, a] = r, s2, ended", "model[s, a] = r, s, ended"),
        ("ucb_arrays", "- Q[arm])", "- Q[0])"),
        ("ucb_arrays", "np.argmax", "np.argmin"),
        ("bandit_objects", "self.n += 1", "self.n = 1"),
        ("gradient_mc", "x = after", "pass"),
        ("sweeping_heap", "return reward +", "return 2 * reward +"),
    ],
)
def test_a_fault_with_no_name_does_not_pass(edited, saved, heard):
    assert not any(heard(saved(*edited), writes=300))


WINS = "totals[arm] += pull(env, arm)", "totals[arm] += pull(env, arm) > 0.5"
FORMS = {
    "whole rewards": ("ucb_sums", *WINS, "np.zeros(env.n_actions), np", "np.zeros(5, int), np"),
    "a fixed confidence": ("ucb_loop", "sum(counts)", "100"),
    "costs": ("ucb_sums", "argmax(totals / pulls +", "argmin(totals / pulls -"),
    "a softmax": (
        "bandit_averages",
        "np.random.randint(env.n_actions) if np.random.rand() < EPSILON else np.argmax(Q)",
        "np.random.choice(5, p=np.exp(3 * Q) / np.exp(3 * Q).sum())",
    ),
    "lists of rewards": (
        "bandit_averages",
        "N = np.zeros(env.n_actions), np.zeros(env.n_actions)",
        "paid = np.zeros(5), [[], [], [], [], []]",
        "N[arm] += 1",
        "paid[arm].append(reward)",
        "+= (reward - Q[arm]) / N[arm]",
        "= np.mean(paid[arm])",
    ),
    "a sum in each arm": (
        "bandit_objects",
        "self.mean, self.n = 0, 0",
        "self.mean, self.n, self.own = 0, 0, {'sum': 0}",
        "self.mean = (1 - 1.0 / self.n) * self.mean + 1.0 / self.n * reward",
        "self.own['sum'] += reward; self.mean = self.own['sum'] / self.n",
    ),
    "an array for each action": (
        "linear_sarsa_tiles",
        "np.zeros((3, 18))",
        "tuple(np.zeros(18) for _ in range(3))",
    ),
    "a loss, of values summed from 0": (
        "linear_td",
        "(np.sum(w * cosines(x)) - target)",
        "(0 + w[0] * 0.5 + np.sum(w[1:] * cosines(x)[1:]) - target)",
    ),
    "a model of mean rewards": (
        "dyna_q_dict",
        "model[s, a] = r, s2",
        "model[s, a] = 0.8 * model.get((s, a), [0])[0] + ALPHA * r, s2",
    ),
    # Each of these is right, and looks like a fault.
    "plans of recent steps": (
        "dyna_q_dict",
        "model[s, a] = r, s2, ended",
        "model.pop((s, a), 0); model[s, a] = r, s2, ended",
        "list(model)",
        "list(model)[-3:]",
    ),
    "exploring only the other arms": (
        "bandit_averages",
        "np.random.randint(env.n_actions)",
        "(Q.tolist().index(max(Q.tolist())) + np.random.randint(1, 5)) % 5",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_method_passes_in_another_form(form, saved, heard):
    reports = heard(saved(*FORMS[form]), writes=200)
    assert {report.verdict for report in reports} == {"pass"}, reports


def test_a_step_size_of_zero_at_a_first_visit_is_no_fault(saved, heard):
    edits = "Q += ALPHA * delta * E", "Q += ALPHA * delta * E * met; met[s, a] = 1"
    edits += "    for _ in", "    met = np.zeros_like(Q)\n    for _ in"
    (report,) = heard(saved("sarsa_lambda_arrays", *edits), writes=200)
    assert not report.faults


def test_episodes_that_start_with_the_features_that_they_end_with_redraw_nothing(saved, heard):
    edits = "return self.weights[action][tiles(x)]", "return self.weights[action][tiles(0)]"
    edits += "[tiles(x)] +=", "[tiles(0)] +=", "reward if ended else ", ""
    edits += "while not ended:", "for _ in range(5):", "env.step(action)", "[*env.step(action)]"
    (report,) = heard(saved("linear_sarsa_tiles", *edits), writes=300)
    assert "next-action-redrawn" not in [fault.id for fault in report.faults]


def test_an_agent_with_no_caller_is_played_whatever_its_methods_are_called(tmp_path):
    (tmp_path / "bandit.py").write_text(
        "import numpy as np\n\nclass Gambler:\n"
        "    def prepare(self, n_arms):\n        self.q = np.full(n_arms, 2.0)\n"
        "    def title(self):\n        return 'hopeful'\n"
        "    def lever(self):\n        self.last = self.q.argmax()\n        return self.last\n"
        "    def collect(self, reward):\n"
        "        self.q[self.last] += 0.1 * (reward - self.q[self.last])\n"
    )
    (report,) = tdcheck.check_file(tmp_path / "bandit.py", find_fix=False)
    assert (report.verdict, report.algorithm) == ("pass", "bandit")


def test_a_testbed_that_pulls_its_bandits_in_turn_is_judged_by_the_first(tmp_path, heard):
    (path := tmp_path / "bandit.py").write_text(
        "import numpy as np\n\nmeans = np.random.randn(500, 5)\nQ, N = 0 * means, 0 * means\n"
        "for step in range(200):\n    for i in range(500):\n"
        "        a = np.random.randint(5) if np.random.rand() < 0.2 else np.argmax(Q[i])\n"
        "        N[i, a] += 1\n"
        "        Q[i, a] += (np.random.normal(means[i, a]) - Q[i, a]) / N[i, a]\n"
    )
    assert [(report.verdict, report.algorithm) for report in heard(path)] == [("pass", "bandit")]


def test_a_pair_that_is_drawn_outside_the_planning_loop_gets_a_warning(saved, heard):
    loop, draw = "for _ in range(PLANNING_STEPS):", "x, u = random.choice(list(model))"
    edits = f"{loop}\n                {draw}", f"{draw}\n            {loop}"
    (report,) = heard(saved("dyna_q_dict", *edits))
    assert (report.verdict, report.ids) == ("pass", ["plans-one-pair"])


def test_every_fault_has_a_case():
    assert {case[0] for case in WRONG} | {"features-ignore-action"} == set(FAULTS)


def test_control_whose_features_ignore_the_action_fails(saved):
    path = saved("sarsa_lambda_tiles", "18 * action + tile", "tile")
    (report,) = tdcheck.check_file(path, algorithm="sarsa-lambda", find_fix=False)
    assert [fault.id for fault in report.faults] == ["features-ignore-action"]


def test_a_step_size_for_each_entry_is_followed_through_a_small_error(saved):
    path = saved("sarsa_lambda_counts", "E[s][a] += 1", "E[s][a] = 1")
    (subject,) = discover(load(str(path)), "train")
    assert not examine(subject, algorithm="sarsa-lambda").observations


def test_every_method_has_a_program():
    assert set(RIGHT) == set(METHODS)


def test_a_method_that_its_own_run_cannot_show_is_found_on_probes():
    (report,) = tdcheck.check_file(FOLDER / "q_sigma.py")
    assert (report.verdict, report.algorithm) == ("pass", "q-sigma")


def test_an_off_policy_method_need_not_act_by_its_epsilon(saved):
    path = saved("tree_backup_book", "if ended or cut else", "if ended else")
    (report,) = tdcheck.check_file(path, find_fix=False)
    assert (report.verdict, report.algorithm) == ("pass", "tree-backup")


def test_dyna_that_first_runs_with_no_planning_is_judged_as_dyna():
    (report,) = tdcheck.check_file(FOLDER / "dyna_q_arrays.py")
    assert (report.verdict, report.algorithm) == ("pass", "dyna-q")


def test_a_right_method_is_not_the_other_one_asked_for():
    (report,) = tdcheck.check_file(
        FOLDER / "q_lambda_book.py", algorithm="sarsa-lambda", find_fix=False
    )
    assert [fault.id for fault in report.faults] == ["other-algorithm"]


def test_what_no_rule_explains_is_unchecked(saved, judged):
    report = judged(saved("sarsa_lambda_arrays", "E[s, a] += 1", "E[s, a] += 1 + s"))
    assert report.verdict == "unchecked"


def test_a_zero_for_an_entry_not_yet_made_ends_no_episode(saved):
    lookup = "return self.q[state, action] if (state, action) in self.q else 0"
    path = saved("sarsa_lambda_dict", "return self.q.get((state, action), 0)", lookup)
    assert all(report.verdict != "fail" for report in tdcheck.check_file(path))


def test_a_best_value_among_whole_zeros_ends_no_episode(saved, judged):
    edits = "(state, action), 0.0) for", "(state, action), 0) for", "* max(", "* np.max("
    path = saved("dyna_q_agent", *edits, "import random", "import random, numpy as np")
    assert judged(path).verdict == "pass"


def test_a_task_whose_loops_cannot_be_left_has_no_terminal_state(saved, judged):
    edits = (
        "while state not in (0, 8):",
        "for _ in range(11):",
        "walk(state)",
        "(state + 2) % 9, state",
    )
    report = judged(saved("td_lambda_walk", *edits))
    assert (report.verdict, report.checks["terminal"]) == ("pass", "inapplicable")


def test_the_draw_behind_a_reward_is_not_taken_for_the_reward(saved, judged):
    coin = "def toss(arm):\n    return int(np.random.rand() < arm / 5)\n\n\ndef train"
    path = saved("gradient_bandit_arrays", "def train", coin, "pull(env, arm)", "toss(arm)")
    assert judged(path).verdict == "pass"


def test_a_policy_gradient_is_unchecked_and_said_to_be(saved):
    edits = "H, baseline = np.zeros(env.n_actions)", "actor, baseline = np.zeros((3, 5))"
    path = saved("gradient_bandit_arrays", *edits, "policy = ", "H = actor[t % 3]; policy = ")
    (report,) = tdcheck.check_file(path, find_fix=False)
    assert report.verdict == "unchecked"
    assert "policy gradient" in report.cause


def test_a_neural_learner_is_unchecked_and_said_to_be(tmp_path):
    (tmp_path / "agent.py").write_text(
        "import keras\n\ndef learn(net, state, reward, after, gamma):\n"
        "    net.fit(state, reward + gamma * net.predict(after).max())\n"
    )
    reports = tdcheck.check_file(tmp_path / "agent.py")
    assert [(r.verdict, "neural" in r.cause) for r in reports] == [("unchecked", True)]


def test_a_discount_near_1_is_not_missing(saved, judged):
    near = ("linear_td", "def train(env):", "GAMMA = 0.99995\n\ndef train(env):")
    assert judged(saved(*near), writes=200).verdict == "pass"


def test_features_may_come_from_an_object_that_is_called(saved, judged):
    maker = "class Maker:\n    def __call__(self, w, x):\n        return np.sum(w * cosines(x))\n"
    edits = ("def train(env):", f"{maker}def train(env):", "np.sum(w * cosines(after))")
    path = saved("linear_td", *edits, "Maker()(w, after)")
    assert judged(path, writes=200).verdict == "pass"


def test_a_bandit_may_inherit_its_update(tmp_path, judged):
    (tmp_path / "base.py").write_text(
        "class Base:\n"
        "    def __init__(self): self.means, self.counts = [0.0] * 4, [0] * 4\n"
        "    def learn(self, arm, reward):\n"
        "        self.counts[arm] += 1\n"
        "        self.means[arm] += (reward - self.means[arm]) / self.counts[arm]\n"
    )
    (tmp_path / "main.py").write_text(
        "import random, ucb\nagent = ucb.Hopeful()\nfor t in range(1, 300):\n"
        "    arm = agent.pick(t) if t > 4 else t - 1\n"
        "    agent.learn(arm, random.gauss(arm / 4, 1))\n"
    )
    chooser = (
        "import numpy as np\nfrom base import Base\nclass Hopeful(Base):\n    def pick(self, t):\n"
        "        bonus = 2 * np.sqrt(np.log(t) / np.array(self.counts))\n"
        "        return np.argmax(np.array(self.means) + bonus)\n"
    )
    (path := tmp_path / "ucb.py").write_text(chooser)
    assert judged(path, writes=300).verdict == "pass"
    path.write_text(chooser.replace("np.log(t)", "t"))
    assert [fault.id for fault in judged(path, writes=300).faults] == ["bonus-wrong"]
