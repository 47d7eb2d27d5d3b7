"""Check that each fault in faults.toml fails, and under its own name, given a contract."""

import sys
from functools import partial

import corpus
import running

from tdcheck.model.report import Report


def check(fault: corpus.Fault, seed: int) -> Report:
    return running.check_as_stated(fault.program, fault.source, seed)


def main() -> int:
    parser = running.command_line(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faults = [
        fault
        for fault in corpus.faults().values()
        if running.matches(options.filter, fault.name, fault.program.name, fault.algorithm)
    ]
    if not faults:
        parser.error("no fault matches the filter")
    reports = running.in_parallel(partial(check, seed=options.seed), faults, options.jobs)

    caught = named = 0
    for fault, report in zip(faults, reports, strict=True):
        caught += report.verdict == "fail"
        if fault.expect in {found.id for found in report.faults}:
            named += 1
            continue
        running.show(
            f"{'MISNAMED' if report.verdict == 'fail' else 'NOT CAUGHT'}  {fault.name}",
            f"{fault.program.name}: {fault.description}",
            f"expected {fault.expect or 'no id yet'}, got {running.summary(report)}",
            running.difference(fault.program.source, fault.source),
        )
    total = len(faults)
    goals = {
        f"every fault is caught: {caught} of {total}": caught == total,
        f"at least 90% are named rightly: {named} ({named / total:.1%})": named >= 0.9 * total,
    }
    return running.conclude(goals, partial=bool(options.filter))


if __name__ == "__main__":
    sys.exit(main())
