"""The `mttpy` program."""

import gc
import os
import sys


def console() -> int:
    gc.set_threshold(100_000)  # imports and planning make many objects and almost no garbage
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller; a pipe of ours must not take its number
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if "_ARGCOMPLETE" in os.environ:
        from mttpy.cli.completion import complete

        complete()
    from mttpy.cli.main import main

    status = main(sys.argv[1:])
    gc.freeze()  # spares the last collection
    return status


if __name__ == "__main__":
    sys.exit(console())
