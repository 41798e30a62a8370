"""What the scheduler says, wave after wave, and what is true in the end."""

from random import Random

from benchmarks import workload

START = workload.NEW_YEAR + 85 * 86_400  # Two days before the clocks change.
LONGEST_SECONDS = 240 * 86_400
SECONDS_A_JOB = 30
RUNNING_SHARE, CORRECTED_SHARE = 0.08, 0.04
"""Of the jobs."""


class History:
    def __init__(self, count, seed, waves, *, may_shorten):
        """In files the later end wins, so only a probe can report a correction that shortens a job."""
        self.waves = [[] for _ in range(waves)]
        self.versions = []
        """Each job's reports, with the true one last."""
        self._chance, self._may_shorten = Random(seed), may_shorten
        seconds = min(count * SECONDS_A_JOB, LONGEST_SECONDS)
        for index, job in enumerate(workload.jobs(count, seed, start=START, seconds=seconds)):
            first = min(max(index * waves // count + self._chance.choice((-2, 0, 0, 0, 1)), 0), waves - 1)
            # Reports past the last wave are never made, so some jobs are still running in the end.
            reports = self._reports(job)[: waves - first]
            self.versions.append(reports)
            for wave, report in enumerate(reports, first):
                self.waves[wave].append(report)
        for wave in self.waves:
            self._chance.shuffle(wave)

    def _reports(self, job):
        chance, length = self._chance, job.end - job.start
        reports = [job]
        if length > 10 and chance.random() < RUNNING_SHARE:
            reports[:0] = [job._replace(state="RUNNING", end=job.start + length * n // 3) for n in (1, 2)]
        if chance.random() < CORRECTED_SHARE:
            shorter = self._may_shorten and chance.random() < 0.5
            fixed = job._replace(
                end=job.start + length // 2 if shorter else job.end + chance.randint(1, 9000)
            )
            if chance.random() < 0.3:
                fixed = fixed._replace(project=f"p{chance.randrange(workload.PROJECTS):03}")
            reports.append(fixed)
        return reports
