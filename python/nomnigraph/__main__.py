"""The program `nom`."""

import signal
import sys

from . import _core


def main() -> int:
    # The program sees to Ctrl-C itself, unless it was started with that ignored.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.main(["nom", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
