"""Reads usage-record XML, as written by Gratia, the Open Grid Forum's format and APEL's CAR."""

from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import BinaryIO
from xml.etree.ElementTree import Element

from more_itertools import map_reduce

from gridtally.exchange.feeds.incoming import xml_records
from gridtally.exchange.feeds.incoming.drafts import Draft, moment, number, reading, required, whole
from gridtally_probe.reading import NotARun, Reading, ReadOptions

_NO_JOBS = ("storage", "activetape", "gridmonitor", "rawcpu")
"""Records of these resource types are not jobs. RawCPU repeats jobs that are also reported as Batch."""
_STATES = ("FAILED", "ABORTED")


def recognises(head: bytes, options: ReadOptions) -> bool:
    return xml_records.has_records(head)


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
    for xml_record in xml_records.split_records(stream, name):
        place = f"{name}:{xml_record.line}"
        if xml_record.name in xml_records.NOT_JOBS:
            yield NotARun("not a job")
        else:
            fill = partial(_fill, xml_record, place, options)
            yield reading(
                "gratia", options, place, xml_record.content, fill, encoding=xml_record.encoding or ""
            )


def _fill(
    xml_record: xml_records.XmlRecord, place: str, options: ReadOptions, draft: Draft
) -> NotARun | None:
    root = xml_records.parse_record(xml_record, place)
    elements = map_reduce(root.iter(), lambda element: element.tag)
    resources = {
        element.get("description", "").lower(): _text(element) for element in elements.get("resource", ())
    }

    def get(*names: str) -> str:
        texts = (_text(element) for name in names for element in elements.get(name.lower(), ()))
        return next(filter(None, texts), "")

    def attribute(name: str, key: str) -> str:
        return elements[name][0].get(key, "") if name in elements else ""

    kind = resources.get("resourcetype") or get("ResourceType") or "Batch"
    if kind.lower() in _NO_JOBS:
        return NotARun("not a job")
    if xml_record.name == xml_records.SUMMARY or (whole("Njobs", get("Njobs")) or 1) > 1:
        raise ValueError("it sums up several jobs, and only single jobs can be charged")
    start, end = (moment(name, get(name), options.timezone) or None for name in ("StartTime", "EndTime"))
    seconds = _seconds("WallDuration", get("WallDuration"))
    if not start and not seconds:
        return NotARun("never started")
    wall = round(seconds) if seconds is not None else required("WallDuration or EndTime", end) - (start or 0)
    start = start or required("StartTime or EndTime", end) - wall
    # The recordId is the last choice, because a probe that reads its logs again makes new ones.
    job = get("GlobalJobId", "LocalJobId") or attribute("recordidentity", "recordid")
    draft.identify(job, get("SiteName", "Site"), get("ProbeName", "MachineName", "SubmitHost"), start)
    if not draft.is_own and "#" not in job:
        draft.record.job_id = get("LocalJobId")[:100] or draft.record.job_id
    vo = get("ReportableVOName", "VOName", "Group")
    project = get("ProjectName") or (vo.split("/")[1] if vo.startswith("/") else vo)
    draft.name(user=get("LocalUserId"), project=project, partition=get("Queue"))
    draft.run(start, end or start + wall, wall)
    draft.hold(*(whole(name, get(name)) for name in ("Processors", "GPUs", "NodeCount")))
    times = {
        element.get("usagetype", "all"): _seconds("CpuDuration", _text(element))
        for element in elements.get("cpuduration", ())
    }
    if known := [time for time in times.values() if time is not None]:
        draft.used(times.get("all") or sum(known))
    if (benchmark := attribute("servicelevel", "type")).lower() in ("hepscore23", "hepspec", "si2k"):
        draft.scored(benchmark, number("ServiceLevel", get("ServiceLevel")))
    record, status = draft.record, draft.text(get("Status"))
    draft.attempt.hosts = get("Host")[:255]
    record.name, record.attributes["resource_type"] = get("JobName")[:255], kind
    if status.upper() in _STATES or (status.isdecimal() and status.strip("0")):
        record.state, record.exit_status = "FAILED", status[:20] if status.isdecimal() else ""
    created = moment("createTime", attribute("recordidentity", "createtime"), options.timezone)
    record.observed_time = max(record.observed_time, created or 0)
    draft.detail(resources)
    return None


def _text(element: Element) -> str:
    return (element.text or "").strip()


def _seconds(name: str, text: str) -> Decimal | None:
    """Parses an ISO 8601 duration, or the plain number of seconds that some collectors write."""
    import isodate  # type: ignore[import-untyped]

    if not text.startswith(("P", "-P")):
        return number(name, text)
    try:
        duration = isodate.parse_duration(text[:100])
        if not (getattr(duration, "years", 0) or getattr(duration, "months", 0)):
            return Decimal(str(duration.total_seconds()))
    except (ValueError, ArithmeticError):
        pass
    raise ValueError(f"{name}: {text[:40]!r} is not a duration in days, hours, minutes and seconds")
