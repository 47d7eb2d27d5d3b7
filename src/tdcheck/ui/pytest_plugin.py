"""The pytest plugin. It loads in every project, so it imports nothing of tdcheck's."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tdcheck")
    group.addoption("--tdcheck-seed", type=int, metavar="N", help="the seed of every check")
    group.addoption("--tdcheck-strict", action="store_true", help="fail checks on warnings too")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tdcheck(check): one check made by parametrize_with_checks")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if marker := item.get_closest_marker("tdcheck"):
        options = item.config.option
        marker.kwargs["learner"].configure(options.tdcheck_seed, options.tdcheck_strict)
