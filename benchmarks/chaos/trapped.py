"""The real `gridtally`, with traps at its writes: trapped.py FOLDER SABOTAGE ARGUMENT...

A signal sent at random seldom lands between a read and its write. So the first process that comes to a
write for which FOLDER holds a trap takes it, and sends itself the signal that the trap names.
"""

import asyncio
import os
import signal
import sys
from pathlib import Path


def spring(folder, place):
    taken = folder / f"taken-{os.getpid()}"
    try:
        (folder / place).rename(taken)
    except FileNotFoundError:
        return
    os.kill(os.getpid(), signal.Signals[taken.read_text()])


def trap_opensearch(folder):
    """Before each bulk write. The place is the index: runs, totals, daily, balances or state."""
    from gridtally.stores.opensearch.cluster import Cluster

    bulk = Cluster.bulk

    def trapped(self, writes, **options):
        if writes:
            [target] = writes[0][0].values()
            spring(folder, target["_index"].split("-")[1])
        return bulk(self, writes, **options)

    Cluster.bulk = trapped


def trap_backfills(folder):
    """Every batch counts as a backfill while a trap waits, which springs before put-off work is settled."""
    from gridtally.ledger.intake.unsettled import Unsettled
    from gridtally.streams import stages

    call, usual = stages.Booker.__call__, stages.BACKFILL_RECORDS
    settle = Unsettled.settle

    def trapped(self, messages):
        stages.BACKFILL_RECORDS = 2 if (folder / "backfill").exists() else usual
        return call(self, messages)

    def trapped_settle(self, books):
        if self.days:
            spring(folder, "backfill")
        settle(self, books)

    stages.Booker.__call__, Unsettled.settle = trapped, trapped_settle


def trap_sqlite(folder):
    """After runs and totals are written, and before their transaction ends."""
    from gridtally.stores.sqlite.store import SqliteStore

    put_runs = SqliteStore.put_runs

    def trapped(self, writes):
        conflicts = put_runs(self, writes)
        if writes:
            spring(folder, "runs")
        return conflicts

    SqliteStore.put_runs = trapped


def remove_compare_and_set():
    """From runs, totals and balances. The journal and the alerts keep theirs."""
    from gridtally.stores.opensearch import cluster, store, totals

    def unconditional(index, doc_id, version):
        if index.endswith("-state"):
            return cluster.conditional(index, doc_id, version)
        return {"index": {"_index": index, "_id": doc_id}}

    store.conditional = totals.conditional = unconditional


def remove_late_acknowledgement():
    from gridtally.streams.worker import _ConsumerSession

    process = _ConsumerSession._process

    async def hasty(self, stream, events, *others):
        for event in events:
            await stream.ack(event)
        await asyncio.sleep(0.6)  # Two of Faust's commit intervals.
        await process(self, stream, events, *others)

    _ConsumerSession._process = hasty


SABOTAGES = {"compare-and-set": remove_compare_and_set, "late-acknowledgement": remove_late_acknowledgement}

if __name__ == "__main__":
    from gridtally.app.main import main

    traps, sabotage, *arguments = sys.argv[1:]
    (trap_opensearch if arguments[0] == "worker" else trap_sqlite)(Path(traps))
    if arguments[0] == "worker":
        trap_backfills(Path(traps))
    if sabotage:
        SABOTAGES[sabotage]()
    main(arguments, "gridtally")
