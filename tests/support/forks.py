"""Starts artour by forking a process that has imported it already.

Importing takes most of a second, and the suite starts artour hundreds of times. A fork is a real process all the same.
`tests/installed/check.py` and the soak start it from cold.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__, "tests.support.preloaded"])


class Fork:
    """`python -m module words`, with the part of `subprocess.Popen` that tests use. Its output is appended to files."""

    def __init__(self, module, words, stdout, stderr, cwd, env):
        self._words = [module, *map(str, words)]
        arguments = self._words, stdout, stderr, cwd, dict(env)
        self._process = _context.Process(target=_run, args=arguments, daemon=True)
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if (code := self.poll()) is None:
            raise subprocess.TimeoutExpired(self._words, timeout)
        return code

    def send_signal(self, number):
        os.kill(self.pid, number)


def _run(words, stdout, stderr, cwd, env):
    for descriptor, path in (1, stdout), (2, stderr):
        with open(path, "a") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = words
    runpy.run_module(words[0], run_name="__main__", alter_sys=True)
