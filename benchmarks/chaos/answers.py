"""Asks the server for a balance twice a second, as a user would, and notes the pauses between answers."""

import contextlib
import threading
import time
from collections import Counter

from gridtally_probe.errors import GridtallyError
from gridtally_probe.rpc import Connection
from gridtally_probe.wire.query_pb2 import GetBalancesRequest, GetBalancesResponse

EVERY_SECONDS, GIVE_UP_SECONDS = 0.5, 5


class Answers:
    def __init__(self, address, token):
        self.fault = None
        """A pause is put down to the fault that was the latest when the first answer failed or was late."""
        self.longest_pauses = Counter()
        self._address, self._token = address, token
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def ask(self):
        request = GetBalancesRequest(projects=["p001"], at="2026-12-31")
        with contextlib.suppress(GridtallyError), Connection(self._address, self._token) as server:
            return bool(server.call(request, GetBalancesResponse, GIVE_UP_SECONDS).balances)
        return False

    def start(self):
        self._thread.start()

    def stop(self):
        self._stopping.set()

    def _watch(self):
        while not self._stopping.wait(EVERY_SECONDS):
            asked, is_answered = time.monotonic(), self.ask()
            fault = self.fault
            while not (is_answered or self._stopping.wait(EVERY_SECONDS)):
                is_answered = self.ask()
            self.longest_pauses[fault] = max(self.longest_pauses[fault], time.monotonic() - asked)
