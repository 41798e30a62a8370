"""Builds a usage record from the fields that all feeds have in common."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, tzinfo
from decimal import Decimal
from urllib.parse import unquote

from gridtally.exchange.feeds.rules import digest, parse_feed_id
from gridtally.ledger.intake.validation import MAX_NAME, record_fault
from gridtally.values.parsing import parse_moment, parse_number
from gridtally_probe.reading import NotARun, Reading, ReadOptions
from gridtally_probe.wire.usage_pb2 import ORIGIN_FILE, SCHEDULER_OTHER, Reject, UsageRecord

MAX_RECORD_BYTES = 2**20
MAX_CLUSTER_BYTES = 200
TOO_LARGE = f"a record is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB"

# This finds the job id in ap.example.org#699399.0#1555621594 (HTCondor), slurm-42 or slurm:alpha.42.
_SCHEDULERS_ID = re.compile(r"[^#]*#(\d+\.\d+)#\d+|(?:.*[-:]|.*[^\d._][._])?(\d+(?:[._+]\d+)?)")


class Draft:
    """Holds a usage record while a reader fills it in. Its methods raise ValueError for a bad value."""

    def __init__(self, feed: str, options: ReadOptions) -> None:
        self._feed, self._options = feed, options
        self.record = UsageRecord(
            site=options.site, scheduler=SCHEDULER_OTHER, state="COMPLETED", finished=True, origin=ORIGIN_FILE
        )
        self.attempt = self.record.attempts.add()
        self._is_escaped = False
        self.is_own = False
        """This is true if a Gridtally exported the record."""

    def identify(self, job: str, site: str, cluster: str, moment: int, *, is_escaped: bool = True) -> None:
        """Sets the job's identity. In the feed, `site`, `job` and `moment` together identify a job."""
        if not job:
            raise ValueError("it has no job id")
        record, plain = self.record, unquote(job) if is_escaped else job
        if exported := parse_feed_id(plain):
            self.is_own, self._is_escaped = True, is_escaped
            record.local_id = digest(plain)
            cluster, record.job_id, record.submit_time = exported
        else:
            match = _SCHEDULERS_ID.fullmatch(job[-MAX_NAME:])
            record.local_id, record.submit_time = digest(site, job), moment
            record.job_id = (match[1] or match[2]) if match else job[:MAX_NAME]
        name = f"{self._feed}:{self._options.cluster or cluster or site or 'unknown'}".replace("/", "_")
        record.cluster = name.encode()[:MAX_CLUSTER_BYTES].decode(errors="ignore")
        if site:
            record.attributes["feed_site"] = self.text(site)

    def text(self, value: str) -> str:
        return unquote(value) if self._is_escaped else value

    def name(self, *, user: str, project: str, partition: str) -> None:
        record = self.record
        record.user = "" if user == "withheld" else self.text(user)
        record.account, record.partition = self.text(project), self.text(partition)

    def run(self, start: int, end: int, wall: int) -> None:
        self.attempt.start_time, self.attempt.end_time, self.attempt.wall_seconds = start, end, wall
        self.record.observed_time = end

    def hold(self, cpus: int | None, gpus: int | None, nodes: int | None) -> None:
        """Sets the allocated resources. Other systems write no size, or 0, for a job of one CPU."""
        size = self.attempt.allocated
        size.cpus = cpus if cpus is not None and (cpus or self.is_own) else 1
        size.gpus, size.nodes = gpus or 0, nodes or 1

    def used(self, seconds: Decimal | int | None) -> None:
        if seconds is not None and 0 <= seconds < 10**15:
            self.record.used_cpu_millis = round(seconds * 1000)

    def scored(self, benchmark: str, score: Decimal | None) -> None:
        if score and score > 0 and benchmark.lower() != "custom":
            self.attempt.attributes["score"] = f"{score:f}"
            if benchmark:
                self.attempt.attributes["benchmark"] = benchmark.lower()

    def detail(self, fields: Mapping[str, str], prefix: str = "gridtally_") -> None:
        """Reads the extra fields that a Gridtally export adds to a record."""
        record, size = self.record, self.attempt.allocated

        def text(name: str) -> str:
            return self.text(fields.get(prefix + name, ""))

        # A job that was moved keeps its old account, which must not move it back.
        if text("account").partition("@")[0] == record.account:
            record.account = text("account")
        record.qos, record.state = text("qos"), text("state") or record.state
        for pair in filter(None, text("gpu_types").split(",")):
            name, _, amount = pair.rpartition("=")
            size.gpus_by_type[name] = whole("gpu_types", amount) or 0
        size.memory_mib = whole("memory_mib", text("memory_mib")) or size.memory_mib
        size.disk_mib = whole("disk_mib", text("disk_mib")) or 0
        self.attempt.exclusive = text("exclusive").lower() in ("yes", "true")


def reading(
    feed: str,
    options: ReadOptions,
    place: str,
    content: bytes,
    fill: Callable[[Draft], NotARun | None],
    **context: str,
) -> Reading:
    """Returns the record that `fill` builds, or a Reject with the reason if the record is invalid.

    The `context` is whatever else a retry needs to read the content again.
    """
    draft = Draft(feed, options)
    record = draft.record
    try:
        if outcome := fill(draft):
            return outcome
        reason = record_fault(record)
    except UnicodeError:
        reason = "it is not UTF-8 text"
    except (ValueError, OverflowError) as error:
        reason = str(error)
    if not reason:
        return record
    return Reject(
        site=options.site,
        cluster=record.cluster,
        place=place,
        reason=reason.encode(errors="backslashreplace").decode(),
        content=content,
        content_format=feed,
        context={"cluster": options.cluster or "", "timezone": str(options.timezone), **context},
        local_id=record.local_id,
        submit_time=record.submit_time,
    )


def number(name: str, text: str) -> Decimal | None:
    try:
        return parse_number(text) if text else None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def whole(name: str, text: str) -> int | None:
    if text.isascii() and text.isdecimal() and len(text) < 18:
        return int(text)
    if re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", text):
        raise ValueError(f"{name}: {text!r} may be thousands or a decimal; write it without the point")
    value = number(name, text)
    if value is not None and value != int(value):
        raise ValueError(f"{name}: {text!r} is not a whole number")
    return None if value is None else int(value)


def moment(name: str, text: str, zone: tzinfo = UTC) -> int | None:
    """Parses a time that is written as Unix seconds or in ISO 8601."""
    if not text:
        return None
    try:
        if ":" in text:
            return parse_moment(text.upper(), zone)
        if re.fullmatch(r"[0-9]{1,11}(\.0*)?", text):
            return int(float(text))
        raise ValueError(f"{text[:40]!r} is not a time; write it as YYYY-MM-DDTHH:MM:SSZ")
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def required(name: str, value: int | None) -> int:
    if value is None:
        raise ValueError(f"it has no {name}")
    return value
