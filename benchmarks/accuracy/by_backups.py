"""Check the programs in backups/ on many seeds, and a seeded sample of their mutants.

A mutant counts as wrong if it crashes or learns other numbers than its original from the same
random draws. Some of those are right all the same, so read the ones that pass.
"""

import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

import mutator
import numpy as np
import running

import tdcheck

FOLDER = Path(__file__).resolve().parent / "backups"
GRAVITY = ("fail", "unchecked", "pass")


class Program(NamedTuple):
    name: str
    algorithm: str
    source: str


def programs() -> list[Program]:
    """The first line of each names its method."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.py"))}
    return [Program(name, t.split()[1], t) for name, t in texts.items() if t.startswith("#")]


def check(job: tuple[Program, int]) -> tuple[str, str | None, str]:
    program, seed = job
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(FOLDER / "worlds.py", folder)
        path = Path(folder, f"{program.name}.py")
        path.write_text(program.source, encoding="utf-8")
        reports = tdcheck.check_file(path, seed=seed, find_fix=False)
    if not reports:
        return "unchecked", None, "no learner was found"
    report = min(reports, key=lambda each: GRAVITY.index(each.verdict))
    return report.verdict, report.algorithm, running.summary(report)


def outcome(source: str) -> str:
    """What it learns; or "crashes", also if it never ends."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    scope = {"__name__": "__main__"}
    random.seed(0)
    np.random.seed(0)
    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, 1.0)
    try:
        with np.errstate(all="ignore"), np.printoptions(precision=12):
            exec(source, scope)
            return repr(scope.get("result"))
    except Exception:
        return "crashes"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def wrong_mutants(chosen: list[Program], size: int, sample: int) -> list[mutator.Mutant]:
    """Those that run to their end. A crash is left to Python to report."""
    called = [program for program in chosen if "__main__" in program.source]
    learned = {program.name: outcome(program.source) for program in called}
    found = []
    for mutant in mutator.interleaved(mutator.shuffled(program, sample) for program in called):
        is_learner = ":<module>:" not in mutant.id
        if is_learner and outcome(mutant.source) not in ("crashes", learned[mutant.program.name]):
            found.append(mutant)
        if len(found) == size:
            break
    return found


def main() -> int:
    parser = running.command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--size", type=int, default=400, help="how many mutants")
    parser.add_argument("--sample", type=int, default=0, help="another number draws other mutants")
    options = parser.parse_args()
    sys.path.insert(0, str(FOLDER))
    chosen = [p for p in programs() if running.matches(options.filter, p.name, p.algorithm)]
    run = partial(running.in_parallel, check, jobs=options.jobs)

    jobs = [(program, seed) for program in chosen for seed in range(options.seeds)]
    right: Counter[str] = Counter()
    for (program, seed), (verdict, algorithm, summary) in zip(jobs, run(jobs), strict=True):
        right[verdict] += 1
        if (verdict, algorithm) != ("pass", program.algorithm):
            running.show(f"RIGHT  {program.name}, seed {seed}", f"{algorithm}: {summary}")

    mutants = wrong_mutants(chosen, options.size, options.sample) if options.size else []
    jobs = [(mutant.program._replace(source=mutant.source), 0) for mutant in mutants]
    wrong: Counter[str] = Counter()
    for mutant, (verdict, _, summary) in zip(mutants, run(jobs), strict=True):
        wrong[verdict] += 1
        if verdict != "fail":
            running.show(f"{verdict.upper()}  {mutant.id}", summary)
    print(f"\nRight programs: {dict(right)}\nMutants: {dict(wrong)}")
    goals = {
        f"no right program fails: {right['fail']} runs do": right and not right["fail"],
        f"at least 99% of the mutants fail: {wrong['fail']} of {len(mutants)}": (
            wrong["fail"] >= 0.99 * len(mutants) > 0
        ),
    }
    return running.conclude(goals, partial=bool(options.filter))


if __name__ == "__main__":
    sys.exit(main())
