import tdcheck
from tdcheck import fixing

UNCALLED = """
def update(Q, state, action, reward, next_state, done, alpha, gamma):
    ahead = 0.0 if done else min(Q[next_state])
    Q[state, action] += alpha * (reward + gamma * ahead - Q[state, action])
"""


def test_only_the_last_check_of_an_edit_tries_an_own_run_that_showed_nothing(tmp_path, monkeypatch):
    watches, examine = [], fixing.examine_file
    monkeypatch.setattr(
        fixing,
        "examine_file",
        lambda job, options: watches.append(options.watches) or examine(job, options),
    )
    (tmp_path / "learner.py").write_text(UNCALLED, encoding="utf-8")
    (report,) = tdcheck.check_file(tmp_path / "learner.py")
    assert report.fix
    assert watches.count(True) == 1
    assert not watches[0]
