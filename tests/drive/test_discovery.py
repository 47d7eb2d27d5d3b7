"""Which of a file's definitions are learners."""

import pytest

HELPERS = """
def choose(Q, s, epsilon):
    return random.randrange(len(Q[s])) if random.random() < epsilon else Q[s].argmax()

def update_q(Q, s, a, r, s2, alpha, gamma):
    Q[s, a] += alpha * (r + gamma * Q[s2].max() - Q[s, a])

def run_episode(env, Q, alpha, gamma, epsilon):
    s, done = env.reset(), False
    while not done:
        a = choose(Q, s, epsilon)
        s2, r, done, _ = env.step(a)
        update_q(Q, s, a, r, s2, alpha, gamma)
        s = s2

def q_learning(env, episodes, alpha, gamma, epsilon):
    Q = np.zeros((env.nS, env.nA))
    for _ in range(episodes):
        run_episode(env, Q, alpha, gamma, epsilon)
    return Q

def evaluate(env, Q, episodes, gamma):
    scores = np.zeros(episodes)
    for i in range(episodes):
        s, done = env.reset(), False
        while not done:
            s, r, done, _ = env.step(Q[s].argmax())
            scores[i] += gamma * r
    return scores

def plot_q_learning(Q):
    print(Q)

class Walk:
    def reset(self):
        return 0
    def step(self, action):
        return 1, 0, True, {}

def main():
    for alpha in (0.1, 0.5):
        evaluate(Walk(), q_learning(Walk(), 100, alpha, 0.9, 0.1), 10, 0.9)

main()
"""


def test_helpers_and_drivers_are_left_out(learners):
    assert [subject.name for subject in learners(HELPERS)] == ["q_learning"]


def test_a_helper_can_be_asked_for_by_name(learner, tools):
    tools.assert_q_learning(learner(HELPERS, "update_q"))


def test_an_absent_name_is_refused_with_the_names_that_there_are(learners):
    with pytest.raises(LookupError, match="no `sarsa`; there is q_learning, choose"):
        learners(HELPERS, "sarsa")


def test_a_base_class_that_leaves_the_target_to_others_is_left_out(learners):
    subjects = learners("""
        class Base:
            def __init__(self, alpha, gamma):
                self.Q, self.alpha, self.gamma = defaultdict(float), alpha, gamma
            def future(self, state):
                raise NotImplementedError
            def update(self, s, a, r, s2):
                self.Q[s, a] += self.alpha * (r + self.gamma * self.future(s2) - self.Q[s, a])
        class Greedy(Base):
            def future(self, state):
                return max(self.Q[state, a] for a in range(4))
    """)
    assert [subject.name for subject in subjects] == ["Greedy"]


def test_wrappers_that_set_a_switch_are_the_learners(learners, q_loop):
    after = """
def sarsa(env, episodes, alpha, gamma, epsilon):
    return train(env, episodes, alpha, gamma, epsilon, True)
def q_learning(env, episodes, alpha, gamma, epsilon):
    return train(env, episodes, alpha, gamma, epsilon, False)
"""
    text = q_loop(signature="env, episodes, alpha, gamma, epsilon, on_policy", after=after)
    assert [subject.name for subject in learners(text)] == ["sarsa", "q_learning"]
