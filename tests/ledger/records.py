"""Usage records made directly, for tests below the readers."""

from gridtally_probe.wire.usage_pb2 import ORIGIN_FILE, SCHEDULER_SLURM, Attempt, Resources, UsageRecord

DAY = 20_522
"""2026-03-10."""


def record(number, start, seconds, cpus=1, gpus=0, **fields):
    size = Resources(cpus=cpus, gpus=gpus, nodes=1)
    usual = {
        "site": "north",
        "cluster": "alpha",
        "local_id": str(number),
        "job_id": str(number),
        "submit_time": start - 60,
        "scheduler": SCHEDULER_SLURM,
        "user": "ann",
        "account": "astro",
        "state": "COMPLETED",
        "finished": True,
        "origin": ORIGIN_FILE,
        "observed_time": start + seconds,
        "attempts": [
            Attempt(start_time=start, end_time=start + seconds, wall_seconds=seconds, allocated=size)
        ],
    }
    return UsageRecord(**usual | fields)
