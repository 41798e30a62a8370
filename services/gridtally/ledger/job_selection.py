"""Finds the runs that an operator means: by job id, or by the time and the hosts of an incident."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import islice, pairwise
from typing import NamedTuple

from gridtally.ledger.books import Books
from gridtally.ledger.joining.identity import is_rerun
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.intervals import billable_intervals
from gridtally.ledger.pricing.outages import ran_on
from gridtally.ledger.pricing.pricer import is_running, keys_of
from gridtally.ledger.requests import limited_names, scope_of
from gridtally.ledger.revising import follow
from gridtally.ledger.scope import NOT_JOBS, Scope
from gridtally.ledger.store import all_runs
from gridtally.values.days import FIRST_DAY, LAST_DAY
from gridtally.values.parsing import parse_moment
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.hostlists import expand_hosts
from gridtally_probe.reading import run_key
from gridtally_probe.wire.admin_pb2 import JobChoice
from gridtally_probe.wire.charges_pb2 import Run

MAX_CHOSEN = 200_000
MAX_RUNS_OF_AN_ID = 1000
PAGE = 2000


class ChosenRun(NamedTuple):
    """A decision needs only this much of a run, and whole runs would fill the memory."""

    keys: tuple[str, ...]
    """The run's own key comes first."""
    project: str
    is_void: bool


def runs_with_id(books: Books, job_id: str, scope: Scope) -> list[Run]:
    """Returns the runs with this job id or run key, oldest first. Raises NotFoundError if there is none."""
    job_id = job_id.strip()
    if job_id.count("/") == 3:
        runs = [run for run in follow(books.store, [job_id]).values() if scope.holds(run)]
    else:
        # HTCondor's users often leave out the ".0".
        runs = books.store.find_runs(replace(scope, job_ids=(job_id,)), MAX_RUNS_OF_AN_ID) or (
            books.store.find_runs(replace(scope, job_ids=(f"{job_id}.0",)), MAX_RUNS_OF_AN_ID)
        )
    if not runs:
        raise NotFoundError(f"the books hold no job {job_id}. Steps and jobs that never started are not kept")
    return sorted(runs, key=lambda run: (run.record.site, run.record.cluster, run.record.submit_time))


def select_runs(books: Books, choice: JobChoice, *, overlapping: bool = False) -> list[ChosenRun]:
    """With `overlapping`, a run that only touches an end of the window is left out."""
    scope = scope_of(choice.selection)
    incident = choice.window_start or choice.window_end or choice.hosts or choice.states
    if choice.job_ids and incident:
        raise InputError("name jobs, or describe an incident; not both")
    if choice.job_ids:
        runs = (
            run for job_id in limited_names(choice.job_ids) for run in _one_job(books, job_id, scope, choice)
        )
        return list(dict.fromkeys(map(_chosen, runs)))
    chosen = list(map(_chosen, islice(_runs_in_incident(books, scope, choice, overlapping), MAX_CHOSEN + 1)))
    if len(chosen) > MAX_CHOSEN:
        raise InputError(f"more than {MAX_CHOSEN:,} runs match; take a shorter window at a time")
    return chosen


def _chosen(run: Run) -> ChosenRun:
    return ChosenRun(tuple(keys_of(run)), sys.intern(run.price.project), run.price.void)


def _one_job(books: Books, job_id: str, scope: Scope, choice: JobChoice) -> list[Run]:
    runs = runs_with_id(books, job_id, scope)
    if any(run.price.kind == "manual" for run in runs):
        raise InputError(f"{job_id} was booked by hand; undo it with `credit` or `charge`")
    # A void duplicate from a mistaken import is no rival to the real job.
    runs = [run for run in runs if not run.price.void] or runs
    if choice.all_runs or all(is_rerun(one.record, other.record) for one, other in pairwise(runs)):
        return runs
    policy = books.policy()
    choices = [
        f"  {run_key(run.record)}  {run.record.user}, {run.price.project}, submitted "
        f"{datetime.fromtimestamp(run.record.submit_time, policy.zone(run.record.site)):%Y-%m-%d %H:%M}"
        for run in runs[:20]
    ]
    raise InputError("\n".join([f"{job_id} matches several jobs. Name one by its key:", *choices]))


def window_of(policy: Policy, choice: JobChoice) -> tuple[int, int]:
    """Returns the first and the last moment of an incident."""
    if not (choice.window_start and choice.window_end):
        raise InputError("name a job, or give both ends of the time window")
    zones = {policy.zone(site) for site in choice.selection.sites or policy.zones} or {policy.zone()}
    try:
        windows = {
            (parse_moment(choice.window_start, zone), parse_moment(choice.window_end, zone, end=True))
            for zone in zones
        }
        expand_hosts(choice.hosts)
    except ValueError as error:
        raise InputError(str(error)) from None
    if len(windows) > 1:
        raise InputError(
            "the sites have different time zones: name a site, or give the times with their offset"
        )
    [(start, end)] = windows
    if end < start:
        raise InputError("the window ends before it starts")
    return start, end


def _runs_in_incident(books: Books, scope: Scope, choice: JobChoice, overlapping: bool) -> Iterator[Run]:
    start, end = window_of(books.policy(), choice)
    states = {state.strip().upper() for state in choice.states}
    first, last = max(start // 86_400 - 1, FIRST_DAY), min(end // 86_400 + 1, LAST_DAY)
    for run in all_runs(books.store, replace(scope, first_day=first, last_day=last), PAGE):
        if run.price.kind in NOT_JOBS or (states and run.record.state not in states):
            continue
        # The outage may have silenced the probe too, so a job that was last seen running may yet overlap it.
        goes_on = overlapping and is_running(run.record)
        if any(
            (
                part.start_time < end and (goes_on or part.end_time > start)
                if overlapping
                else part.start_time <= end and part.end_time >= start
            )
            and ran_on(part.hosts, choice.hosts)
            for part in billable_intervals(run.record)
        ):
            yield run
