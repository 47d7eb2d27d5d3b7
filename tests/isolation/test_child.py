"""What `check` promises about running someone's own code: accidents become verdicts."""

import io
import sys
import textwrap

import psutil
import pytest

from tdcheck.isolation import Limits, LoadFailure, launch, messages, open_subjects
from tdcheck.isolation.proxy import impatient
from tdcheck.model.probe import Probe

PROBE = Probe(seed=1, episodes=1)
QUICK = Limits(cpu=0.5, idle=0.3, memory=2**30, disk=2**20, files=50)
LEARNER = """
@tdcheck.adapter
def {name}(env, episodes):
{body}
    Q = numpy.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        state, _ = env.reset()
        Q[state, 1] += env.step(1)[1]
    return Q
"""


@pytest.fixture
def program(tmp_path):
    def write(**bodies):
        learners = [
            LEARNER.format(name=name, body=textwrap.indent(body, "    "))
            for name, body in bodies.items()
        ]
        path = tmp_path / "code.py"
        path.write_text("import io, numpy, os, posix, select, tdcheck\n" + "".join(learners))
        return str(path)

    return write


@pytest.mark.parametrize("launcher", [None, launch.spawn])
def test_prints_and_reads_do_not_touch_the_channel(program, launcher, capfd):
    body = "os.write(1, b'noise' * 9999); os.write(2, b'noise'); assert os.read(0, 9) == b''"
    with open_subjects(program(noisy=body), launcher=launcher) as (subject,):
        run = subject.run(PROBE)
    assert (run.ending, run.calls) == ("finished", [-1, 1])
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="the accidents are written for POSIX")
@pytest.mark.parametrize(
    ("body", "ending", "words"),
    [
        ("sum(range(10**15))", "hung", "CPU time"),
        ("select.select([], [], [], 60)", "hung", "slept or waited"),
        ("posix._exit(7)", "crashed", "exit code 7"),
        ("posix.kill(os.getpid(), 9)", "crashed", "a signal"),
        ("for n in range(99): io.open(str(n), 'w')\nsum(range(10**15))", "crashed", "50 files"),
    ],
)
def test_a_lost_child_is_a_verdict_and_the_next_target_gets_another(program, body, ending, words):
    before = set(psutil.Process().children())
    with open_subjects(program(first=body, second="pass"), limits=QUICK) as (first, second):
        assert first.profile().name == "first"
        run = first.run(PROBE)
        assert run.ending == ending
        assert words in run.crash.message
        assert second.run(PROBE).calls == [-1, 1]
    assert set(psutil.Process().children()) <= before


def test_a_second_opinion_that_takes_too_long_is_no_evidence(program):
    with open_subjects(program(first="sum(range(10**15))", second="pass")) as (first, second):
        assert impatient(first, in_all=60, each=0.05).run(PROBE).ending == "undriven"
        assert second.run(PROBE).calls == [-1, 1]


def test_probes_end_once_they_have_taken_their_time_together(program):
    with open_subjects(program(first="pass", second="pass")) as (first, _):
        assert impatient(first, in_all=60).run(PROBE).ending != "undriven"
        assert impatient(first, in_all=-1).run(PROBE).ending == "undriven"


def test_probes_that_are_played_early_give_the_same_runs_in_any_order(program):
    probes = [Probe(seed=seed, episodes=seed) for seed in (1, 2, 3, 77)]
    path = program(first="assert episodes != 77 or posix.abort()", second="pass")
    with open_subjects(path) as (first, second):
        plain = [first.run(probe) for probe in probes[:3]]
        first.foresee(probes)
        assert [first.run(probes[i]) for i in (0, 2, 1)] == [plain[i] for i in (0, 2, 1)]
        # By now the last probe, which nothing asked for, has taken the child down.
        assert second.run(PROBE).ending == first.run(PROBE).ending == "finished"
        first.foresee(probes[2:])
        assert [first.run(probe).ending for probe in probes[2:]] == ["finished", "crashed"]


def test_memory_is_limited(program):
    with open_subjects(program(greedy="(lambda: bytearray(5 * 2**30))()"), limits=QUICK) as (
        subject,
    ):
        run = subject.run(PROBE)
    assert run.ending in ("crashed", "hung")
    assert "memory" in run.crash.message.lower()


def test_data_is_found_and_saving_overwrites_nothing(program, tmp_path):
    (tmp_path / "data").mkdir()
    kept = tmp_path / "data" / "table.txt"
    kept.write_text("kept")
    body = f"""\
assert io.open('data/table.txt').read() in ('kept', 'lost')
for path in ('data/table.txt', {str(kept)!r}, __file__):
    with io.open(path, 'w') as file: file.write('lost')
    assert io.open(path).read() == 'lost'"""
    path = program(saver=body)
    with open_subjects(path) as (subject,):
        assert subject.run(PROBE).ending == "finished"
    assert kept.read_text() == "kept"
    assert "def saver" in (tmp_path / "code.py").read_text()


def test_a_write_that_the_kernel_stops_is_not_the_codes_fault(program, tmp_path):
    if not pytest.importorskip("landlockpy").supported():
        pytest.skip("needs Landlock")
    kept = tmp_path / "kept.txt"
    kept.write_text("kept")
    with open_subjects(program(saver=f"posix.unlink({str(kept)!r})")) as (subject,):
        assert subject.run(PROBE).ending == "undriven"
    assert kept.read_text() == "kept"


def test_an_absent_name_and_a_broken_file_raise(program, tmp_path):
    with pytest.raises(LookupError, match="other"), open_subjects(program(one="pass"), "other"):
        pass
    broken = tmp_path / "broken.py"
    broken.write_text("x = 1\ny = = 2\n")
    with pytest.raises(LoadFailure) as failure, open_subjects(str(broken)):
        pass
    assert (failure.value.line, failure.value.own_fault) == (2, True)


@pytest.mark.parametrize(
    ("frame", "error"),
    [
        (b"\xff\xff\xff\xff", ValueError),
        (b"\0\0\0\2\x81\xc1", ValueError),
        (b"\0\0\0\1\x01", ValueError),
        (b"\0\0\0\x09ab", EOFError),
    ],
)
def test_a_reply_must_be_whole_small_and_of_its_type(frame, error):
    with pytest.raises(error):
        messages.receive(io.BytesIO(frame), messages.Played, limit=2**20)
