"""OGF usage records, as Gratia probes write them and GRACC reads them."""

from xml.etree.ElementTree import Element, SubElement, tostring

from gridtally.exchange.feeds.outgoing.apel import BENCHMARKS
from gridtally.exchange.feeds.outgoing.style import Style, utc
from gridtally.exchange.feeds.rules import escaped
from gridtally_probe.wire.feeds_pb2 import FeedJob

NAMESPACE = "http://www.gridforum.org/2003/ur-wg"


def job_record(job: FeedJob, style: Style) -> bytes:
    """It holds no clock time, so a job that is sent again is the same byte for byte."""
    root = Element("JobUsageRecord", {"xmlns": NAMESPACE, "xmlns:urwg": NAMESPACE})

    def add(name: str, value: object, parent: Element = root, **attributes: str) -> None:
        if value != "":
            named = {f"urwg:{key}": text for key, text in attributes.items()}
            SubElement(parent, name, named).text = escaped(str(value))

    SubElement(
        root, "RecordIdentity", {"urwg:recordId": escaped(job.id), "urwg:createTime": utc(job.end_time)}
    )
    identity, person = SubElement(root, "JobIdentity"), SubElement(root, "UserIdentity")
    add("GlobalJobId", job.id, identity)
    add("LocalJobId", job.job_id, identity)
    add("LocalUserId", style.user(job), person)
    add("CommonName", "withheld" if style.withhold_users else job.user, person)
    add("VOName", style.vo(job), person)
    add("ReportableVOName", style.vo(job), person)
    code = job.exit_status or "0"
    add("Status", code)
    add("WallDuration", f"PT{job.wall_seconds}S")
    if job.HasField("used_cpu_seconds"):  # The books hold user and system time as one sum.
        add("CpuDuration", f"PT{job.used_cpu_seconds}S", usageType="user")
    add("StartTime", utc(job.start_time))
    add("EndTime", utc(job.end_time))
    add("MachineName", job.cluster)
    add("Queue", job.partition)
    add("ProjectName", job.project if style.vo(job) else "")
    add("NodeCount", job.allocated.nodes or 1, metric="total")
    add("Processors", job.allocated.cpus, metric="total")
    add("GPUs", job.allocated.gpus or "", metric="total")
    if score := style.score_millis(job):
        add("ServiceLevel", score / 1000, type=BENCHMARKS[style.settings.benchmark])
    add("SiteName", style.site(job))
    add("ProbeName", style.probe_name)
    add("Njobs", 1)
    add("Resource", code if code.isdecimal() else "", description="ExitCode")
    add("Resource", "Batch", description="ResourceType")
    for name, value in style.details(job).items():
        add("Resource", value, description=f"gridtally_{name}")
    return tostring(root, encoding="unicode").encode()
