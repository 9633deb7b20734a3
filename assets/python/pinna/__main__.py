"""The `pinna` command, and `python -m pinna`."""

import signal
import sys

from . import _native


def main() -> None:
    # The program finishes its files on Ctrl-C, and Python must not raise an exception after that.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["pinna", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
