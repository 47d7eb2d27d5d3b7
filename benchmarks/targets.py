"""How well rollout functions are judged: `python benchmarks/targets.py [SEEDS]`.

Right functions must pass on every seed. Each then gets every small edit of a list, and an edit
that changes its numbers should not pass. Those that do are printed, to be read.
"""

import ast
import copy
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from tdcheck import load
from tdcheck.model.report import Report
from tdcheck.targets.calling.discovery import discover
from tdcheck.targets.judging import examine
from tdcheck.verdict.conviction import convict

SPECIMENS = Path(__file__).parents[1] / "tests" / "targets" / "specimens.py"
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add}


def replacements(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(left, operator, right) if type(operator) in SWAPS:
            yield from (left, right, ast.BinOp(left, SWAPS[type(operator)](), right))
        case ast.Subscript(array, ast.Name() as index, ast.Load()):
            yield ast.Subscript(array, ast.BinOp(index, ast.Sub(), ast.Constant(1)), ast.Load())


def mutants(function: ast.FunctionDef) -> Iterator[tuple[str, str]]:
    for position, node in enumerate(ast.walk(function)):
        for new in replacements(node):
            mutant = copy.deepcopy(function)
            old = list(ast.walk(mutant))[position]
            old.__class__, old.__dict__ = type(new), vars(new).copy()
            yield f"{ast.unparse(node)} → {ast.unparse(new)}", ast.unparse(mutant)


def report_on(file: Path, name: str, seed: int = 0) -> Report:
    (function,) = discover(load.load(str(file)), name, {}, lambda _: [])[1]
    return convict(examine(function, seed=seed), target=name)


def main(seeds: int) -> None:
    body = ast.parse(SPECIMENS.read_text(encoding="utf-8")).body
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    head = "\n".join(ast.unparse(node) for node in body if node not in functions)
    right = [report_on(SPECIMENS, f.name, seed) for seed in range(seeds) for f in functions]
    print("right:", dict(Counter(report.verdict for report in right)))
    counts, start = Counter[str](), time.process_time()
    with TemporaryDirectory() as folder:
        for function in functions:
            for edit, text in mutants(function):
                file = Path(folder, f"mutant{counts.total()}.py")
                file.write_text(f"{head}\n{text}", encoding="utf-8")
                report = report_on(file, function.name)
                is_named = any(not fault.id.startswith("wrong-") for fault in report.faults)
                counts["named" if is_named else report.verdict] += 1
                if report:
                    notes = [*report.variants, *(warning.id for warning in report.warnings)]
                    print(f"  passes as {report.algorithm} {notes}: {function.name}: {edit}")
    seconds = (time.process_time() - start) / counts.total()
    print(f"mutants: {dict(counts)}, {seconds:.2f} s of CPU each")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
