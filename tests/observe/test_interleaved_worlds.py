"""One loop may step now one world and now another."""

TWO_TRACKS = """
import random
import numpy as np

class Track:
    def reset(self):
        self.x = random.random()
        return self.x
    def step(self, a):
        self.x = abs(self.x + (1, -1)[a] + 0.4 * random.random())
        return self.x, -1.0, self.x > 9

Q, tracks = np.zeros((12, 2)), [Track(), Track()]
for _ in range(900):
    at, over = [int(each.reset()) for each in tracks], False
    while not over:
        i = random.random() < 0.2
        s = at[i]
        a = random.randrange(2) if random.random() < 0.3 else int(np.argmax(Q[s]))
        x, r, over = tracks[i].step(a)
        at[i] = t = int(x)
        Q[s, a] += 0.2 * (r + 0.9 * np.max(Q[t]) * (not over) - Q[s, a])
"""


def test_observations_that_never_recur_show_no_misread_state(watch):
    assert watch(TWO_TRACKS) == [("q-learning", "unchecked")]


ROBOTS = """
import random

Q, robots, gamma = [[0.0, 0.0] for _ in range(6)], [0, 1, 2, 3], 0.9
for _ in range(400):
    for i, s in enumerate(robots):
        a = random.randrange(2)
        t = max(0, s + 2 * a - 1)
        Q[s][a] += 0.2 * ((4.0 if t == 5 else -1.0 + gamma * max(Q[t])) - Q[s][a])
        robots[i] = random.randrange(3) if t == 5 else t
"""


def test_robots_that_share_a_table_are_no_window_of_steps(watch):
    assert watch(ROBOTS) == [("q-learning", "pass")]
