"""Each method can be set as a task, and is marked on the grader's own probe."""

import json
import subprocess
import sys

ANSWERS = """

def act(values, epsilon):
    return np.random.randint(len(values)) if np.random.rand() < epsilon else int(np.argmax(values))


def sarsa_lambda(env, num_episodes, alpha, gamma, epsilon, lam=0.8):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(num_episodes):
        s, z, done = env.reset()[0], np.zeros_like(Q), False
        a = act(Q[s], epsilon)
        while not done:
            s2, r, ended, cut, _ = env.step(a)
            a2 = act(Q[s2], epsilon)
            z[s, a] += 1
            Q += alpha * (r + gamma * Q[s2, a2] * (not ended) - Q[s, a]) * z
            z *= gamma * lam
            s, a, done = s2, a2, ended or cut
    return Q


def dyna_q(env, num_episodes, alpha, gamma, epsilon, planning_steps=5):
    Q, model = np.zeros((env.observation_space.n, env.action_space.n)), {}
    for _ in range(num_episodes):
        s, done = env.reset()[0], False
        while not done:
            a = act(Q[s], epsilon)
            s2, r, ended, cut, _ = env.step(a)
            model[s, a] = r, s2, ended
            drawn = np.random.randint(len(model), size=planning_steps)
            for x, u in [(s, a), *(list(model)[i] for i in drawn)]:
                paid, x2, over = model[x, u]
                Q[x, u] += alpha * (paid + gamma * Q[x2].max() * (not over) - Q[x, u])
            s, done = s2, ended or cut
    return Q


def bandit(env, num_episodes, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    N = np.zeros_like(Q)
    for _ in range(num_episodes):
        s, _ = env.reset()
        a = act(Q[s], epsilon)
        N[s, a] += 1
        Q[s, a] += (env.step(a)[1] - Q[s, a]) / N[s, a]
    return Q


def semi_gradient_q(env, num_episodes, alpha, gamma, epsilon):
    w, actions = np.zeros(len(features(env, 0))), range(env.action_space.n)
    for _ in range(num_episodes):
        s, done = env.reset()[0], False
        while not done:
            a = act([w @ features(env, s, b) for b in actions], epsilon)
            s2, r, ended, cut, _ = env.step(a)
            best = 0.0 if ended else max(w @ features(env, s2, b) for b in actions)
            w += alpha * (r + gamma * best - w @ features(env, s, a)) * features(env, s, a)
            s, done = s2, ended or cut
    return w
"""
TASKS = ("sarsa-lambda", "dyna-q", "bandit", "semi-gradient-q")


def tdcheck(folder, *arguments):
    command = [sys.executable, "-m", "tdcheck", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8").stdout


def marked(folder, answers):
    tdcheck(folder, "init", ".", *(f"--task={name}" for name in TASKS))
    preface = (folder / "homework.py").read_text(encoding="utf-8").partition("def sarsa_lambda")[0]
    (folder / "mine.py").write_text(preface + answers, encoding="utf-8")
    printed = tdcheck(folder, "check", "mine.py", "--assignment", "assignment.toml", "--json")
    results = json.loads(printed)["results"]
    return [(each["verdict"], *(fault["id"] for fault in each["faults"])) for each in results]


def test_right_answers_to_the_starter_pass(tmp_path):
    assert marked(tmp_path, ANSWERS) == [("pass",)] * len(TASKS)


def test_wrong_answers_are_told_why_and_a_table_that_was_not_learned_earns_nothing(tmp_path):
    answers = ANSWERS.replace("z *= gamma * lam", "z *= lam").replace("0.0 if ended else ", "")
    answers = answers.replace("N[s, a]\n    return Q", "N[s, a]\n    return Q + 1")
    assert marked(tmp_path, answers.replace("(paid +", "(r +")) == [
        ("fail", "trace-decay-wrong"),
        ("fail", "plans-with-real-step"),
        ("fail", "wrong-update"),
        ("fail", "terminal-value-not-zero"),
    ]
