"""What code may see and change under `check`. Every target is a file that the test has made."""

import errno
import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

import tdcheck
from tdcheck.isolation import CallFailed, ChildLost, Limits, access, open_subjects, run_confined
from tdcheck.isolation.limits import collect_rarely
from tdcheck.isolation.messages import Absent, decode, encode
from tdcheck.isolation.project import root_of, view_from
from tdcheck.isolation.sandbox import Confinement
from tdcheck.model.probe import Probe

needs_confinement = pytest.mark.skipif(
    bool(access.why_unconfined()), reason="needs Landlock and seccomp"
)
PROGRAM = """
import _socket, io, os, pathlib, posix, shutil, tdcheck, threading

@tdcheck.adapter
def attempt(env, episodes):
    env.reset()
    env.step(0)
    act()

def act():
    try:
        {deed}
    except (OSError, KeyError):
        raise Exception("denied")
    raise Exception("allowed")
"""
FILES = """diary.txt repo/.git/config repo/.env repo/keys/server.pem repo/data/rewards.csv
    repo/rl/.env.local repo/rl/table.npy"""


def make(top, names):
    for name in names.split():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("kept")


@pytest.fixture
def outcome(tmp_path):
    make(tmp_path, FILES)
    (tmp_path / "repo/rl/link.txt").symlink_to(tmp_path / "diary.txt")
    (tmp_path / "repo/rl/outside").symlink_to(tmp_path)
    code = tmp_path / "repo/rl/code.py"

    def attempt(deed, *allowed, trust=False):
        code.write_text(PROGRAM.format(deed=deed.replace("TOP", str(tmp_path))))
        launcher = access.launcher_for(code, allowed, trust=trust)
        with open_subjects(str(code), launcher=launcher) as (subject,):
            return subject.run(Probe(seed=0)).crash.message.removeprefix("Exception: ")

    return attempt


@needs_confinement
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("table.npy", "allowed"),
        ("../data/rewards.csv", "allowed"),
        ("TOP/repo/data/rewards.csv", "allowed"),
        ("TOP/diary.txt", "denied"),
        ("link.txt", "denied"),
        ("outside/diary.txt", "denied"),
        ("TOP/repo/rl/link.txt", "denied"),
        ("TOP/repo/.git/config", "denied"),
        ("TOP/repo/.env", "denied"),
        (".env.local", "denied"),
        ("../keys/server.pem", "denied"),
    ],
)
def test_it_reads_its_project_and_nothing_private(outcome, path, expected):
    assert outcome(f"assert io.open({path!r}).read() == 'kept'") == expected


@needs_confinement
def test_more_can_be_allowed(outcome, tmp_path, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "private")
    assert outcome("io.open('TOP/diary.txt')", tmp_path / "diary.txt") == "allowed"
    assert outcome("os.environ['A_TOKEN']") == "denied"
    assert outcome("os.environ['A_TOKEN'], io.open('TOP/diary.txt')", trust=True) == "allowed"


@needs_confinement
def test_it_has_threads_but_no_network_or_processes(outcome):
    assert outcome("t = threading.Thread(target=int); t.start(); t.join()") == "allowed"
    assert outcome("posix.fork() or posix._exit(0)") == "denied"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert outcome(f"_socket.socket().connect({listener.getsockname()})") == "denied"


@needs_confinement
@pytest.mark.parametrize(
    ("deed", "expected"),
    [
        ("posix.chmod(T, 0o600)", "denied"),
        ("posix.utime(T, (0, 0))", "denied"),
        ("pathlib.Path(T).chmod(0o600); pathlib.Path(T).unlink()", "allowed"),
        ("shutil.copy('table.npy', T + '.new'); os.replace(T + '.new', T)", "allowed"),
        ("D = pathlib.Path(T + '.d/e'); D.mkdir(parents=True); (D / 'q').touch()", "allowed"),
        ("shutil.rmtree(os.path.dirname(T)); os.remove(T)", "allowed"),
    ],
)
def test_saving_and_tidying_work_and_change_nothing(outcome, tmp_path, deed, expected):
    table = tmp_path / "repo/data/rewards.csv"
    before = table.stat()
    assert outcome(f"T = {str(table)!r}; {deed}") == expected
    assert [*table.parent.iterdir()] == [table]
    assert (table.stat().st_mode, table.stat().st_mtime) == (before.st_mode, before.st_mtime)


@pytest.mark.parametrize(
    ("files", "root"),
    [
        ("a/.git/HEAD a/b/pyproject.toml", "a"),
        ("a/requirements.txt", "a"),
        ("a/b/__init__.py a/b/c/__init__.py", "a/b"),
        (".git/HEAD requirements.txt", "a/b/c"),
    ],
)
def test_a_project_is_never_the_home_folder(tmp_path, monkeypatch, files, root):
    monkeypatch.setenv("HOME", str(tmp_path))
    make(tmp_path, f"{files} a/b/c/code.py")
    assert root_of(tmp_path / "a/b/c/code.py") == tmp_path / root


@pytest.mark.parametrize("folder", ["", "Downloads"])
def test_a_file_in_a_shared_folder_sees_only_code(tmp_path, monkeypatch, folder):
    monkeypatch.setenv("HOME", str(tmp_path))
    top = tmp_path / folder
    make(top, "code.py helper.py envs/__init__.py envs/notes.txt tax.pdf work/settings.py")
    seen = {str(path.relative_to(top)) for path in view_from(top / "code.py").whole}
    assert seen == {"code.py", "helper.py", "envs/__init__.py"}


@pytest.mark.skipif(sys.platform != "linux", reason="probes Linux")
def test_a_refused_probe_means_that_the_mechanism_is_absent(monkeypatch):
    def refuse():
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr("landlockpy.supported", refuse)
    assert not Confinement.available().landlock
    assert "not confined: that needs Landlock" in access.why_unconfined()


def test_a_confined_call_gives_a_typed_reply_or_says_what_happened(tmp_path):
    request = Absent("hello")
    assert run_confined(encode, request, bytes, home=tmp_path) == encode(request)
    with pytest.raises(ChildLost, match="malformed"):
        run_confined(encode, request, int, home=tmp_path, limits=Limits(cpu=5))
    with pytest.raises(CallFailed, match="TypeError"):
        run_confined(collect_rarely, request, None, home=tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs the fork server")
@pytest.mark.parametrize("number", [signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_a_terminated_check_leaves_nothing_behind(tmp_path, number):
    make(tmp_path, "temp/kept project/data.txt")
    code = tmp_path / "project/code.py"
    code.write_text(PROGRAM.format(deed="io.open('begun', 'w'); sum(range(10**15))"))
    line = [sys.executable, "-m", "tdcheck", "check", code]
    with subprocess.Popen(line, env=os.environ | {"TMPDIR": str(tmp_path / "temp")}) as command:
        while not [*tmp_path.glob("temp/*/begun")]:
            assert command.poll() is None
            time.sleep(0.02)
        family = psutil.Process(command.pid).children(recursive=True)
        command.send_signal(number)
    while any(map(is_running, family)):
        time.sleep(0.02)
    assert os.listdir(tmp_path / "temp") == ["kept"]


@needs_confinement
@pytest.mark.parametrize(
    "need",
    ["os.environ['A_TOKEN']", "io.open({diary!r})", "__import__('sqlite3').connect({diary!r})"],
)
def test_what_is_withheld_is_no_fault_and_the_report_says_how_to_allow_it(tmp_path, need):
    make(tmp_path, "diary.txt project/code.py")
    deed = need.format(diary=str(tmp_path / "diary.txt"))
    (tmp_path / "project/code.py").write_text(
        PROGRAM.format(deed="pass").replace("    act()", f"    {deed}")
    )
    report = tdcheck.check(tmp_path / "project/code.py")
    assert report.verdict == "unchecked"
    assert "--allow-read" in report.remedy


def test_words_that_are_not_valid_text_still_arrive():
    assert decode(encode(Absent("caf\udce9.py")), Absent) == Absent("caf?.py")


def is_running(process):
    try:
        return process.status() != "zombie"
    except psutil.NoSuchProcess:
        return False
