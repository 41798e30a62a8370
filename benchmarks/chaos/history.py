"""What the scheduler, the files and the people say, wave after wave, and what is true in the end."""

from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from benchmarks import workload

START = workload.NEW_YEAR + 85 * 86_400  # Two days before the clocks change.
LONGEST_SECONDS = 240 * 86_400
SECONDS_A_JOB = 600
"""A run then spans many weeks, and so its batches go to different workers."""
RUNNING_SHARE, ENDLESS_SHARE, CORRECTED_SHARE, IN_PARTS_SHARE = 0.08, 0.004, 0.04, 0.06
"""Of the jobs."""
WAVES_WITH_FILES, WAVES_WITH_DECISIONS = 10, 20
"""One wave in so many also brings files, or a request or its answer."""
STORING_PROJECTS = ("p000", "p001", "p002")
READINGS_A_FILE = 4


class Wave(NamedTuple):
    jobs: list
    """The scheduler reports these in full."""
    parts: dict
    """These jobs are in a dump that lacks the column under which they are listed."""
    readings: list
    """Each is a project, a file system, a date and TiB."""
    has_decision: bool


class History:
    def __init__(self, count, seed, waves, *, may_shorten, first_with_files=0):
        """In files the later end wins, so only a probe can report a correction that shortens a job."""
        decisions = range(first_with_files + WAVES_WITH_DECISIONS, waves, WAVES_WITH_DECISIONS)
        self.waves = [Wave([], {}, [], number in decisions) for number in range(waves)]
        self.versions = []
        """Each job's reports, with the true one last."""
        self._chance, self._may_shorten = Random(seed), may_shorten
        self._with_files = self.waves[first_with_files::WAVES_WITH_FILES]
        seconds = min(count * SECONDS_A_JOB, LONGEST_SECONDS)
        for index, job in enumerate(workload.jobs(count, seed, start=START, seconds=seconds)):
            first = min(max(index * waves // count + self._chance.choice((-2, 0, 0, 0, 1)), 0), waves - 1)
            # Reports past the last wave are never made, so some jobs are still running in the end.
            reports = self._reports(job)[: waves - first]
            self.versions.append(reports)
            if reports == [job] and self._chance.random() < IN_PARTS_SHARE:
                self._report_in_parts(job, self.waves[first])
                continue
            for wave, report in enumerate(reports, first):
                self.waves[wave].jobs.append(report)
        for wave in self.waves:
            self._chance.shuffle(wave.jobs)
        self.readings = self._readings()

    def _reports(self, job):
        chance, length = self._chance, job.end - job.start
        reports = [job]
        if length > 10 and (luck := chance.random()) < RUNNING_SHARE:
            reports[:0] = [job._replace(state="RUNNING", end=job.start + length * n // 3) for n in (1, 2)]
            if luck < ENDLESS_SHARE:
                return reports[:2]
        if chance.random() < CORRECTED_SHARE:
            shorter = self._may_shorten and chance.random() < 0.5
            fixed = job._replace(
                end=job.start + length // 2 if shorter else job.end + chance.randint(1, 9000)
            )
            if chance.random() < 0.3:
                fixed = fixed._replace(project=f"p{chance.randrange(workload.PROJECTS):03}")
            reports.append(fixed)
        return reports

    def _report_in_parts(self, job, wave):
        """Two dumps each lack a column, so only their join is right. The scheduler may report it too."""
        for column in ("User", "Account"):
            self._chance.choice(self._with_files).parts.setdefault(column, []).append(job)
        if self._chance.random() < 0.3:
            wave.jobs.append(job)

    def _readings(self):
        """They come in any order, so a late one cuts short the days that an earlier one was charged for."""
        count = READINGS_A_FILE * len(self._with_files)
        places = [
            (project, filesystem, date(2026, 3, 25) + timedelta(day))
            for project in STORING_PROJECTS
            for filesystem in ("scratch", "work")
            for day in range(min(count, 200))
        ]
        chosen = self._chance.sample(places, min(count, len(places)))
        readings = [(*place, self._chance.randrange(40)) for place in chosen]
        for number, reading in enumerate(readings):
            self._with_files[number % len(self._with_files)].readings.append(reading)
        return readings


def write_files(wave, stem):
    """Writes the wave's partial dumps and storage readings, and returns their paths."""
    tables = {}
    for column, jobs in wave.parts.items():
        place = workload.HEADER.split("|").index(column)
        rows = (line.split("|") for line in (workload.HEADER, *(job.row() for job in jobs)))
        tables[f"without-{column}.sacct"] = ["|".join(row[:place] + row[place + 1 :]) for row in rows]
    if wave.readings:
        rows = [("project", "filesystem", "date", "tib"), *wave.readings]
        tables["storage.csv"] = [",".join(map(str, row)) for row in rows]
    paths = [stem.with_name(f"{stem.name}-{name}") for name in tables]
    for path, lines in zip(paths, tables.values(), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines))
    return paths


class Request(NamedTuple):
    project: str
    category: str
    hours: int
    state: str

    def commands(self, number):
        """The answer's `{entry}` stands for the journal entry of the command before it."""
        asking = ("hours", self.hours, "--project", self.project, "--category", self.category)
        answer = ("approve" if self.state == "approved" else "decline", "{entry}")
        for step, words in enumerate((asking, answer)):
            yield "request", *words, "--reason", f"request {number}", "--key", f"{number}.{step}"


def requests(count, allocations, chance):
    return [
        Request(*chance.choice(allocations), chance.randint(1, 999), "declined" if n % 4 == 3 else "approved")
        for n in range(count)
    ]
