"""Runs a real worker with one fault built in. The arguments are BOOTSTRAP URL PREFIX FAULT."""

import logging
import os
import signal
import sys

from gridtally.app.startup import open_books
from gridtally.ledger.alerts import ALERT
from gridtally.settings.servers import KafkaSettings
from gridtally.stores.opensearch.store import OpenSearchStore
from gridtally.streams import faust_app
from gridtally.streams.worker import run_worker


class KilledAfterAnAlert(OpenSearchStore):
    def put(self, kind, docs):
        conflicts = super().put(kind, docs)
        if kind == ALERT and docs:
            os.kill(os.getpid(), signal.SIGKILL)
        return conflicts


class KilledBeforeTheTotals(OpenSearchStore):
    def settle(self, days):
        os.kill(os.getpid(), signal.SIGKILL)


class Buggy(OpenSearchStore):
    def settle(self, days):
        raise ZeroDivisionError("a bug")


def drop_one_message():
    """Drops a message as Faust does in a rebalance, but never fetches it again."""
    getmany, dropped = faust_app._Consumer.getmany, []

    async def lossy(self, timeout):
        async for tp, message in getmany(self, timeout):
            if ".usage" in tp.topic and message.offset == 1 and not dropped:
                dropped.append(tp)
            else:
                yield tp, message

    faust_app._Consumer.getmany = lossy


if __name__ == "__main__":
    bootstrap, url, prefix, fault = sys.argv[1:]
    logging.basicConfig(level=logging.WARNING)
    if fault == "drops a message":
        drop_one_message()
    killed = {"killed after an alert": KilledAfterAnAlert, "killed before the totals": KilledBeforeTheTotals}
    store = (killed | {"bug": Buggy}).get(fault, OpenSearchStore)
    run_worker(open_books(store(url, prefix=prefix)), KafkaSettings(bootstrap=bootstrap, prefix=prefix))
