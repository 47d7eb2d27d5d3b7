"""Check a seeded sample of mechanical mutants, and hold the survivors against survivors.toml.

Each is checked twice: under the contract of its original, and as a file with no configuration.
"""

import ast
import json
import sys
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import Literal

import corpus
import msgspec
import mutator
import running
from equivalence import behaves_alike
from mutator import Mutant

from tdcheck.model.report import Report

ON_TEST = "equivalent on test"
PASSES, FAILS = "wrong, and passes unaided", "right, and fails unaided"
NOT_WRONG = ("equivalent", "legitimate variant", ON_TEST)
WRONG = ("killed", "hole", "unchecked", "unaccounted")


class Account(msgspec.Struct, forbid_unknown_fields=True):
    kind: Literal["equivalent", "legitimate variant", "other convention", "hole"] = msgspec.field(
        name="class"
    )
    reason: str


def check(mutant: Mutant, seed: int) -> tuple[Report, bool, Report]:
    """With a contract; whether it then passed and acts just as its original; and with none."""
    report = running.check_as_stated(mutant.program, mutant.source, seed)
    alike = report.verdict == "pass" and behaves_alike(mutant.program, mutant.source)
    return report, alike, running.check_as_found(mutant.program, mutant.source, seed)


def check_original(program: corpus.Program, seed: int) -> Report:
    return running.check_as_stated(program, program.source, seed)


def classify(report: Report, alike: bool, account: Account | None) -> str:
    if account and account.kind == "other convention":
        return "legitimate variant"
    if report.verdict == "fail":
        return "false alarm" if account and account.kind != "hole" else "killed"
    if account:
        return account.kind
    if report.verdict == "unchecked":
        return "unchecked"
    return ON_TEST if alike else "unaccounted"


def show(outcome: str, mutant: Mutant, report: Report, account: Account | None) -> None:
    running.show(
        f"{outcome.upper()}  {mutant.digest}  {running.summary(report)}",
        f"[{json.dumps(mutant.id, ensure_ascii=False)}]",
        f"class = {json.dumps(account.kind if account else '')}",
        f"reason = {json.dumps(account.reason if account else '', ensure_ascii=False)}",
        running.difference(ast.unparse(ast.parse(mutant.program.source)), mutant.source),
    )


def write(mutants: list[Mutant], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for mutant in mutants:
        path = folder / f"{mutant.program.name}_{mutant.digest}.py"
        path.write_text(f"# {mutant.id}\n{mutant.source}", encoding="utf-8")
    print(f"Wrote {len(mutants)} mutants to {folder}")


def print_table(counts: dict[str, Counter[str]]) -> None:
    columns = (*WRONG, *NOT_WRONG, "false alarm")
    print(f"\n{'':18}" + "  ".join(columns))
    for name, row in counts.items():
        print(f"{name:18}" + "  ".join(f"{row[column]:{len(column)}}" for column in columns))


def main() -> int:
    parser = running.command_line(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the checks")
    parser.add_argument("--size", type=int, default=900)
    parser.add_argument("--sample", type=int, default=0, help="another number draws other mutants")
    parser.add_argument("--write", type=Path, metavar="DIR", help="save the mutants; check nothing")
    options = parser.parse_args()
    programs = corpus.programs().values()
    mutants = [
        mutant
        for mutant in mutator.sample(programs, options.size, options.sample)
        if running.matches(options.filter, mutant.id, mutant.digest, mutant.program.algorithm)
    ]
    if not mutants:
        parser.error("no mutant matches the filter")
    if options.write:
        write(mutants, options.write)
        return 0
    accounts = msgspec.convert(corpus.read_toml(corpus.HERE / "survivors.toml"), dict[str, Account])

    # Killing the mutants of a program that does not pass proves nothing.
    originals = list({mutant.program.name: mutant.program for mutant in mutants}.values())
    baselines = running.in_parallel(
        partial(check_original, seed=options.seed), originals, options.jobs
    )
    broken = set()
    for program, report in zip(originals, baselines, strict=True):
        if report.verdict != "pass":
            broken.add(program.name)
            running.show(f"LEFT OUT  {program.name} does not pass", running.summary(report))
    mutants = [mutant for mutant in mutants if mutant.program.name not in broken]
    results = running.in_parallel(partial(check, seed=options.seed), mutants, options.jobs)

    existing = {mutant.id for program in programs for mutant in mutator.mutants_of(program)}
    stale = {key: "no such mutant" for key in accounts if key not in existing}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    to_read = defaultdict(list)
    crashes = 0
    unaided: Counter[str] = Counter()
    for mutant, (report, alike, found) in zip(mutants, results, strict=True):
        account = accounts.get(mutant.id)
        outcome = classify(report, alike, account)
        counts[mutant.program.algorithm][outcome] += 1
        to_read[outcome].append((mutant, report, account))
        if outcome in WRONG:
            unaided[found.verdict] += 1
        if found.verdict == ("pass" if outcome in WRONG else "fail"):
            to_read[PASSES if outcome in WRONG else FAILS].append((mutant, found, account))
        if outcome == "killed":
            crashes += any("crash" in fault.id for fault in report.faults)
            if account:
                stale[mutant.id] = "the hole is closed"
    for outcome in (ON_TEST, "hole", "unchecked", "unaccounted", "false alarm", PASSES, FAILS):
        for entry in to_read[outcome]:
            show(outcome, *entry)
    for key, why in stale.items():
        running.show(f"STALE  {key}", why)

    total = sum(counts.values(), Counter[str]())
    print_table({**counts, "all": total})
    killed, wrong = total["killed"], sum(total[outcome] for outcome in WRONG)
    unread = total["unaccounted"] + total["unchecked"]
    print(f"\n{crashes} of the {killed} killed mutants crash")
    print(f"With no contract, the wrong mutants get: {dict(unaided)}")
    passing, failing = unaided["pass"], len(to_read[FAILS])
    score = f"{killed} of {wrong} ({killed / max(wrong, 1):.1%})"
    goals = {
        f"every original passes: {len(broken)} do not": not broken,
        f"at least 99% of the wrong mutants fail under a contract: {score}": killed >= 0.99 * wrong,
        f"at most 1% of them pass without one: {passing} of {wrong}": passing <= 0.01 * wrong,
        f"no mutant read as right fails without one: {failing} do": not failing,
        f"every survivor is accounted for: {unread} are not": not unread,
        f"no mutant read as right fails: {total['false alarm']} do": not total["false alarm"],
        f"no entry is stale: {len(stale)} are": not stale,
    }
    if not options.filter:
        goals[f"at least 500 mutants: {len(mutants)}"] = len(mutants) >= 500
    return running.conclude(goals, partial=bool(options.filter))


if __name__ == "__main__":
    sys.exit(main())
