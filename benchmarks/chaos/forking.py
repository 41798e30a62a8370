"""Starts commands from a process that has loaded Gridtally already, since loading is most of their cost."""

import contextlib
import multiprocessing
import os
import signal
import subprocess

from benchmarks.chaos import trapped

_PARTS = ("app.main", "app.startup", "api.local", "api.service", "stores.sqlite.store")
_PARTS += ("exchange.imports.commands", "exchange.imports.rpc", "exchange.storage.rpc", "bank.alerts.service")


class ForkedCommand:
    """It has what the faults use of `subprocess.Popen`."""

    def __init__(self, arguments, environment, output, log):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, *(f"gridtally.{part}" for part in _PARTS)])
        self.args = arguments
        self._process = context.Process(target=_run, args=(arguments, environment, output, log))
        self._process.start()
        self.pid, self._status = self._process.pid, None

    def poll(self):
        if self._status is None and (status := self._process.exitcode) is not None:
            self._status = status
            self._process.close()
        return self._status

    def wait(self, timeout=None):
        if self.poll() is None:
            self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self._status

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, environment, output, log):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in ((1, output), (2, log)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    trapped.run(*arguments)
