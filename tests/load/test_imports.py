"""Siblings resolve, what draws is harmless, and what is missing never becomes a number."""

import random
import sys

import numpy as np
import pytest

from tdcheck.load import MissingImport, load


def test_siblings_load_without_training_or_leaving_traces(loaded, write, home):
    write("lib/maths.py", "from .base import ONE\nTWO = 2 * ONE\nwhile True: pass\n")
    write("lib/base.py", "ONE = 1\nif __name__ == '__main__':\n    ONE = 5\n")
    write("td/2-helper.py", "THREE = 3")
    source = loaded(
        """
        import sys
        sys.path.append("..")
        from lib import maths
        import lib.base
        total = maths.TWO + lib.base.ONE + __import__("2-helper").THREE
        """,
        "td/hw.py",
    )
    assert source.namespace["total"] == 6
    assert source.files == {str(path) for path in home.rglob("*.py")}
    assert not list(home.rglob("__pycache__"))
    assert ".." not in sys.path


def test_two_authors_do_not_share_a_sibling(loaded, write):
    write("a/utils.py", "X = 1")
    write("b/utils.py", "X = 2")
    assert [loaded("from utils import X", f"{who}/hw.py").namespace["X"] for who in "ab"] == [1, 2]


def test_files_may_be_named_like_libraries(loaded, write):
    write("random.py", "import random\nprint(random.random())")
    write("queue.py", "MINE = 7")
    source = loaded(
        "import gym, random, queue\nx = random.choice([queue.MINE]), gym.spaces.Discrete(3).n",
        "gym.py",
    )
    assert source.namespace["x"] == (7, 3)
    assert sys.modules["random"] is random


def test_a_package_by_folder_or_dotted_name(write, home):
    write("pack/__init__.py", "from .one import learn")
    write("pack/one.py", "from pack.two import K\ndef learn(): return K")
    write("pack/two.py", "K = 4\ndef learn(): return -1")
    write("pack/zero.py", "x = = 1")
    whole = load(str(home / "pack"))
    assert {name: whole.namespace[name]() for name in whole.definitions} == {
        "learn": 4,
        "two.learn": -1,
    }
    assert whole.broken["zero"].own_fault
    assert load("pack.one", search=[home]).namespace["learn"]() == 4


@pytest.mark.parametrize(
    "use",
    [
        "helpers.epsilon_greedy(1)",
        "0.5 * helpers.GAMMA",
        "np.zeros(2) * helpers.GAMMA",
        "np.zeros(2).__setitem__(0, helpers.GAMMA)",
        "1 if helpers.FLAG else 0",
        "1 == helpers.LEFT",
        "{1: 2}.get(helpers.LEFT)",
        "made.n + 1",
        "starred(3)",
        "Child().inherited()",
    ],
)
def test_using_a_missing_import_cannot_be_hidden(loaded, use):
    source = loaded(f"""
        import numpy as np
        import helpers
        from typing import Optional
        from helpers import *
        made = helpers.Env()
        class Child(helpers.Base):
            def __init__(self): pass
        def unaffected(env: Optional[helpers.Env] = None): return 1
        def affected():
            try:
                return {use}
            except:
                return 0
        """)
    assert source.namespace["unaffected"]() == 1
    with pytest.raises(MissingImport) as caught:
        source.namespace["affected"]()
    assert caught.value.name == "helpers"


def test_the_authors_own_fallback_is_taken(loaded):
    source = loaded("try:\n    from fast import one\nexcept ImportError:\n    def one(): return 1")
    assert source.namespace["one"]() == 1
    assert source.definitions == ["one"]


def test_plots_bars_pauses_and_shells_do_nothing(loaded, tmp_path):
    source = loaded("""
        import os, subprocess, time, wandb
        import matplotlib.pyplot as plt
        import numpy as np
        from lib import plotting
        from plot_utils import plot_values
        from tqdm.auto import tqdm, trange
        def learn():
            fig, (left, right) = plt.subplots(1, 2)
            stats = plotting.EpisodeStats(np.zeros(3), np.zeros(3, dtype=np.float))
            with tqdm(total=3) as bar:
                for i in trange(3, desc="x"):
                    stats.episode_rewards[i] += min(i, np.Inf)
                    bar.update(); bar.set_description("x"); wandb.log({}); left.plot(i)
            time.sleep(1000); input("go on"); plot_values(stats); os.kill(os.getpid(), 9)
            os.system("touch made"); subprocess.run(["touch", "made"])
            return list(stats.episode_rewards), bar.n
        def ask(): return int(input())
        def tuned(): return np.zeros(1).__setitem__(0, wandb.config.alpha * 2)
        """)
    assert source.namespace["learn"]() == ([0, 1, 2], 3)
    assert not list(tmp_path.rglob("made"))
    assert not hasattr(np, "Inf")
    for name in ("ask", "tuned"):
        with pytest.raises(MissingImport):
            source.namespace[name]()


def test_deferred_libraries_give_real_numbers(loaded):
    source = loaded("from scipy.special import softmax\ndef f(): return softmax([0, 0])[0]")
    assert source.namespace["f"]() == 0.5


def test_course_templates_work_without_their_base_modules(loaded):
    source = loaded("""
        from game import *
        from learningAgents import ReinforcementAgent
        import util, agent
        class Berkeley(ReinforcementAgent):
            def __init__(self, **args):
                ReinforcementAgent.__init__(self, **args)
                self.q = util.Counter()
            def values(self, s):
                return [self.q[s, a] + self.discount for a in self.getLegalActions(s)]
        class Glue(agent.BaseAgent):
            def coin(self): return util.flipCoin(1.0)
        """)
    berkeley = source.namespace["Berkeley"](actionFn=lambda s: [0, 1], gamma=0.5)
    assert berkeley.values(3) == [0.5, 0.5]
    assert source.namespace["Glue"]().coin() is True


def test_data_beside_the_code_is_found(loaded, write):
    write("q.txt", "7")
    assert loaded('start = int(open("q.txt").read())').namespace["start"] == 7
