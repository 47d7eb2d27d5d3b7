"""The entry point of the `tdcheck` command."""

import atexit
import gc
import os
import sys


def main() -> None:
    command, *arguments = sys.argv[1:] or [""]
    if command in ("check", "grade"):
        # Its tables are tiny, and starting BLAS's threads costs more than all its arithmetic.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        gc.set_threshold(50_000)  # imports make little garbage
        atexit.register(gc.freeze)  # nor is any worth looking for on the way out
        if command == "check" and not any(map(os.path.isdir, arguments)):
            from tdcheck.isolation.line import warm_up

            warm_up()  # on another core, while we import the rest
    from tdcheck.ui import cli

    cli.main()


if __name__ == "__main__":
    main()
