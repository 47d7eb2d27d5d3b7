"""What all tests share. `pytest --hypothesis-profile=thorough` searches harder, and at random."""

import compileall
import gc
import inspect
import os
import re
from pathlib import Path

# Before numpy loads. Idle BLAS threads spin, on cores that other workers need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

# The tests spend longer compiling than running what they compile.
os.environ.setdefault("NUMBA_OPT", "1")
gc.set_threshold(200_000)

pytest_plugins = ["pytester"]

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("repeatable"), derandomize=False, max_examples=500
)
settings.load_profile("repeatable")


def pytest_sessionstart(session):
    """In an editable install, each command that a test starts might compile all of tdcheck."""
    if not hasattr(session.config, "workerinput"):
        for folder in ("src", "reference", "oracles"):
            compileall.compile_dir(Path(__file__).with_name(folder), quiet=2)


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """Neighbours share what they compile and load, so each worker takes a long run of them."""
    from xdist.scheduler import WorkStealingScheduling

    return WorkStealingScheduling(config, log) if config.getoption("dist") == "load" else None


def pytest_addoption(parser):
    parser.addoption("--fail-skips", metavar="REGEX", help="fail a test that skips for this reason")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _unless_forbidden((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _unless_forbidden((yield), collector.config)


def _unless_forbidden(report, config):
    forbidden = config.getoption("--fail-skips")
    if forbidden and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if re.search(forbidden, reason, re.IGNORECASE):
            report.outcome, report.longrepr = "failed", f"{reason}, which --fail-skips forbids"
    return report


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests that run `tdcheck check` leave the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def arguments_for():
    """The arguments that a learner takes, out of those given and a default for each other."""

    def pick(learner, shape, **given):
        uniform = np.full(shape, 1 / shape[1])
        offered = {"episodes": 6, "alpha": 0.4, "gamma": 0.9, "epsilon": 0.3, "n": 3}
        offered |= {"c": 1.0, "kappa": 0.0, "lam": 0.6, "planning_steps": 2, "sigma": 0.4}
        offered |= dict.fromkeys(["policy", "target_policy", "behaviour_policy"], uniform) | given
        taken = inspect.signature(learner).parameters
        return {name: value for name, value in offered.items() if name in taken}

    return pick


@pytest.fixture(scope="session")
def learn(arguments_for):
    """Call any reference learner on an env, with a seed and the arguments that it takes."""
    from tdcheck.reference.envs import size

    def call(learner, env, seed=0, **given):
        shape = size(env.observation_space), size(env.action_space)
        rng = np.random.default_rng(seed)
        return np.array(learner(env, rng=rng, **arguments_for(learner, shape, **given)))

    return call
