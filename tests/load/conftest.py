from textwrap import dedent

import pytest

from tdcheck.load import load


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The author's folder. The code runs in another, as it does in the child process."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path / "scratch")
    return tmp_path / "home"


@pytest.fixture
def write(home):
    def write(name, content):
        path = home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    return write


@pytest.fixture
def loaded(write):
    return lambda content, name="hw.py": load(str(write(name, content)))
