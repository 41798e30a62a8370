"""What the example's probes would have sent in the last day: its queues and nodes, from its own jobs."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gridtally_probe import __version__
from gridtally_probe.reading import RECORDLESS_FORMAT
from gridtally_probe.wire import usage_pb2 as usage
from gridtally_probe.wire.query_pb2 import Job

STEP_SECONDS = 1800
NEVER_DUE = 20 * 365 * 86_400
"""No probe runs, so the next heartbeat is promised for so late that no report warns of a stale source."""

# By site and partition: nodes in service, the CPUs and GPUs of each, and nodes out of service by state.
_NODES: dict[str, dict[str, tuple[int, int, int, dict[str, str]]]] = {
    "alpine": {
        "cpu": (8, 80, 0, {"drained": "cpu-09", "down": "cpu-10"}),
        "v100": (4, 80, 4, {"drained": "v100-05"}),
        "a100": (4, 96, 8, {}),
    },
    "harbour": {"": (3, 24, 0, {})},
}


def batches(jobs: Sequence[Job], now: int) -> Iterator[usage.UsageBatch]:
    for site, cluster, scheduler in sorted(
        {(j.record.site, j.record.cluster, j.record.scheduler) for j in jobs}
    ):
        own = [job for job in jobs if job.record.site == site]
        for time in range(now - 86_400 + STEP_SECONDS, now + 1, STEP_SECONDS):
            yield usage.UsageBatch(
                format_version=RECORDLESS_FORMAT, snapshot=_snapshot(site, cluster, own, time)
            )
        heartbeat = usage.Heartbeat(
            site=site,
            cluster=cluster,
            scheduler=scheduler,
            host=f"probe.{site}.example",
            probe_version=__version__,
            sent_time=now,
            complete_until=now,
            interval_seconds=NEVER_DUE,
        )
        yield usage.UsageBatch(format_version=RECORDLESS_FORMAT, heartbeat=heartbeat)


def _snapshot(site: str, cluster: str, jobs: Sequence[Job], time: int) -> usage.Snapshot:
    groups: dict[tuple[str, str], Counter[str]] = {}
    for job in jobs:
        record, held = job.record, job.record.attempts[-1].allocated
        if record.submit_time <= time and (time < job.end_time or not record.finished):
            load = groups.setdefault((record.account, record.partition), Counter())
            if time < job.start_time:
                load.update(queued_jobs=1, queued_cpus=held.cpus)
            else:
                load.update(running_jobs=1, running_cpus=held.cpus, running_gpus=held.gpus)
    snapshot = usage.Snapshot(site=site, cluster=cluster, time=time)
    for (account, partition), load in groups.items():
        snapshot.groups.add(account=account, partition=partition, **load)
    for partition, (nodes, cpus, gpus, out) in _NODES[site].items():
        running = sum(each.running_cpus for each in snapshot.groups if each.partition == partition)
        allocated = min(running, nodes * cpus)
        busy = -(-allocated // cpus)
        for state, number in {"busy": busy, "idle": nodes - busy, **dict.fromkeys(out, 1)}.items():
            snapshot.nodes.add(
                partition=partition,
                state=state,
                nodes=number,
                cpus=number * cpus,
                gpus=number * gpus,
                allocated_cpus=allocated if state == "busy" else 0,
                hosts=out.get(state, ""),
            )
    return snapshot
