"""The `spile` command."""

import signal
import sys

from spile._native import command


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The command handles Ctrl-C itself.
    sys.exit(command(["spile", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
