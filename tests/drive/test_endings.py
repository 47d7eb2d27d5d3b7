"""How a run ends: by a crash of the code's own, or for want of something."""

import pytest

from tdcheck.drive import running
from tdcheck.model.run import Undrivable


@pytest.mark.parametrize(
    ("parts", "ending", "message", "source"),
    [
        ({"extra": "total += r"}, "crashed", "UnboundLocalError", "total += r"),
        ({"extra": "print(r[0])"}, "crashed", "TypeError", "print(r[0])"),
        ({"extra": "[0, 0][i]"}, "crashed", "IndexError", "[0, 0][i]"),
        ({"end": "return q"}, "crashed", "NameError", "return q"),
        ({"reset": "s = 0"}, "misuse", "stepped before reset", "env.step(a)"),
        ({"extra": "env.step(0)"}, "misuse", "stepped after termination", "env.step(0)"),
        ({"explore": "nA"}, "misuse", "invalid action", "env.step(a)"),
        ({"extra": "while True: env.reset()"}, "hung", "it resets", "env.reset()"),
    ],
)
def test_a_crash_is_placed_at_its_line(learner, q_loop, tools, parts, ending, message, source):
    subject = learner(q_loop(**parts))
    run = subject.run(tools.probe(subject))
    assert run.ending == ending
    assert run.crash.message.startswith(message) and source in run.crash.source
    assert run.crash.unavoidable is (message == "NameError")


def test_an_endless_loop_is_a_hang(learner, q_loop, tools, monkeypatch):
    monkeypatch.setattr(running, "PATIENCE", 0.2)
    subject = learner(q_loop(extra="while True: pass"))
    run = subject.run(tools.probe(subject))
    assert (run.ending, run.crash.source) == ("hung", "while True: pass")


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"extra": "env.wind_speed"}, "wind_speed"),
        ({"extra": "env.observation_space.high"}, "high"),
        ({"before": "import no_such_module", "extra": "no_such_module.f() + 1"}, "no_such_module"),
        ({"before": "import itertools", "extra": "itertools.of_next_year()"}, "of_next_year"),
        ({"extra": "np.argmax(Q, from_next_year=True)"}, "from_next_year"),
        ({"extra": "list(xrange(3))"}, "xrange"),
        ({"extra": "{}.has_key(0)"}, "has_key"),
        ({"before": "def set_up():\n    global log\n    log = []", "extra": "log"}, "log"),
        ({"setup": "nS, nA = gym.make_vec('FrozenLake-v1').num_envs, 4"}, "vector env"),
        ({"extra": "raise NotImplementedError"}, "not filled in"),
    ],
)
def test_what_we_cannot_supply_is_not_the_authors_fault(learner, q_loop, parts, cause):
    with pytest.raises(Undrivable) as raised:
        learner(q_loop(**parts)).profile()
    assert cause in raised.value.cause


@pytest.mark.parametrize(
    "text",
    [
        "def sarsa(env, episodes, alpha):\n    pass",
        "def sarsa(env, episodes, alpha):\n    return policy, np.zeros((env.nS, env.nA))",
        "def value_iteration(env, gamma):\n    return np.zeros(env.nS)",
        "class SarsaAgent:\n    def update(self, state, action, reward):\n        pass",
    ],
)
def test_an_unfilled_template_is_listed_but_not_driven(learner, text):
    with pytest.raises(Undrivable):
        learner(text).profile()


def test_a_learner_that_does_not_parse_crashes_at_its_line(learner, tools):
    subject = learner("def sarsa(env):\n    x = = 1\n\ndef helper():\n    return 1\n")
    run = subject.run(tools.probe(subject))
    assert (run.ending, run.crash.source) == ("crashed", "x = = 1")


@pytest.mark.parametrize(("overruns", "ending"), [(1, "finished"), (2, "misuse")])
def test_a_lenient_probe_forgives_one_step_after_the_end(learner, q_loop, tools, overruns, ending):
    subject = learner(q_loop(extra="; ".join(["env.step(0)"] * overruns)))
    assert subject.run(tools.probe(subject, lenient=True)).ending == ending
