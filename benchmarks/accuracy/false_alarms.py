"""Check that no correct program fails on any seed, and that its algorithm is recognised."""

import sys
from collections import Counter, defaultdict
from functools import partial

import corpus
import running

import tdcheck
from tdcheck.isolation import open_subjects
from tdcheck.model.report import Report
from tdcheck.verdict.judging import judge


def check(program: corpus.Program, seeds: int) -> list[Report]:
    """One report a seed. The first takes the public route; the rest share one child process."""
    path = str(program.path)
    (first,) = tdcheck.check_file(path, program.target, seed=0, find_fix=False)
    if seeds == 1 or not first.checks:  # with no checks, it could not be opened or driven
        return [first] * seeds
    with open_subjects(path, program.target) as (subject,):
        return [first, *(judge(subject, target=first.target, seed=s) for s in range(1, seeds))]


def problem(program: corpus.Program, report: Report) -> tuple[str, str] | None:
    """The kind of the worst thing wrong with a report, and its details."""
    if report.verdict != "pass":
        return report.verdict, ", ".join(fault.id for fault in report.faults) or report.cause
    if report.algorithm != program.algorithm:
        return "misidentified", f"taken for {report.algorithm}"
    # The manifest has words rather than ids, so only the numbers can be compared.
    if len(report.warnings) != len(program.warnings):
        found = [warning.id for warning in report.warnings]
        return "other warnings", f"{found}, but the manifest has {program.warnings}"
    return None


def main() -> int:
    parser = running.command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--variants", action="store_true", help="list them beside the manifest's")
    options = parser.parse_args()
    programs = [
        program
        for program in corpus.programs().values()
        if running.matches(options.filter, program.name, program.algorithm)
    ]
    if not programs or options.seeds < 1:
        parser.error("no program matches the filter" if not programs else "--seeds is at least 1")
    results = running.in_parallel(partial(check, seeds=options.seeds), programs, options.jobs)

    runs: Counter[str] = Counter()
    for program, reports in zip(programs, results, strict=True):
        if options.variants:
            found = f"found: {running.summary(reports[0])}"
            running.show(program.name, f"has: {'; '.join(program.variants)}", found)
        seeds_with = defaultdict(list)
        for seed, report in enumerate(reports):
            if wrong := problem(program, report):
                seeds_with[wrong].append(seed)
        for (kind, detail), seeds in seeds_with.items():
            runs[kind] += len(seeds)
            report = reports[seeds[0]]
            running.show(
                f"{kind.upper()}  {program.name} on {len(seeds)} seeds, from {seeds[0]}: {detail}",
                running.summary(report),
                *(line for fault in report.faults for line in fault.evidence),
            )

    passing = sum(all(report.verdict == "pass" for report in reports) for reports in results)
    total = len(programs) * options.seeds
    print(f"\n{len(programs)} programs × {options.seeds} seeds = {total} runs")
    print(f"{runs['other warnings']} runs warn more or less often than the manifest says")
    goals = {
        f"no run fails: {runs['fail']} do": not runs["fail"],
        f"no run is unchecked: {runs['unchecked']} are": not runs["unchecked"],
        f"no run is misidentified: {runs['misidentified']} are": not runs["misidentified"],
    }
    if not options.filter:
        size = f"at least 60 programs pass on 100 seeds each: {passing} on {options.seeds}"
        goals[size] = passing >= 60 and options.seeds >= 100
    return running.conclude(goals, partial=bool(options.filter))


if __name__ == "__main__":
    sys.exit(main())
