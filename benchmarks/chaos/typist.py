"""Types commands one after another, and types one again when a fault has made it fail."""

import re
from collections import deque

from benchmarks.chaos.rig import StuckError, within


class Typist:
    def __init__(self, rig, log, tries, variables=None):
        self._rig, self._log, self._tries, self._variables = rig, log, tries, variables
        self._waiting, self._process, self._failures = deque(), None, 0

    def add(self, *words):
        """`{entry}` stands for the journal entry that the command before it has named."""
        self._waiting.append(words)
        self.tend()

    def tend(self):
        """Returns whether every command has succeeded."""
        if self._process and (status := self._process.poll()) is not None:
            self._process, self._failures = None, self._failures + 1 if status else 0
            if not status:
                self._waiting.popleft()
            elif self._failures == self._tries:
                raise StuckError(f"a command failed {self._tries} times: {self._rig.log(self._log)[-500:]}")
        if self._waiting and not self._process:
            if "{entry}" in (words := self._waiting[0]):
                entry = re.findall(r"entry (\d+)", self._rig.log(self._log))[-1]
                words = self._waiting[0] = [entry if word == "{entry}" else word for word in words]
            self._process = self._rig.start_command(*words, log=self._log, variables=self._variables)
        return not self._waiting

    def finish(self):
        if not within(self._rig.patience * len(self._waiting), self.tend):
            raise StuckError(f"`{' '.join(map(str, self._waiting[0]))}` does not end")
