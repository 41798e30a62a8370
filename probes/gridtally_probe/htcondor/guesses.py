"""What an export of chosen attributes leaves to a guess. The books prefer a report that states it."""

from collections.abc import Iterable, Iterator

from gridtally_probe.htcondor.ads import Ad
from gridtally_probe.htcondor.runs import HISTORY, Kind, Run
from gridtally_probe.wire.usage_pb2 import GUESS_GPUS, GUESS_RUN_TIMES, GUESS_SIZE, Guess, UsageRecord

_TIMES = frozenset(
    """jobstartdate jobcurrentstartdate joblaststartdate completiondate enteredcurrentstatus lastvacatetime
    remotewallclocktime lastremotewallclocktime committedtime""".split()  # noqa: SIM905
)


def mark(record: UsageRecord, guesses: Iterable[Guess]) -> None:
    record.guesses[:] = sorted({*record.guesses, *guesses})


def left_out(ad: Ad, columns: frozenset[str], kind: Kind, run: Run, parallel: bool) -> Iterator[Guess]:
    if "gpusprovisioned" not in columns:
        yield GUESS_GPUS
    if (
        ("cpusprovisioned" not in columns and "machineattrcpus0" not in ad.names)
        or ("cpusprovisioned" not in ad.names and "machineattrcpus0" not in columns)
        or ("requestmemory" in columns and "memoryprovisioned" not in columns)
        or (parallel and "allremotehosts" not in columns)
    ):
        yield GUESS_SIZE
    # Where the dates and the total agree on one run, no other attribute could change it.
    agreed = run.wall == ad.seconds("remotewallclocktime") == ad.seconds("completiondate") - run.start
    if kind is HISTORY and not agreed and not _TIMES.issubset(columns):
        yield GUESS_RUN_TIMES
