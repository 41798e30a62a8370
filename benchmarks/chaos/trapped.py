"""The real `gridtally`, with traps at its writes: trapped.py FOLDER CLOCK SABOTAGE ARGUMENT...

A signal sent at random seldom lands between a read and its write. So the first process that comes to a
write for which FOLDER holds a trap takes it, and sends itself the signal that the trap names.
With `run` as the first argument, it is `gridtally-probe`.
"""

import asyncio
import mmap
import os
import signal
import sqlite3
import sys
import time
from pathlib import Path
from types import SimpleNamespace

TRUE_TIME = SimpleNamespace(**vars(time))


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


def trap_after(module, name, folder, place):
    work = getattr(module, name)

    def trapped(*arguments):
        result = work(*arguments)
        spring(folder, place)
        return result

    setattr(module, name, trapped)


def trap_probe(folder):
    """Inside the transaction that spools jobs, before they are sent, and before they leave the spool."""
    from gridtally_probe.kafka import KafkaSender
    from gridtally_probe.spool import Spool

    enqueue, send = Spool._enqueue, KafkaSender.send

    def trapped_enqueue(self, batch, complete_without):
        enqueue(self, batch, complete_without)
        if complete_without is not None:
            spring(folder, "spooling")

    def trapped_send(self, batches):
        batches = list(batches)
        has_jobs = any(
            not (batch.HasField("heartbeat") or batch.HasField("associations")) for batch in batches
        )
        if has_jobs:
            spring(folder, "sending")
        send(self, batches)
        if has_jobs:
            spring(folder, "sent")

    Spool._enqueue, KafkaSender.send = trapped_enqueue, trapped_send


def skew_clock(path):
    """The file says by how many seconds. Under libfaketime 0.9.10, librdkafka's waits do not end."""
    with path.open("rb") as file:
        skew = mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ)
    true_time_ns = time.time_ns
    time.time_ns = lambda: true_time_ns() + int.from_bytes(skew[:], signed=True) * 10**9
    time.time = lambda: time.time_ns() / 10**9


def keep_grpc_on_the_true_clock():
    """Its C core has the true clock. With another in Python, a server hangs as it starts, or spins."""
    from grpc import _server
    from grpc._cython import cygrpc

    cygrpc.time = _server.time = TRUE_TIME


def remove_sweeps():
    """A sweep would mend a wrong total before the comparison saw it."""
    from gridtally.operations.verification import tasks

    tasks.sweep = lambda books: []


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


def remove_fsync():
    """From SQLite, and so from embedded books and the probe's spool."""
    connect = sqlite3.connect

    def careless(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA synchronous = OFF")
        db.set_authorizer(lambda _, name, *__: sqlite3.SQLITE_IGNORE * (name == "synchronous"))
        return db

    sqlite3.connect = careless


SABOTAGES = {
    "compare-and-set": remove_compare_and_set,
    "late-acknowledgement": remove_late_acknowledgement,
    "fsync": remove_fsync,
}


def run(folder, clock, sabotage, *arguments):
    folder = Path(folder)
    skew_clock(Path(clock))
    if sabotage:
        SABOTAGES[sabotage]()
    if arguments[0] == "run":
        from gridtally_probe.cli import main

        trap_probe(folder)
        return main(arguments, "gridtally-probe")
    from gridtally.app.main import main

    if arguments[0] == "worker":
        trap_opensearch(folder)
        trap_backfills(folder)
    elif arguments[0] == "serve":
        keep_grpc_on_the_true_clock()
        remove_sweeps()
    elif "GRIDTALLY_SERVER" in os.environ:  # The traps are for the server then.
        return main(arguments, "gridtally")
    else:
        trap_sqlite(folder)
    from gridtally.ledger.journal import decisions
    from gridtally.operations.upgrades import steps

    trap_after(decisions, "append_to_journal", folder, "decision")  # Nobody has been told yet.
    trap_after(steps, "_converted", folder, "upgrade")  # The upgrade has not yet noted its progress.
    return main(arguments, "gridtally")


if __name__ == "__main__":
    run(*sys.argv[1:])
