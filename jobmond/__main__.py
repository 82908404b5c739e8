"""Where the command starts."""

import signal
import sys


def main() -> int:
    # Held back until it is known whether this is the daemon, for which SIGHUP means a reload.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    from jobmond import cli

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
