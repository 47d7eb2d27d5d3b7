"""The entry point of the `tdcheck` command."""

import atexit
import contextlib
import gc
import os
import sys


def main() -> None:
    command, *arguments = sys.argv[1:] or [""]
    if command in ("check", "grade"):
        # Its tables are tiny, and starting BLAS's threads costs more than all its arithmetic.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        gc.set_threshold(250_000)  # imports make little garbage
        if command == "check" and not any(map(os.path.isdir, arguments)):
            from tdcheck.isolation.line import warm_up

            warm_up()  # on another core, while we import the rest
    from tdcheck.ui import cli

    try:
        cli.main()
    except SystemExit as leaving:
        if command == "check" and type(leaving.code) is int:
            # Taking hundreds of modules apart would be a twentieth of a short check.
            atexit._run_exitfuncs()
            with contextlib.suppress(OSError, ValueError, AttributeError):
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(leaving.code)
        raise


if __name__ == "__main__":
    main()
