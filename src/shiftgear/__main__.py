"""The `shiftgear` executable."""

import gc
import sys


def main() -> None:
    # Start-up allocates modules, not garbage, so collecting often only costs time.
    gc.set_threshold(100_000)
    try:
        from shiftgear.cli.app import app

        app(prog_name="shiftgear")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # spares the interpreter a last pass over every object


if __name__ == "__main__":
    main()
