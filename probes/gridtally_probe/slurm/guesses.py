"""A row's guesses as the bits of one number, which is the quickest way to gather them."""

from functools import cache

from gridtally_probe.wire import usage_pb2
from gridtally_probe.wire.usage_pb2 import Guess

CLUSTER = 1 << usage_pb2.GUESS_CLUSTER
RAW_ID = 1 << usage_pb2.GUESS_RAW_ID
JOB_ID = 1 << usage_pb2.GUESS_JOB_ID
SUBMIT_TIME = 1 << usage_pb2.GUESS_SUBMIT_TIME
SUBMIT_HOUR = 1 << usage_pb2.GUESS_SUBMIT_HOUR
TIME_ZONE = 1 << usage_pb2.GUESS_TIME_ZONE
RUN_TIMES = 1 << usage_pb2.GUESS_RUN_TIMES
ELAPSED = 1 << usage_pb2.GUESS_ELAPSED
GPUS = 1 << usage_pb2.GUESS_GPUS
SIZE = 1 << usage_pb2.GUESS_SIZE
TO_THE_MINUTE = SUBMIT_TIME | RUN_TIMES
"""Of times without seconds. Such a Submit cannot identify a run, so the start takes its place."""


@cache
def serialised(bits: int) -> bytes:
    """The part of a record that lists these guesses, in rising order."""
    names = [Guess.Name(number) for number in sorted(Guess.values()) if bits >> number & 1]
    return usage_pb2.UsageRecord(guesses=names).SerializeToString()


def add(record: usage_pb2.UsageRecord, bits: int) -> None:
    for guess in record.guesses:
        bits |= 1 << guess
    record.ClearField("guesses")
    record.MergeFromString(serialised(bits))
