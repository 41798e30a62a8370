"""Derives from the demo's jobs the snapshots and heartbeats that probes would have sent in the last day."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gridtally_probe import __version__
from gridtally_probe.reading import RECORDLESS_FORMAT
from gridtally_probe.wire import usage_pb2 as usage
from gridtally_probe.wire.query_pb2 import Job

STEP_SECONDS = 1800
NEVER_DUE = 20 * 365 * 86_400
"""The demo has no probe, so it promises the next heartbeat so late that no report warns of it."""

# Each partition has nodes in service, CPUs and GPUs a node, and the nodes out of service by state.
_NODES: dict[str, dict[str, tuple[int, int, int, dict[str, str]]]] = {
    "alpine": {
        "cpu": (8, 80, 0, {"drained": "cpu-09", "down": "cpu-10"}),
        "v100": (4, 80, 4, {"drained": "v100-05"}),
        "a100": (4, 96, 8, {}),
    },
    "harbour": {"": (3, 24, 0, {})},
}


def batches(jobs: Sequence[Job], now: int) -> Iterator[usage.UsageBatch]:
    sources = {(job.record.site, job.record.cluster, job.record.scheduler) for job in jobs}
    for site, cluster, scheduler in sorted(sources):
        site_jobs = [job for job in jobs if job.record.site == site]
        for time in range(now - 86_400 + STEP_SECONDS, now + 1, STEP_SECONDS):
            yield usage.UsageBatch(
                format_version=RECORDLESS_FORMAT, snapshot=_snapshot(site, cluster, site_jobs, time)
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
        record, size = job.record, job.record.attempts[-1].allocated
        if record.submit_time <= time and (time < job.end_time or not record.finished):
            load = groups.setdefault((record.account, record.partition), Counter())
            if time < job.start_time:
                load.update(queued_jobs=1, queued_cpus=size.cpus)
            else:
                load.update(running_jobs=1, running_cpus=size.cpus, running_gpus=size.gpus)
    snapshot = usage.Snapshot(site=site, cluster=cluster, time=time)
    for (account, partition), load in groups.items():
        snapshot.groups.add(account=account, partition=partition, **load)
    for partition, (nodes, cpus, gpus, out_of_service) in _NODES[site].items():
        running = sum(group.running_cpus for group in snapshot.groups if group.partition == partition)
        allocated = min(running, nodes * cpus)
        busy = -(-allocated // cpus)
        for state, number in {"busy": busy, "idle": nodes - busy, **dict.fromkeys(out_of_service, 1)}.items():
            snapshot.nodes.add(
                partition=partition,
                state=state,
                nodes=number,
                cpus=number * cpus,
                gpus=number * gpus,
                allocated_cpus=allocated if state == "busy" else 0,
                hosts=out_of_service.get(state, ""),
            )
    return snapshot
