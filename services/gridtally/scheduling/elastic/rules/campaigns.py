"""Adds up the events that a campaign's jobs have claimed and produced, in totals of bounded size."""

from collections.abc import Sequence
from fractions import Fraction
from statistics import median
from typing import Literal, NamedTuple

from pydantic import Field

from gridtally.ledger.journal.entries import Campaign
from gridtally.values.models import StrictModel

EXPIRY_STEP_SECONDS = 300
"""Claims that expire within the same step of this length are added together."""
REQUEUE_SECONDS = 30 * 86_400
"""A restarted job continues an earlier one with its id, if that was submitted within this time."""
RECENT_SAMPLES = 16
MIN_MEASURED = 3
MAX_MEASURED = 31


class JobStart(NamedTuple):
    """Identifies one start of a job. Slurm gives a requeued job a new submit time; HTCondor does not."""

    submit_time: int
    restarts: int


class JobShare(NamedTuple):
    """Records the events that one job has claimed and reported in a campaign."""

    starts: tuple[JobStart, ...]
    events: int = 0
    reported_by: JobStart = JobStart(0, 0)
    claimed_events: int = 0
    claim_expiry: int = 0
    power: str = ""
    """This is the power that the job was sized with."""

    def claiming(
        self, events: int, power: str, now: int, slot_seconds: int | None, expected: int
    ) -> "JobShare":
        """Adds a claim. A job may die silently, so it expires with its slot or long after it is due."""
        seconds = max(4 * expected, 3600)
        end = now + (seconds if slot_seconds is None else min(seconds, slot_seconds))
        expiry = end - end % EXPIRY_STEP_SECONDS + EXPIRY_STEP_SECONDS
        return self._replace(claimed_events=events, claim_expiry=expiry if events else 0, power=power)

    def reporting(self, events: int, start: JobStart, *, correct: bool = False) -> "JobShare":
        """Adds a report. The last start's highest report counts, and a report of 0 only drops the claim."""
        share = self
        if correct or (events and (start, events) > (self.reported_by, self.events)):
            share = share._replace(events=events, reported_by=max(start, self.reported_by))
        return share._replace(claimed_events=0, claim_expiry=0) if start == max(self.starts) else share


class JobShares(StrictModel):
    """Keeps the shares of the jobs with one id. There are several once the scheduler has reused the id."""

    format_version: Literal[1] = 1
    id: str
    step: int = 0
    """This is the step that the campaign's totals had when this was written."""
    jobs: tuple[JobShare, ...] = ()

    def split(self, start: JobStart) -> tuple[JobShare, tuple[JobShare, ...]]:
        """Returns the share of the job that has this start, and the shares of the other jobs."""
        submitted = start.submit_time
        same = [job for job in self.jobs if any(known.submit_time == submitted for known in job.starts)]
        same = same or [job for job in self.jobs if any(_is_same_job(start, known) for known in job.starts)]
        share = min(same, key=lambda job: abs(max(job.starts).submit_time - submitted), default=JobShare(()))
        others = tuple(job for job in self.jobs if job is not share)
        return share._replace(starts=tuple(sorted({*share.starts, start}))), others


def _is_same_job(one: JobStart, other: JobStart) -> bool:
    earlier, later = sorted((one, other))
    return earlier.restarts < later.restarts and later.submit_time - earlier.submit_time <= REQUEUE_SECONDS


class WorkSample(NamedTuple):
    number: int
    run_key: str
    events: int
    power: str


class CampaignTotals(StrictModel):
    format_version: Literal[1] = 1
    step: int = 0
    """The step goes up by one with every change."""
    last: JobShares | None = None
    """These are the shares that changed last. The next change copies them to their own document."""
    produced_events: int = 0
    jobs_reported: int = 0
    claims: dict[int, tuple[int, int]] = Field(default_factory=dict)
    """This maps an expiry time to the numbers of jobs and events whose claims end then."""
    days: dict[int, int] = Field(default_factory=dict)
    """This maps a day to the events that were reported on it."""
    samples: tuple[WorkSample, ...] = ()
    """These reports, oldest first, serve to measure the work per event."""

    def under_way(self, now: int) -> tuple[int, int]:
        """Returns the numbers of jobs and of events whose claims have not expired."""
        live = [claim for expiry, claim in self.claims.items() if expiry > now]
        return sum(jobs for jobs, _ in live), sum(events for _, events in live)

    def wanted(self, campaign: Campaign, now: int, asking: JobShare | None = None) -> int:
        """Returns the events that no job has produced or claimed. A job that asks again drops its claim."""
        _, taken = self.under_way(now)
        if asking and asking.claim_expiry > now and asking.claim_expiry in self.claims:
            taken -= asking.claimed_events
        return 0 if campaign.closed else max(campaign.target_events - self.produced_events - taken, 0)

    def events_per_job(self, campaign: Campaign, now: int) -> int:
        """Estimates a job's events from the reports, else the claims, else the cap. It is 0 if unknown."""
        jobs, events = (
            (self.jobs_reported, self.produced_events) if self.jobs_reported else self.under_way(now)
        )
        return min(events // jobs, campaign.cap or events) if jobs else campaign.cap

    def jobs_to_submit(self, campaign: Campaign, now: int, queued_jobs: int = 0) -> int:
        """Returns how many more jobs are needed. While a job's yield is unknown, one job is asked for."""
        wanted = self.wanted(campaign, now)
        per_job = self.events_per_job(campaign, now) or wanted
        return max(-(-wanted // per_job) - queued_jobs, 0) if wanted else 0

    def after(self, old: JobShare, new: JobShare, run_key: str, now: int, day: int) -> "CampaignTotals":
        claims = dict(self.claims)
        if old.claim_expiry in claims:
            jobs, events = claims[old.claim_expiry]
            claims[old.claim_expiry] = (jobs - 1, events - old.claimed_events)
        if new.claim_expiry:
            jobs, events = claims.get(new.claim_expiry, (0, 0))
            claims[new.claim_expiry] = (jobs + 1, events + new.claimed_events)
        added = new.events - old.events
        update = {
            "step": self.step + 1,
            "produced_events": self.produced_events + added,
            "jobs_reported": self.jobs_reported + bool(new.events) - bool(old.events),
            "claims": {expiry: claim for expiry, claim in claims.items() if expiry > now and claim[0] > 0},
        }
        if added:
            update |= {"days": self.days | {day: self.days.get(day, 0) + added}}
            update |= {"samples": self._samples_with(new, run_key)}
        return self.model_copy(update=update)

    def _samples_with(self, share: JobShare, run_key: str) -> tuple[WorkSample, ...]:
        """Keeps all recent samples and ever fewer old ones, so that some have runs even if probes lag."""
        kept = [sample for sample in self.samples if sample.run_key != run_key]
        # A restarted job's events may be the work of several runs.
        if not share.events or share.reported_by.restarts:
            return tuple(kept)
        number = self.samples[-1].number + 1 if self.samples else 0
        thinned = (
            sample
            for sample in kept
            if not sample.number % (1 << ((number - sample.number) // RECENT_SAMPLES).bit_length())
        )
        return (*thinned, WorkSample(number, run_key, share.events, share.power))


def work_per_event(campaign: Campaign, measured: Sequence[Fraction]) -> tuple[Fraction, str]:
    """Returns the work per event from measurements (newest first), and a phrase that names its basis."""
    if len(measured) < MIN_MEASURED:
        return Fraction(campaign.work_per_event), "first guess"
    newest = measured[:MAX_MEASURED]
    return median(newest), f"median of {len(newest)} accounted jobs"
