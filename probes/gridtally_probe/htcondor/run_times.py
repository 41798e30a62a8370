"""Works out when a job's last run began and ended, which each kind of ad records differently."""

import re
from enum import StrEnum

from msgspec import Struct

from gridtally_probe.htcondor.classad import Ad, BadAdError

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING, SUSPENDED = range(1, 8)
IN_A_SLOT = (RUNNING, TRANSFERRING, SUSPENDED)
SLACK_SECONDS = 2
LATEST_TIME = 4_102_444_800  # The year 2100.
MAX_WALL_SECONDS = 4 * 366 * 86_400

TIME_ATTRIBUTES = """JobStatus JobStartDate JobCurrentStartDate CompletionDate EnteredCurrentStatus
    EpochWriteDate EpochAdType ServerTime LastVacateTime RemoteWallClockTime LastRemoteWallClockTime
    CommittedTime JobLastStartDate ShadowBday JobDuration JobPid"""
_END_ATTRIBUTES = ("lastvacatetime", "enteredcurrentstatus")
_LENGTH_ATTRIBUTES = ("completiondate", "remotewallclocktime")
# Early versions put no word before the id.
_EPOCH_BANNER = re.compile(r"\*\*\* (?:(\w+) )?ClusterId=\S+ ProcId=\S+ RunInstanceId=", re.IGNORECASE)


class AdKind(StrEnum):
    """Says where an ad comes from. The values are stored in rejects, so they must not change."""

    HISTORY = "history"
    EPOCH = "epoch"
    QUEUE = "queue"
    STARTD = "startd"


# These aliases exist because an enum member is several times slower to look up than a global.
HISTORY, EPOCH, QUEUE, STARTD = AdKind.HISTORY, AdKind.EPOCH, AdKind.QUEUE, AdKind.STARTD


class Run(Struct, gc=False):
    start: int
    wall: int
    earlier: int
    """The job's earlier runs held slots for this many seconds in all."""
    running: bool = False
    guessed: bool = False
    """This is true if the start was worked out from other values."""


def ad_kind(ad: Ad, banner: str) -> AdKind | None:
    """Returns where an ad comes from, or None for an epoch file's other records, such as SPAWN and INPUT.

    The banner is trusted over the attributes, because a submitter can write attributes.
    """
    names = ad.names
    if banner[:12] != "*** Offset =" and (epoch := _EPOCH_BANNER.match(banner)):
        return EPOCH if (epoch[1] or "EPOCH").upper() == "EPOCH" else None
    if "jobduration" in names and "jobpid" in names and "shadowbday" in names:
        return STARTD
    if banner and ("CompletionDate" in banner or "epochwritedate" not in names):  # It may be cut short.
        return HISTORY
    if "epochadtype" in names or "epochwritedate" in names:
        return EPOCH if ad.string("epochadtype").upper() in ("EPOCH", "") else None
    has_ended = ad.number("jobstatus") in (REMOVED, COMPLETED)
    return HISTORY if has_ended and "servertime" not in names else QUEUE


def last_run(ad: Ad, kind: AdKind, status: int, write_time: int) -> Run | None:
    """Returns the last or current run, or None if the job never ran. `write_time` is 0 if unknown."""
    total = ad.seconds("remotewallclocktime")
    start = ad.seconds("jobcurrentstartdate")
    if start <= 0:
        if ad.exported and kind is QUEUE and status in IN_A_SLOT and "jobcurrentstartdate" not in ad.exported:
            raise BadAdError("the job is running, and no JobCurrentStartDate says since when")
        run = _run_without_start_date(ad, total)
        if run is None:
            return None
    elif kind is EPOCH:
        end = ad.seconds("epochwritedate") or write_time
        if not end:
            raise BadAdError("the epoch has no EpochWriteDate")
        run = _run_outside_total(ad, start, end, total)
    elif kind is STARTD:
        # Here JobStartDate is the starter's, and CompletionDate can be minutes late.
        end = max(start, ad.seconds("jobstartdate")) + ad.seconds("jobduration")
        run = Run(start, max(0, end - start), 0)
    elif kind is QUEUE and status in IN_A_SLOT:
        end = ad.seconds("servertime") or write_time
        if not end:
            raise BadAdError("the job is running, and no ServerTime says up to when")
        run = _run_outside_total(ad, start, end, total)
        run.running = True
    elif kind is QUEUE and status != COMPLETED and ad.seconds("shadowbday"):
        # The job is held or removed, and is still leaving its slot.
        run = _run_outside_total(ad, start, ad.seconds("enteredcurrentstatus"), total)
    else:
        run = _run_within_total(ad, start, total)
    if ad.exported and not run.wall and kind is HISTORY and ad.names.keys().isdisjoint(_LENGTH_ATTRIBUTES):
        raise BadAdError("the job has neither CompletionDate nor RemoteWallClockTime")
    if not (
        run.start > 0 and run.start + run.wall < LATEST_TIME and run.wall + run.earlier < MAX_WALL_SECONDS
    ):
        raise BadAdError(f"impossible times: {run.wall} s from {run.start}, after {run.earlier} s of runs")
    return run


def _run_outside_total(ad: Ad, start: int, end: int, total: int) -> Run:
    """Returns a run that the schedd has yet to add to RemoteWallClockTime."""
    if total > 0 and ad.seconds("shadowbday") > start:
        # After a reconnect the total may hold the first part of this run: keep what fits before it.
        vacated = ad.seconds("lastvacatetime")
        earlier_runs_end = (
            vacated if ad.seconds("joblaststartdate") <= vacated <= start and vacated else start
        )
        total = min(total, earlier_runs_end - ad.seconds("jobstartdate"))
    return Run(start, max(0, end - start), max(0, total))


def _run_within_total(ad: Ad, start: int, total: int) -> Run:
    """Returns a run that has ended. Dates are preferred, as a schedd's restart loses time from the totals."""
    completion = ad.seconds("completiondate")
    if completion >= start:
        wall = completion - start
        if wall > total and (counted := max(total, ad.seconds("committedtime"))) > 0:
            wall = min(wall, counted)
        elif wall < total <= wall + SLACK_SECONDS:
            wall = total  # The shadow outlives CompletionDate; this is no earlier run.
    else:
        vacated = ad.seconds("lastvacatetime") - start
        if "lastremotewallclocktime" in ad.names:
            wall = max(0, ad.seconds("lastremotewallclocktime"), vacated)
        elif total > 0 and (
            ad.seconds("jobstartdate") == start or ad.names.keys().isdisjoint(_END_ATTRIBUTES)
        ):
            wall = total
        else:
            wall = vacated if vacated >= 0 else max(0, ad.seconds("enteredcurrentstatus") - start)
            if "remotewallclocktime" in ad.names:
                wall = min(wall, max(0, total))
    earlier = total - wall if total > wall else 0
    if ad.seconds("lastremotewallclocktime") < wall - SLACK_SECONDS:
        # The shadow was restarted, so the total misses some time. The previous run's dates may supply it.
        previous_start, vacated = ad.seconds("joblaststartdate"), ad.seconds("lastvacatetime")
        if "lastremotewallclocktime" in ad.names and 0 < previous_start <= vacated <= start:
            earlier = max(earlier, vacated - previous_start)
    return Run(start, wall, earlier)


def _run_without_start_date(ad: Ad, total: int) -> Run | None:
    """Treats all runs as one, for ads without JobCurrentStartDate, as in the grid universe."""
    first_start = ad.seconds("jobstartdate")
    completion = ad.seconds("completiondate")
    if first_start > 0:
        return Run(first_start, total if total > 0 else max(0, completion - first_start), 0, guessed=True)
    if total <= 0:
        return None
    end = completion if completion > 0 else ad.seconds("enteredcurrentstatus")
    if end <= 0:
        raise BadAdError("the job has no JobCurrentStartDate, JobStartDate or CompletionDate")
    return Run(end - total, total, 0, guessed=True)
