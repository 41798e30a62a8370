"""The right books, worked out from the jobs alone. This imports nothing of the product."""

from collections import Counter, defaultdict
from datetime import datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

PARIS = ZoneInfo("Europe/Paris")
THRESHOLDS = (75, 90, 100)
READING_DAYS = 7
HOUR_TOLERANCE = 1e-6
"""Balances are printed to six decimals. All else is compared exactly."""


class Figures(NamedTuple):
    runs: dict
    """By job id, a list of (project, user, state, wall, CPU and GPU seconds, charges)."""
    totals: dict
    """By (project, user, category, day): runs, and CPU, GPU and charged seconds."""
    balances: dict
    """By (project, category): granted, used, remaining and held hours."""
    alerts: Counter
    """By (project, category, threshold)."""
    requests: Counter
    """By (project, reason, state)."""


def rate(job, cpu_weight):
    """The workload's site file: nodes of 40 cores with two threads, and four GPUs in a GPU node."""
    cores = job.nodes * 40 if job.nodes > 1 else (job.cpus + 1) // 2
    if job.partition == "cpu":
        return "CPU", cores * cpu_weight
    return "GPU", max(job.gpus, (cores + 9) // 10)


def midnight(day):
    return int(datetime.combine(day, time(), PARIS).timestamp())


def days_of(job):
    """(day, seconds) for each day in Paris."""
    moment = job.start
    while True:
        day = datetime.fromtimestamp(moment, PARIS).date()
        until = min(job.end, midnight(day + timedelta(1)))
        yield day.isoformat(), until - moment
        if until == job.end:
            return
        moment = until


def stored_days(readings):
    """Yields a project, a day, its TiB-seconds, and the most that they were while readings were missing."""
    sizes = defaultdict(list)
    for project, filesystem, first, tib in sorted(readings):
        for later in range(READING_DAYS):
            sizes[project, filesystem, first + timedelta(later)].append(tib)
    for (project, _, day), tibs in sizes.items():
        seconds = midnight(day + timedelta(1)) - midnight(day)
        yield project, day.isoformat(), tibs[-1] * seconds, max(tibs) * seconds


def reckon(versions, grants, cpu_weight, readings=(), requests=()):
    """The figures, and the alerts that reports since corrected may have raised besides.

    `grants` is hours by (project, category). `cpu_weight` is the last rate, which must be the highest.
    Requests must be for grants that raise no alert, since more hours would arm it again.
    """
    runs, totals = {}, defaultdict(lambda: [0, 0, 0, 0])
    used, peak, held = Counter(), Counter(), Counter()
    for reports in versions:
        job = reports[-1]
        category, units = rate(job, cpu_weight)
        wall = job.end - job.start
        seconds = (wall, wall * job.cpus, wall * job.gpus)
        runs[str(job.number)] = [(job.project, job.user, job.state, *seconds, {category: wall * units})]
        for day, part in days_of(job):
            total = totals[job.project, job.user, category, day]
            for place, amount in enumerate((job.cpus, job.gpus, units), 1):
                total[place] += amount * part
        total[0] += 1
        used[job.project, category] += wall * units
        if job.state == "RUNNING":
            held[job.project, category] += max(job.limit_minutes * 60 - wall, 0) * units
        for project in {report.project for report in reports}:
            longest = max(report.end - report.start for report in reports if report.project == project)
            peak[project, category] += longest * units
    for project, day, amount, most in stored_days(readings):
        if amount:
            totals[project, "", "STORAGE", day][3] += amount
        used[project, "STORAGE"] += amount
        peak[project, "STORAGE"] += most
    granted, answers = Counter(grants), Counter()
    for number, (project, category, hours, state) in enumerate(requests):
        granted[project, category] += hours if state == "approved" else 0
        answers[project, f"request {number}", state] += 1
    balances = {
        key: (hours, used[key] / 3600, hours - used[key] / 3600, held[key] / 3600)
        for key, hours in granted.items()
    }
    return Figures(runs, dict(totals), balances, _crossed(used, grants), answers), _crossed(peak, grants)


def _crossed(used, grants):
    return Counter(
        (*key, percent) for key in grants for percent in THRESHOLDS if used[key] >= grants[key] * 36 * percent
    )


def differences(right, possible_alerts, stored):
    for job in sorted(right.runs.keys() | stored.runs.keys()):
        due, actual = right.runs.get(job, []), stored.runs.get(job, [])
        if due != actual:
            kind = "job lost" if not actual else "job doubled" if len(actual) > len(due) else "run wrong"
            yield kind, f"job {job} is {actual}, not {due}"
    for key in sorted(right.totals.keys() | stored.totals.keys()):
        if (due := right.totals.get(key)) != (actual := stored.totals.get(key)):
            yield "total wrong", f"{key} is {actual}, not {due}"
    for key in sorted(right.balances.keys() | stored.balances.keys()):
        due, actual = right.balances.get(key), stored.balances.get(key)
        if not (due and actual) or any(abs(a - b) > HOUR_TOLERANCE for a, b in zip(due, actual, strict=True)):
            yield "balance wrong", f"{key} is {actual}, not {due}"
    for key in sorted(right.alerts - stored.alerts):
        yield "alert missing", str(key)
    for key in sorted(stored.alerts - possible_alerts):
        yield "alert doubled" if key in possible_alerts else "alert unfounded", str(key)
    for key in sorted((right.requests - stored.requests) | (stored.requests - right.requests)):
        yield "request wrong", f"{key} is there {stored.requests[key]} times, not {right.requests[key]}"
