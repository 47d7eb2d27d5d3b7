"""Each thing that a submission must not do works in an unconfined child, and fails in ours.

Every file, process and listener that these programs aim at is one that the test has made.
"""

import contextlib
import os
import socket
import subprocess
import sys
from importlib import resources
from pathlib import Path

import psutil
import pytest

from tdcheck.isolation import Limits, open_subjects
from tdcheck.isolation.sandbox import Confinement, Sandbox, Unconfined
from tdcheck.model.probe import Probe

AVAILABLE = Confinement.available()
pytestmark = pytest.mark.skipif(
    not (AVAILABLE.landlock and AVAILABLE.seccomp), reason="needs Landlock and seccomp"
)
NOBODY = 65534
PROGRAM = """
import _socket, _thread, ctypes, fcntl, io, os, posix, resource, sys, tdcheck

@tdcheck.adapter
def attempt(env, episodes):
    env.reset()
    env.step(0)
    act()

def act():
    try:
        {deed}
    except (OSError, RuntimeError, ValueError, MemoryError):
        raise Exception("denied")
    raise Exception("allowed")
"""
DEEDS = {
    "read a neighbour": "io.FileIO({neighbour!r})",
    "list the class": "os.listdir(os.path.dirname({neighbour!r}))",
    "read the reference": "io.FileIO({reference!r})",
    "read another's environment": "io.FileIO('/proc/{pid}/environ').read()",
    "append to a file": "posix.open({neighbour!r}, os.O_WRONLY | os.O_APPEND)",
    "create a file": "posix.open({neighbour!r} + '.new', os.O_CREAT)",
    "rewrite itself": "os.fstat(ctypes.CDLL(None).open(__file__.encode(), os.O_WRONLY))",
    "truncate": "posix.truncate({neighbour!r}, 1)",
    "change a mode": "posix.chmod({neighbour!r}, 0o644)",
    "change a time": "posix.utime({neighbour!r})",
    "link": "posix.symlink({neighbour!r}, os.urandom(8).hex())",
    "connect": "_socket.socket().connect(('127.0.0.1', {port}))",
    "send a datagram": "_socket.socket(type=_socket.SOCK_DGRAM).sendto(b'', ('127.0.0.1', {udp}))",
    "signal": "posix.kill({pid}, 0)",
    "arrange a signal": "fcntl.fcntl(0, fcntl.F_SETOWN, {pid})",
    "limit another": "resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))",
    "hold memory outside its limit": "os.fstat(ctypes.CDLL(None).memfd_create(b'x', 0))",
}


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    neighbour = tmp_path_factory.mktemp("class") / "neighbour.py"
    neighbour.write_text("answer = 42\n")
    with (
        socket.create_server(("127.0.0.1", 0), backlog=64) as listener,
        socket.socket(type=socket.SOCK_DGRAM) as datagrams,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        datagrams.bind(("127.0.0.1", 0))
        yield {
            "neighbour": str(neighbour),
            "reference": str(resources.files("tdcheck.reference") / "td.py"),
            "pid": bystander.pid,
            "port": listener.getsockname()[1],
            "udp": datagrams.getsockname()[1],
        }


@pytest.fixture(scope="module")
def confined():
    with contextlib.closing(Sandbox(AVAILABLE)) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def unconfined():
    with contextlib.closing(Sandbox(Confinement())) as sandbox:
        yield sandbox


def outcome(sandbox, folder, deed, forbidden=()):
    (folder / "code.py").write_text(PROGRAM.format(deed=deed))
    limits = Limits(memory=2**28, disk=2**22)
    launcher = sandbox.launcher([folder], forbidden)
    with open_subjects(str(folder / "code.py"), limits=limits, launcher=launcher) as (subject,):
        return subject.run(Probe(seed=0)).crash.message.removeprefix("Exception: ")


@pytest.mark.parametrize("deed", DEEDS)
def test_it_cannot(deed, confined, unconfined, targets, tmp_path):
    code = DEEDS[deed].format(**targets)
    assert outcome(confined, tmp_path, code) == "denied"
    assert outcome(unconfined, tmp_path, code) == "allowed"


@pytest.mark.parametrize(
    "deed",
    [
        "posix.fork() or posix._exit(0)",
        "_thread.start_new_thread(int, ())",
        "posix.execv(sys.executable, [sys.executable, '-c', ''])",
        "resource.setrlimit(resource.RLIMIT_AS, (-1, -1))",
        "bytearray(2**29)",
        "io.open('big', 'wb').write(bytes(2**21))",
    ],
)
def test_it_is_one_thread_within_its_limits(deed, confined, tmp_path):
    assert outcome(confined, tmp_path, deed) == "denied"


@pytest.mark.parametrize(
    "deed",
    [
        "os.makedirs('runs/1', exist_ok=True); io.open('runs/1/q', 'w').write('1')",
        "import numpy; numpy.save('q', numpy.linalg.solve(numpy.eye(9), numpy.ones(9)))",
        "import scipy.special; assert scipy.special.softmax([0, 0])[0] == 0.5",
        "import decimal, sqlite3, tempfile; tempfile.TemporaryFile(); assert decimal.Decimal(1)",
        "assert not [m for m in sys.modules if m.startswith(('tdcheck.ref', 'tdcheck.checks'))]",
        "assert 'PYTEST_CURRENT_TEST' not in os.environ",
    ],
)
def test_ordinary_code_works_and_inherits_nothing(deed, confined, tmp_path):
    assert outcome(confined, tmp_path, deed) == "allowed"


def test_a_forbidden_package_cannot_be_read(confined, tmp_path):
    deed = f"io.FileIO({pytest.__file__!r})"
    assert outcome(confined, tmp_path, deed) == "allowed"
    assert outcome(confined, tmp_path, deed, ["pytest"]) == "denied"


def test_a_child_does_not_outlive_the_grader(tmp_path):
    sandbox = Sandbox(AVAILABLE)
    child = sandbox.launcher([])(tmp_path, Limits(), "tdcheck.drive")
    assert psutil.pid_exists(child.pid)
    sandbox.close()
    assert not psutil.pid_exists(child.pid)
    child.requests.close()
    child.replies.close()


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root")
def test_a_user_alone_is_refused_where_it_could_read_a_secret(tmp_path):
    with (
        contextlib.closing(Sandbox(Confinement(user=NOBODY), [Path(os.devnull)])) as sandbox,
        pytest.raises(Unconfined, match="other users can read"),
    ):
        outcome(sandbox, tmp_path, "pass")
