"""AUDITOR records."""

import msgspec

from gridtally.exchange.feeds.outgoing.style import Style, utc
from gridtally.exchange.feeds.rules import escaped
from gridtally_probe.wire.feeds_pb2 import FeedJob


def job_record(job: FeedJob, style: Style) -> bytes:
    names, size, score = style.settings.auditor, job.allocated, style.score_millis(job)
    meta = {
        names.site[0]: style.site(job),
        names.cluster[0]: job.cluster,
        names.user[0]: style.user(job),
        names.project[0]: style.vo(job),
        names.partition[0]: job.partition,
    } | {f"gridtally_{name}": value for name, value in style.details(job).items()}
    amounts = {
        names.nodes[0]: size.nodes or 1,
        names.gpus[0]: size.gpus,
        names.memory_mib[0]: size.memory_mib,
    }
    amounts = {name: amount for name, amount in amounts.items() if amount}
    if job.HasField("used_cpu_seconds"):
        amounts[names.cpu_time[0]] = job.used_cpu_seconds * (1 if names.cpu_time_unit == "seconds" else 1000)
    scores = [{"name": style.settings.benchmark, "value": score / 1000}] if score else []
    return msgspec.json.encode(
        {
            "record_id": escaped(job.id),
            "meta": {name: [escaped(value)] for name, value in meta.items() if value},
            "components": [
                {"name": names.cpus[0], "amount": size.cpus, "scores": scores},
                *({"name": name, "amount": amount, "scores": []} for name, amount in amounts.items()),
            ],
            # AUDITOR counts from start to stop, so suspensions and waits between attempts are left out here.
            "start_time": utc(job.end_time - job.wall_seconds),
            "stop_time": utc(job.end_time),
            "runtime": job.wall_seconds,
        }
    )
