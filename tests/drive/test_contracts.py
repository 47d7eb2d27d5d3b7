"""Code is called just as a model solution is."""

import msgspec
import pytest

from tdcheck.model.run import Contract
from tdcheck.verdict.judging import judge


@pytest.fixture
def contract(learner, q_loop):
    profile = learner(q_loop(extra="secret = 0.4321")).profile()
    stored = msgspec.json.encode(profile.contract)
    assert b"secret" not in stored and b"4321" not in stored
    return msgspec.json.decode(stored, type=Contract)


@pytest.fixture
def held(learner, contract):
    return lambda text: learner(text, "train", contract=contract)


def test_parameters_match_by_position_where_their_names_say_nothing(held, q_loop, tools):
    text = q_loop().replace("alpha", "a_").replace("gamma", "xi")
    tools.assert_q_learning(held(text))


def test_an_extra_parameter_keeps_its_default_and_a_dropped_one_is_not_set(held, q_loop, contract):
    extra = q_loop(signature="env, episodes, alpha, gamma, epsilon, eps_start=1.0, n=4")
    assert held(extra).profile().contract.calls[""][-2:] == (("eps_start", "own"), ("n", "own"))
    dropped = q_loop(signature="env, episodes, alpha, gamma", before="epsilon = 0.3")
    assert contract.sets - held(dropped).profile().sets == {"epsilon"}


def test_values_count_as_returned_only_where_the_solutions_are(held, q_loop, tools):
    assert tools.assert_q_learning(held(q_loop())).returned
    assert tools.assert_q_learning(held(q_loop(end="return None, Q"))).returned is None


def test_code_that_cannot_take_the_call_is_read_as_usual(held, contract):
    subject = held("""
        def train(Q, s, a, r, s2, alpha, gamma):
            Q[s, a] += alpha * (r + gamma * Q[s2].max() - Q[s, a])
    """)
    assert (contract.shape, subject.profile().contract.shape) == ("loop", "step")


def test_a_crash_fails_but_a_missing_library_does_not(held, q_loop, contract):
    def verdict(**parts):
        return judge(held(q_loop(**parts)), target="train", contract=contract).verdict

    assert verdict(extra="Q[s][a][0]") == "fail"
    assert verdict(extra="np.of_next_year()") == "unchecked"


def test_returning_nothing_fails_where_the_result_is_all_there_is_to_see(learner):
    text = """
        def mc_prediction(episodes, gamma):
            returns = defaultdict(list)
            for episode in episodes:
                g = 0
                for state, _, reward in reversed(episode):
                    returns[state].append(g := reward + gamma * g)
            return {state: np.mean(each) for state, each in returns.items()}
    """
    contract = learner(text).profile().contract
    subject = learner(text.replace("return {", "{"), "mc_prediction", contract=contract)
    assert [fault.id for fault in judge(subject, target="", contract=contract).faults] == [
        "wrong-result"
    ]
