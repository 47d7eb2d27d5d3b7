"""Check the programs in backups/ on many seeds, and a seeded sample of their mutants.

Each mutant is checked twice: under the contract of its original, and with no configuration. It
counts as wrong if it runs to its end, learns other numbers than its original from the same random
draws, and backups/still_right.toml gives no reason why it is right all the same. To give those
reasons without knowing the verdicts, read the sample with --list first.
"""

import ast
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import corpus
import mutator
import numpy as np
import running
from msgspec.structs import replace

import tdcheck
from tdcheck.algorithms.methods import METHODS
from tdcheck.backups.hearing import evidence_of
from tdcheck.backups.probing.examining import examine
from tdcheck.backups.watching import Listener
from tdcheck.drive import discover
from tdcheck.isolation import open_subjects
from tdcheck.isolation.access import launcher_for
from tdcheck.load import load
from tdcheck.model.evidence import Evidence
from tdcheck.model.own_run import Entry, Errand
from tdcheck.model.report import Report
from tdcheck.model.run import Contract, Undrivable
from tdcheck.verdict.conviction import convict

FOLDER = Path(__file__).resolve().parent / "backups"
GRAVITY = ("fail", "unchecked", "pass")


class Program(NamedTuple):
    name: str
    algorithm: str
    source: str

    @property
    def target(self) -> str:
        """Its last definition."""
        return [node.name for node in ast.parse(self.source).body if hasattr(node, "name")][-1]


def programs() -> list[Program]:
    """The first line of each names its method."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.py"))}
    return [Program(name, t.split()[1], t) for name, t in texts.items() if t.startswith("#")]


@contextmanager
def saved(program: Program, source: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(FOLDER / "worlds.py", folder)
        path = Path(folder, f"{program.name}.py")
        path.write_text(source, encoding="utf-8")
        yield path


@cache
def contract_of(program: Program) -> Contract | None:
    """None for a program that takes no env."""
    with open_subjects(str(FOLDER / f"{program.name}.py"), program.target) as (subject,):
        try:
            return subject.profile().contract
        except Undrivable:
            return None


def as_stated(program: Program, source: str, seed: int = 0) -> Report:
    """As an assignment whose model solution is `program` would check this source."""
    stated = {"contract": contract_of(program)}
    with saved(program, source) as path, open_subjects(str(path), program.target, **stated) as held:
        evidence = examine(held[0], algorithm=program.algorithm, seed=seed, trusted=False, **stated)
    return convict(evidence, target=program.name)


def as_found(program: Program, source: str, seed: int = 0) -> Report:
    """As `tdcheck check FILE` does."""
    with saved(program, source) as path:
        return gravest(tdcheck.check_file(path, seed=seed, find_fix=False))


def gravest(reports: list[Report]) -> Report:
    """The one that decides the exit code."""
    nothing = convict(Evidence(cause="no learner was found"), target="")
    return min(reports, key=lambda each: GRAVITY.index(each.verdict), default=nothing)


def on_probes(program: Program, seeds: int) -> list[Report]:
    """As `as_stated`, but in this process and with one load, which is far quicker."""
    stated = {"contract": contract_of(program)}
    if not stated["contract"]:
        return []
    (subject,) = discover(load(str(FOLDER / f"{program.name}.py")), program.target, **stated)
    hold = partial(examine, subject, algorithm=program.algorithm, trusted=False, **stated)
    return [convict(hold(seed=seed), target=program.name) for seed in range(seeds)]


def in_own_run(program: Program, seeds: int) -> list[Report]:
    """By its backups alone."""
    path = FOLDER / f"{program.name}.py"
    errand = Errand(entry=Entry(str(path)), subject=str(path))
    listener = Listener(launcher_for(path))
    if "__main__" not in program.source or METHODS[program.algorithm].needs_probes:
        return []
    runs = (listener.own_run(replace(errand, seed=seed)) for seed in range(seeds))
    found = ([convict(evidence_of(h, str(path), None), target="") for h in run] for run in runs)
    return [gravest(reports) for reports in found]


def in_full(program: Program, seeds: int) -> list[Report]:
    return [as_found(program, program.source, seed) for seed in range(seeds)]


def check_mutant(mutant: mutator.Mutant, *, is_stated: bool) -> Report:
    return (as_stated if is_stated else as_found)(mutant.program, mutant.source)


def outcome(source: str) -> str:
    """What it learns; or "crashes", also if it never ends."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    scope = {"__name__": "__main__"}
    random.seed(0)
    np.random.seed(0)
    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.4)
    try:
        with np.errstate(all="ignore"), np.printoptions(precision=12):
            exec(source, scope)
            return repr(scope.get("result"))
    except Exception:
        return "crashes"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def draw(chosen: list[Program], sample: int, skip: int) -> Iterator[mutator.Mutant]:
    """Those that run to their end, and learn something else. Python reports a crash itself."""
    called = [
        program for program in chosen if "__main__" in program.source and contract_of(program)
    ]
    learned = {program.name: outcome(program.source) for program in called}
    mutants = mutator.interleaved(mutator.shuffled(program, sample) for program in called)
    for mutant in islice((each for each in mutants if ":<module>:" not in each.id), skip, None):
        if outcome(mutant.source) not in ("crashes", learned[mutant.program.name]):
            yield mutant


def measure_right(
    check: Callable[..., list[Report]], chosen: list[Program], seeds: int, jobs: int
) -> dict[str, bool]:
    how = check.__name__.replace("_", " ")
    results = running.in_parallel(partial(check, seeds=seeds), chosen, jobs)
    for program, reports in zip(chosen, results, strict=True):
        for seed, report in enumerate(reports):
            if (report.verdict, report.algorithm) != ("pass", program.algorithm):
                title = f"RIGHT, {how}  {program.name}, seed {seed}"
                running.show(title, f"{report.algorithm}: {running.summary(report)}")
    counts = Counter(report.verdict for reports in results for report in reports)
    print(f"\n{sum(map(bool, results))} right programs {how}, on {seeds} seeds: {dict(counts)}")
    return {f"no right program fails {how}: {counts['fail']} runs do": not counts["fail"]}


def measure_mutants(
    mutants: list[mutator.Mutant], jobs: int, *, is_stated: bool
) -> dict[str, bool]:
    reasons = corpus.read_toml(FOLDER / "still_right.toml")
    reports = running.in_parallel(partial(check_mutant, is_stated=is_stated), mutants, jobs)
    wrong, right = Counter[str](), Counter[str]()
    how = "under a contract" if is_stated else "with no configuration"
    for mutant, report in zip(mutants, reports, strict=True):
        is_right = mutant.digest in reasons
        (right if is_right else wrong)[report.verdict] += 1
        if is_right == (report.verdict == "fail"):
            title = f"{'RIGHT' if is_right else 'WRONG'}, {how}  {mutant.digest}  {mutant.id}"
            running.show(title, running.summary(report))
    print(f"\nMutants {how}: wrong {dict(wrong)}; still right {dict(right)}")
    goals = {f"no mutant read as right fails {how}: {right['fail']} do": not right["fail"]}
    score = f"at least 99% of 400 wrong mutants fail {how}: {wrong['fail']} of {wrong.total()}"
    return goals | {score: wrong["fail"] >= 0.99 * wrong.total() >= 396} if is_stated else goals


def main() -> int:
    parser = running.command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="for right programs, on probes")
    parser.add_argument("--own-seeds", type=int, default=100, help="in their own runs")
    parser.add_argument("--full-seeds", type=int, default=1, help="by the whole check")
    parser.add_argument("--size", type=int, default=470, help="how many mutants")
    parser.add_argument("--unaided", type=int, help="how many of them to check without a contract")
    parser.add_argument("--sample", type=int, default=0, help="another number draws other mutants")
    parser.add_argument("--skip", type=int, default=1624, help="the mutants used in development")
    parser.add_argument("--list", action="store_true", help="print the mutants; check nothing")
    options = parser.parse_args()
    sys.path.insert(0, str(FOLDER))
    chosen = [p for p in programs() if running.matches(options.filter, p.name, p.algorithm)]
    mutants = list(islice(draw(chosen, options.sample, options.skip), options.size))
    if options.list:
        print(*sorted((f"{m.digest}  {m.id}" for m in mutants), key=lambda s: s[12:]), sep="\n")
        return 0
    goals = {}
    counts = options.seeds, options.own_seeds, options.full_seeds
    for check, seeds in zip((on_probes, in_own_run, in_full), counts, strict=True):
        goals |= measure_right(check, chosen, seeds, options.jobs) if seeds else {}
    for is_stated, part in ((True, mutants), (False, mutants[: options.unaided])):
        goals |= measure_mutants(part, options.jobs, is_stated=is_stated) if part else {}
    return running.conclude(goals, partial=bool(options.filter))


if __name__ == "__main__":
    sys.exit(main())
