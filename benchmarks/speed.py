"""Runs the speed benchmarks one after another: solver, experiments and latency.

    python benchmarks/speed.py [--peers FOLDER]

Each installs its peers with pip on its first run. Exits with 1 if any misses a target.
"""

import argparse
import subprocess
import sys
from pathlib import Path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = Path.home() / ".cache/tdcheck-peers"
    parser.add_argument("--peers", type=Path, default=default, help="holds the peers' venvs")
    peers = parser.parse_args().peers
    benchmarks = {
        "solver": ["--peers", peers / "solver-peers"],
        "experiments": ["--peers", peers / "experiment-peers"],
        "latency": [],
    }
    missed = []
    for name, options in benchmarks.items():
        print(f"\n== {name}", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        if subprocess.run([sys.executable, script, *options], check=False).returncode:
            missed.append(name)
    print(f"\nMissed a target: {', '.join(missed)}" if missed else "\nEvery target is met")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
