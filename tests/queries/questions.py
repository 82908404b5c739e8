"""Questions to the history that never end, to fill its slots."""

import contextlib
import subprocess
import sys

from tests.support import environment

_STUCK = """
import sys, time
from jobmond.cli import main, web_query
web_query.MOST_SECONDS = 300
web_query.answer = lambda *_: (print("begun", flush=True), time.sleep(300))
main(["web-query", "--history", sys.argv[1]])
"""


@contextlib.contextmanager
def stuck(history, number):
    """Yields their processes, once each has begun on its answer. Kills them in the end."""
    command, pipe = [sys.executable, "-c", _STUCK, history], subprocess.PIPE
    with contextlib.ExitStack() as stack:
        processes = []
        for _ in range(number):
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment())
            stack.enter_context(process)
            stack.callback(process.kill)
            process.stdin.write(b"{}")
            process.stdin.close()
            processes.append(process)
        assert [process.stdout.readline() for process in processes] == [b"begun\n"] * number
        yield processes
