"""Students are held to the assignment as it was set: its solution, starter and env."""

import json
from types import SimpleNamespace

import pytest

from tdcheck.grading.assessment import assess
from tdcheck.grading.assignment import read_assignment
from tdcheck.grading.candidate import Candidate
from tdcheck.grading.errors import UsageError
from tdcheck.grading.worlds import promise_of
from tdcheck.isolation import open_subjects
from tdcheck.model.probe import Probe
from tdcheck.model.run import Run

PLANNER = """import numpy as np

def look_ahead(P, v, s, gamma=0.9):
    return [sum(p * (r + gamma * v[t] * (not end)) for p, t, r, end in P[s][a]) for a in P[s]]

def plan(P, nS, nA, gamma=0.9, tol=1e-3):
    v = np.zeros(nS)
    while True:
        q = np.array([look_ahead(P, v, s, gamma) for s in range(nS)])
        old, v = v, q.max(1)
        if np.abs(v - old).max() < tol:
            break
    return v, q.argmax(1)
"""
HEADER = "import numpy as np\n\ndef plan(P, nS, nA, gamma=0.9, tol=1e-3):\n"
STARTER = HEADER + "    v = np.zeros(nS)\n    return v, np.zeros(nS, int)\n"
SUMS = "assert all(sum(o[0] for o in row) == 1 for rows in P.values() for row in rows.values())"
EVEN = PLANNER.replace("p * (r", "1 / len(P[s][a]) * (r")
RISING = PLANNER.replace("v, q.max(1)\n", "v, np.maximum(v, q.max(1))\n")
FILLER = PLANNER.replace("q.argmax(1)", "np.where(q.any(1), q.argmax(1), -1)")
HELPER = PLANNER.replace("def plan", "def policy_improvement")
GIVEN = STARTER + "\ndef policy_improvement(P, nS, nA, gamma=0.9, tol=1e-3):\n    pass\n"
PLANNING = """title = "T"
solution = "solution.py"
starter = "starter.py"
[[task]]
algorithm = "value-iteration"
name = "plan"
points = 12
env = "FrozenLake-v1"
"""
WITH_LAKES = 'modules = ["lakes.py"]\n' + PLANNING
ONE_TASK = 'title = "T"\n[[task]]\nalgorithm = "q-learning"\nname = "q_learning"\npoints = 10\n'
BARE = """def q_learning(Q, state, action, reward, next_state, done, alpha, gamma):
    ahead = 0 if done else max(Q[next_state])
    Q[state][action] += alpha * (reward + gamma * ahead - Q[state][action])
"""


def outcomes(folder):
    """Each student's mark for the first task, its faults, and its comments."""
    students = json.loads((folder / "out" / "results.json").read_bytes())["students"]
    return {
        each["student"]["name"]: (
            each["total"] if each["status"] == "graded" else each["status"],
            *(fault["id"] for fault in each["tasks"][0]["attempt"]["faults"]),
        )
        for each in students
    }


def test_a_planner_loses_only_what_it_gets_wrong_on_the_promised_env(tmp_path, write, grade):
    ending = "    return v, q"
    submissions = {
        "no_mask": PLANNER.replace(" * (not end)", ""),
        "first_outcome": PLANNER.replace("p * (r", "(r").replace("P[s][a])", "P[s][a][:1])"),
        "own_gamma": PLANNER.replace("s, gamma) for", "s) for"),
        "two_slips": PLANNER.replace("s, gamma) for", "s) for").replace("n v,", "n v / 2,"),
        "and_a_bug": PLANNER.replace("s, gamma) for", "s) for").replace("p * (r + ", "r + p * ("),
        "barely_touched": STARTER.replace("    v = ", "    print(nS)\n    v = "),
        "no_return": PLANNER.partition("    return v, q")[0],
        "no_tol": PLANNER.replace(", tol=1e-3", "").replace("< tol", "< 1e-6"),
        "no_policy": PLANNER.replace(", q.argmax(1)", ""),
        "garbled_policy": PLANNER.replace("q.argmax(1)", "q.argmax(1) + 1"),
        "swapped": PLANNER.replace("v, q.argmax(1)", "q.argmax(1), v"),
        "values_last": PLANNER.replace("v, q.argmax(1)", "q.argmax(1), 7, v"),
        "no_values": PLANNER.replace("v, q.argmax(1)", "q.argmax(1), 7"),
        "no_such_name": "from lakes import *\n" + PLANNER.replace("True", "true"),
        "old_range": FILLER.replace("range", "xrange"),
        "rising_grid": RISING.replace("return v,", "return v.reshape(4, 4).round(3).ravel(),"),
        "twenty_sweeps": PLANNER.replace("while True", "for _ in range(20)"),
        "even_chances": EVEN.replace("    v = np", f"    {SUMS}\n    v = np"),
        "old_division": PLANNER.replace("range", "xrange").replace("p * (r", "p * (r + 1 / 2"),
        "old_print": PLANNER.replace(ending, f"    print 'done'\n{ending}"),
        "last_print": PLANNER.replace(ending, f"    print('done in ' +\n          nS)\n{ending}"),
        "untouched": STARTER.replace("    v = ", "    # to do\n    v = "),
        "only_a_helper": HELPER,
        "renamed": PLANNER.replace("def plan", "def value_iteration"),
    }
    files = {f"in/{name}.py": code for name, code in submissions.items()}
    course = {"assignment.toml": WITH_LAKES, "solution.py": PLANNER, "starter.py": GIVEN}
    grade(write(tmp_path, course | {"lakes.py": "SIZES = 4, 8\n"} | files))
    assert outcomes(tmp_path) == {
        "no_mask": (12,),
        "first_outcome": (4, "first-outcome-only"),
        "own_gamma": (10, "parameter-ignored"),
        "two_slips": (7.5, "parameter-ignored", "wrong-values"),
        "and_a_bug": (2, "parameter-ignored", "reward-not-weighted"),
        "barely_touched": (0, "no-learning"),
        "no_return": (0, "other-result", "wrong-result"),
        "no_tol": (10, "parameter-dropped"),
        "no_policy": (9, "other-result"),
        "garbled_policy": (9, "wrong-policy"),
        "swapped": (9, "other-result"),
        "values_last": (9, "other-result"),
        "no_values": (9, "other-result"),
        "no_such_name": (0, "crash"),
        "old_range": (12,),
        "rising_grid": (12,),
        "twenty_sweeps": (10, "parameter-ignored"),
        "even_chances": (12,),
        "old_division": ("review",),
        "old_print": (12,),
        "last_print": (9, "crash"),
        "untouched": (0,),
        "only_a_helper": (0,),
        "renamed": ("review",),
    }
    pages = tmp_path / "out" / "students"
    assert "is fine on FrozenLake-v1, but" in (pages / "no_mask.html").read_text(encoding="utf-8")
    assert "is fine on FrozenLake-v1, but" in (pages / "even_chances.html").read_text("utf-8")
    assert "print &#39;done&#39;" in (pages / "old_print.html").read_text("utf-8")
    assert "&#39;done in &#39; +\n      nS)" in (pages / "last_print.html").read_text("utf-8")


ITERATION = """import numpy as np

def backup(P, v, s, a, gamma):
    return sum(p * (r + gamma * v[t]) for p, t, r, _ in P[s][a])

def evaluate(P, policy, gamma, tol=1e-8):
    v = np.zeros(len(P))
    while True:
        old, v = v, np.array([backup(P, v, s, policy[s], gamma) for s in P])
        if np.abs(v - old).max() < tol:
            return v

def plan(P, nS, nA, gamma=0.9, tol=1e-8):
    policy = [0] * nS
    while True:
        v = evaluate(P, policy, gamma, tol)
        old, policy = policy, [np.argmax([backup(P, v, s, a, gamma) for a in P[s]]) for s in P]
        if policy == old and tol < 0.01:  # rough values can make it cycle
            return v, np.array(policy)
"""


def test_only_a_threshold_that_is_not_passed_on_costs_marks(tmp_path, write, grade):
    unsolved = PLANNING.replace('solution = "solution.py"\nstarter = "starter.py"', "")
    kept = ITERATION.replace("gamma, tol)", "gamma)").replace(" and tol < 0.01", "")
    files = {"in/passed_on.py": ITERATION, "in/kept.py": kept}
    grade(write(tmp_path, {"assignment.toml": unsolved.replace("value-", "policy-"), **files}))
    assert outcomes(tmp_path) == {"passed_on": (12,), "kept": (10, "parameter-ignored")}


AGENT = """import random
from collections import defaultdict

class Agent:
    def __init__(self, n_actions, alpha, gamma, epsilon):
        self.actions, self.q = range(n_actions), defaultdict(float)
        self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon

    def act(self, state):
        if random.random() < self.epsilon:
            return random.choice(self.actions)
        return max(self.actions, key=lambda action: self.q[state, action])

    def learn(self, state, action, reward, next_state, done):
        target = reward + self.gamma * max(self.q[next_state, a] for a in self.actions) * (not done)
        self.q[state, action] += self.alpha * (target - self.q[state, action])
        return self.q[state, action]
"""
SCHEDULE = """
    def anneal(self, share, until):
        self.now = self.epsilon * share / until
"""


def test_an_agent_is_called_as_the_solution_is_and_must_answer_alike(tmp_path, write, grade):
    rounding = AGENT.replace(
        "return self.q[state, action]", "return round(self.q[state, action], 4)"
    )
    files = {
        "assignment.toml": 'solution = "solution.py"\n' + ONE_TASK.replace("q_learning", "Agent"),
        "solution.py": AGENT,
        "in/target.py": AGENT.replace("return self.q[state, action]", "return target"),
        "in/leftover.py": rounding.replace("gamma, epsilon):", "gamma, epsilon, eps_start=1.0):"),
        "in/scheduled.py": AGENT.replace("< self.epsilon", "< self.now") + SCHEDULE,
    }
    grade(write(tmp_path, files))
    assert outcomes(tmp_path) == {
        "leftover": (10,),
        "target": (8.1, "other-result"),
        "scheduled": ("review",),
    }


def test_a_solution_that_would_lose_marks_stops_the_grading(tmp_path, write, tdcheck):
    wrong = PLANNER.replace("gamma * v", "v")
    course = {"assignment.toml": PLANNING, "solution.py": wrong, "starter.py": STARTER}
    write(tmp_path, course | {"in/a.py": PLANNER})
    paths = tmp_path / "assignment.toml", tmp_path / "in", "--out", tmp_path / "out"
    result = tdcheck("grade", *paths, "--trust-submissions")
    assert (result.exit_code, "never discounts" in result.output) == (2, True)
    assert not (tmp_path / "out").exists()


def test_an_answer_is_never_handed_out(tmp_path, write, tdcheck):
    without = PLANNING.replace('solution = "solution.py"', "")
    inside = 'modules = ["lib"]\n' + PLANNING.replace("solution.py", "lib/solution.py")
    files = {"a.toml": without, "b.toml": inside, "starter.py": PLANNER, "lib/solution.py": PLANNER}
    write(tmp_path, files)
    assert "give away" in tdcheck("handout", tmp_path / "a.toml").output
    assert "students would get it" in tdcheck("handout", tmp_path / "b.toml").output
    assert not (tmp_path / "handout").exists()


@pytest.mark.parametrize(("setting", "is_full"), [("", False), ("require = []", True)])
def test_a_bare_update_is_not_the_loop(tmp_path, write, grade, setting, is_full):
    rows = grade(write(tmp_path, {"assignment.toml": ONE_TASK + setting, "in/a.py": BARE}))
    assert (rows["a"]["status"], rows["a"]["total"] == "10") == ("graded", is_full)


def test_a_binding_need_not_fit_every_student(tmp_path, write, grade, right):
    files = {"in/a.py": right, "in/b.py": right.replace("gamma", "lam")}
    rows = grade(write(tmp_path, {"assignment.toml": ONE_TASK + 'bind.lam = "gamma"', **files}))
    assert [row["total"] for row in rows.values()] == ["10", "10"]


def test_places_are_the_students_own(tmp_path, write, grade, right):
    helper, *learners = right.split("\n\n\n")[1:]
    broken = helper.replace("epsilon:", "epsilon")
    cells = [{"cell_type": "markdown", "source": "# Mine"}]
    cells += [
        {"cell_type": "code", "source": code, "execution_count": count}
        for count, code in enumerate(["import numpy as np", broken, *learners], 7)
    ]
    files = {"in/a/mine.ipynb": json.dumps({"cells": cells})}
    grade(write(tmp_path, {"assignment.toml": 'file = "hw.py"\n' + ONE_TASK, **files}))
    (student,) = json.loads((tmp_path / "out" / "results.json").read_bytes())["students"]
    (fault,) = student["tasks"][0]["attempt"]["faults"]
    assert fault["place"] == "mine.ipynb, cell 3 (In [8]), line 2"
    assert fault["source"] == broken.split("\n")[1].strip()


def test_code_fitted_to_the_public_probes_is_caught_by_the_private_ones(tmp_path, write):
    """The public probes' rewards are known to anyone who runs the check."""

    unsolved = PLANNING.replace('solution = "solution.py"\nstarter = "starter.py"', "")
    write(tmp_path, {"a.toml": unsolved, "plan.py": PLANNER})
    (task,) = read_assignment(tmp_path / "a.toml").tasks
    with open_subjects(str(tmp_path / "plan.py"), "plan") as (honest,):
        recording = {}

        class Parrot:
            name, profile = honest.name, staticmethod(honest.profile)

            def run(self, probe):
                if is_rehearsing:
                    recording[probe] = honest.run(probe)
                return recording.get(probe) or next(iter(recording.values()))

        is_rehearsing = True
        assert not assess(Candidate(Parrot(), float("inf")), task, None).observations
        is_rehearsing = False
        assert not assess(Candidate(Parrot(), float("inf")), task, None).observations
        exposed = assess(Candidate(Parrot(), float("inf")), task, 1)
    assert exposed.observations or exposed.cause


@pytest.mark.parametrize(("needs", "is_slow"), [(5, True), (11, False)])
def test_slow_code_is_told_from_endless_code(needs, is_slow):
    def run(probe):
        return Run(ending="finished" if (probe.patience or 3) > needs else "hung")

    candidate = Candidate(SimpleNamespace(name="plan", run=run), float("inf"))
    assert not candidate.is_only_slow(10)
    candidate.run(Probe(seed=0))
    assert candidate.is_only_slow(10) == is_slow


def test_what_an_env_promises(tmp_path, write):
    lake, cliff, both, cards = (
        promise_of(names, tmp_path)
        for names in (
            ["FrozenLake-v1"],
            ["CliffWalking-v0"],
            ["FrozenLake-v1", "Taxi"],
            ["Blackjack"],
        )
    )
    assert (lake.lowest_reward, lake.ends_absorb, lake.stochastic) == (0, True, True)
    assert (cliff.shortest_episode, cliff.ends_absorb, cliff.truncates) == (3, False, False)
    assert (both.lowest_reward, both.ends_absorb, both.n_actions) == (-10, False, None)
    assert (lake.starts, cliff.starts, both.starts, cards.starts) == ((0,), (36,), (), ())
    assert (cards.ends_apart, cliff.ends_apart, cards.shortest_episode) == (False, True, 1)
    write(tmp_path, {"own.py": "import gym\nP = [[[(1, 1, -2, True)]], [[(1, 1, 0, True)]]]"})
    own = promise_of(["own.py:P"], tmp_path)
    assert (own.highest_reward, own.ends_absorb, own.stochastic) == (0, True, False)
    with pytest.raises(UsageError, match='env "FrozenLak-v1"'):
        promise_of(["FrozenLak-v1"], tmp_path)


def test_an_estimator_is_a_task_too(tmp_path, write, tdcheck, grade):
    code = """def targets(rewards, next_values, terminated, gamma):
    return rewards + gamma * next_values * (1 - terminated)
"""
    unmasked = code.replace(" * (1 - terminated)", "")
    write(tmp_path, {"solution.py": code, "in/right.py": code, "in/unmasked.py": unmasked})
    assert tdcheck("init", tmp_path, "--solution", tmp_path / "solution.py").exit_code == 0
    (tmp_path / "assignment.toml").write_bytes((tmp_path / "handout/assignment.toml").read_bytes())
    rows = grade(tmp_path)
    assert (rows["right"]["total"], rows["unmasked"]["total"]) == ("10", "8.33")


def test_on_blackjack_only_the_last_reward_matters_but_it_is_discounted(tmp_path, write, grade):
    code = """from collections import defaultdict

def predict(env, policy, num_episodes, gamma):
    V, count = defaultdict(float), defaultdict(int)
    for _ in range(num_episodes):
        state, seen, done = env.reset()[0], [], False
        while not done:
            seen.append(state)
            state, reward, done, _, _ = env.step(policy(state))
        for ago, state in enumerate(reversed(seen)):
            count[state] += 1
            V[state] += (gamma**ago * reward - V[state]) / count[state]
    return V
"""
    task = ONE_TASK.replace("q-learning", "mc-prediction").replace("q_learning", "predict")
    files = {"in/right.py": code, "in/undiscounted.py": code.replace("gamma**ago * ", "")}
    grade(write(tmp_path, {"assignment.toml": task + 'env = "Blackjack-v1"', **files}))
    marks = outcomes(tmp_path)
    assert marks["undiscounted"][0] < marks["right"][0] == 10


ON_THE_CLIFF = """from collections import defaultdict
import numpy as np

def choose(row, epsilon):
    explores = np.random.choice(np.arange(2), p=[1 - epsilon, epsilon])
    return np.random.randint(len(row)) if explores else np.argmax(row)

def sarsa(env, num_episodes, alpha, gamma=1.0):
    Q = defaultdict(lambda: np.zeros(env.nA))
    for episode in range(1, num_episodes + 1):
        state, done = env.reset(), False
        action = choose(Q[state], 1 / episode)
        while not done:
            reached, reward, done, _ = env.step(action)
            following = choose(Q[reached], 1 / episode)
            Q[state][action] += alpha * (reward + gamma * Q[reached][following] - Q[state][action])
            state, action = reached, following
    return Q
"""


def test_exploration_is_marked_under_a_schedule_of_the_students_own(tmp_path, write, grade):
    task = ONE_TASK.replace("q-learning", "sarsa").replace("q_learning", "sarsa")
    from_the_start = ON_THE_CLIFF.replace(
        "state, done = env.reset(), False", "env.reset(); state = 36"
    )
    coin = "np.random.choice(np.arange(2), p=[1 - epsilon, epsilon])"
    files = {
        "assignment.toml": f'solution = "solution.py"\n{task}env = "CliffWalking-v1"',
        "solution.py": ON_THE_CLIFF,
        "in/normal_coin.py": ON_THE_CLIFF.replace(coin, "np.random.randn() < epsilon"),
        "in/normal_tail.py": ON_THE_CLIFF.replace(coin, "np.random.randn() > 1.5"),
        "in/knows_the_way.py": from_the_start.replace("not done", "state != 47"),
        "in/own_schedule.py": ON_THE_CLIFF.replace("alpha, gamma", "alpha, fade, gamma").replace(
            "1 / episode", "fade(episode)"
        ),
        "in/never_the_last.py": ON_THE_CLIFF.replace("(len(row))", "(len(row) - 1)"),
        "in/greedy.py": ON_THE_CLIFF.replace("(Q[reached], 1 / episode)", "(Q[reached], 0)"),
    }
    grade(write(tmp_path, files))
    assert outcomes(tmp_path) == {
        "normal_coin": (7.89, "normal-coin"),
        "normal_tail": (10,),
        "own_schedule": ("review",),
        "knows_the_way": (10,),
        "never_the_last": (7.89, "action-never-explored"),
        "greedy": (6.84, "explores-too-little"),  # nothing shows that it is not Q-learning
    }


def test_a_task_keeps_the_helper_that_it_was_called_with(tmp_path, write, grade, right):
    head, learner, _ = right.rpartition("def q_learning")[0], *right.split("\n\n\n")[-2:]
    call, again = "Q = q_learning(env, 500, 0.1, 1, 0.1)", "def choose(row):\n    return 0"

    def notebook(*sources):
        return json.dumps({"cells": [{"cell_type": "code", "source": code} for code in sources]})

    files = {
        "in/called_first.ipynb": notebook(head, learner, call, again),
        "in/never_called.ipynb": notebook(head, learner, again),
        "in/shadowed.ipynb": notebook(head, learner, call, "choose = 3"),
        "in/replaced_first.ipynb": notebook(head, learner, again, call),
    }
    grade(write(tmp_path, {"assignment.toml": ONE_TASK, **files}))
    kept = dict.fromkeys(["called_first", "never_called", "shadowed"], (10,))
    assert outcomes(tmp_path) == kept | {"replaced_first": (0, "crash")}
    page = (tmp_path / "out" / "students" / "called_first.html").read_text("utf-8")
    assert "def choose(row, epsilon)" in page


def test_a_loops_slip_costs_one_check(tmp_path, write, grade, right):
    loop = right.partition("def sarsa")[0]
    endings = {
        "extra_step": "    env.step(0)\n    return Q",
        "state_values": "return Q.max(1), Q",
        "nothing": "return",
        "average_of_a_hundred": "print(max(range(num_episodes // 100)))\n    return Q, [0.5]",
    }
    files = {f"in/{name}.py": loop.replace("return Q", end) for name, end in endings.items()}
    tenths = "        print(1 % (num_episodes // 10))\n        done = False\n"
    files["in/tenths.py"] = loop.replace("        done = False\n", tenths)
    # On the cliff no first step ends an episode.
    first = """        cell = state, choose(Q[state], epsilon)
        state, reward, *_ = env.step(cell[1])
        Q[cell] += alpha * (reward + gamma * Q[state].max() - Q[cell])
        done = False
"""
    files["in/first_step_apart.py"] = loop.replace("        done = False\n", first)
    assignment = f'solution = "solution.py"\n{ONE_TASK}env = "CliffWalking-v1"'
    course = {"assignment.toml": assignment, "solution.py": loop}
    grade(write(tmp_path, course | files))
    assert outcomes(tmp_path) == {
        "extra_step": (9.44, "step-after-end"),
        "state_values": (8.18, "other-result"),
        "nothing": (8.18, "other-result"),
        "average_of_a_hundred": (10,),
        "tenths": (10,),
        "first_step_apart": (10,),
    }
