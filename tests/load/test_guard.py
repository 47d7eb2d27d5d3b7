"""A file that is slow to load has its later statements cut short, also within a library."""

import fractions
import time

import pytest

from tdcheck.load import guard
from tdcheck.load.errors import NotAConstant


def library_work():
    with guard.tracing(guard.Guard(time.thread_time())):
        return fractions.Fraction(1, 2)


def test_a_library_is_interrupted_only_once_the_file_is_late(monkeypatch):
    monkeypatch.setattr(guard, "LATE_CPU_SECONDS", -1.0)
    assert library_work() == 0.5
    monkeypatch.setattr(guard, "MAX_CPU_SECONDS", -1.0)
    with pytest.raises(NotAConstant):
        library_work()
