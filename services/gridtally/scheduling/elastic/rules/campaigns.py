"""What a campaign's jobs have taken on and produced, as sums whose size does not follow their number."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from statistics import median
from typing import Literal, NamedTuple

from pydantic import Field

from gridtally.ledger.journal.entries import Campaign
from gridtally.values.models import StrictModel

EXPIRY_STEP_SECONDS = 300
"""Claims that lapse within one step are summed."""
REQUEUE_SECONDS = 30 * 86_400
"""A restarted job goes on from one with its id that was submitted at most so long before."""
RECENT_SAMPLES = 16
MIN_MEASURED = 3
MAX_MEASURED = 31


class JobStart(NamedTuple):
    """One start of a job. Slurm gives a requeued job a new submit time; HTCondor does not."""

    submit_time: int
    restarts: int


class JobShare(NamedTuple):
    """One job's part in a campaign."""

    starts: tuple[JobStart, ...]
    events: int = 0
    reported_by: JobStart = JobStart(0, 0)
    claimed_events: int = 0
    claim_expiry: int = 0
    power: str = ""
    """That it was sized with."""

    def claiming(
        self, events: int, power: str, now: int, slot_seconds: int | None, expected: int
    ) -> "JobShare":
        """A job that dies says nothing: its claim lapses with its slot, or long after it was due."""
        seconds = max(4 * expected, 3600)
        end = now + (seconds if slot_seconds is None else min(seconds, slot_seconds))
        expiry = end - end % EXPIRY_STEP_SECONDS + EXPIRY_STEP_SECONDS
        return self._replace(claimed_events=events, claim_expiry=expiry if events else 0, power=power)

    def reporting(self, events: int, start: JobStart, *, correct: bool = False) -> "JobShare":
        """The last start's highest report counts, in whichever order they come. 0 only gives up the claim."""
        share = self
        if correct or (events and (start, events) > (self.reported_by, self.events)):
            share = share._replace(events=events, reported_by=max(start, self.reported_by))
        return share._replace(claimed_events=0, claim_expiry=0) if start == max(self.starts) else share


class JobShares(StrictModel):
    """Of the jobs that have had one id: several, once the scheduler's numbers have wrapped or been reset."""

    format_version: Literal[1] = 1
    id: str
    step: int = 0
    """The tally's, when this was written."""
    jobs: tuple[JobShare, ...] = ()

    def split(self, start: JobStart) -> tuple[JobShare, tuple[JobShare, ...]]:
        """The share of the job that has this start, and the others."""
        same = [job for job in self.jobs if any(each[0] == start.submit_time for each in job.starts)]
        found = same or [job for job in self.jobs if any(_is_same_job(start, each) for each in job.starts)]
        own = min(found, key=lambda job: abs(max(job.starts).submit_time - start[0]), default=JobShare(()))
        others = tuple(job for job in self.jobs if job is not own)
        return own._replace(starts=tuple(sorted({*own.starts, start}))), others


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
    """Counts the changes."""
    last: JobShares | None = None
    """What the last change made of one job id, for whoever finds that it was not written."""
    produced_events: int = 0
    jobs_reported: int = 0
    claims: dict[int, tuple[int, int]] = Field(default_factory=dict)
    """By expiry: jobs and events."""
    days: dict[int, int] = Field(default_factory=dict)
    """Events, by the day of their report."""
    samples: tuple[WorkSample, ...] = ()
    """The oldest first."""

    def under_way(self, now: int) -> tuple[int, int]:
        """Jobs and events."""
        live = [claim for expiry, claim in self.claims.items() if expiry > now]
        return sum(jobs for jobs, _ in live), sum(events for _, events in live)

    def wanted(self, campaign: Campaign, now: int, asking: JobShare | None = None) -> int:
        """The events that no job has produced or taken on. One that asks again gives up what it had."""
        taken = self.under_way(now)[1]
        if asking and asking.claim_expiry > now and asking.claim_expiry in self.claims:
            taken -= asking.claimed_events
        return 0 if campaign.closed else max(campaign.target_events - self.produced_events - taken, 0)

    def events_per_job(self, campaign: Campaign, now: int) -> int:
        """By the jobs that have reported, else by those under way, else the cap. 0 if nothing tells."""
        jobs, events = (
            (self.jobs_reported, self.produced_events) if self.jobs_reported else self.under_way(now)
        )
        return min(events // jobs, campaign.cap or events) if jobs else campaign.cap

    def jobs_to_submit(self, campaign: Campaign, now: int, queued_jobs: int = 0) -> int:
        """While nothing tells what a job gives, one: it will."""
        wanted = self.wanted(campaign, now)
        each = self.events_per_job(campaign, now) or wanted
        return max(-(-wanted // each) - queued_jobs, 0) if wanted else 0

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
        """Every recent report and ever fewer old ones, so that some are accounted however late probes are."""
        kept = [each for each in self.samples if each.run_key != run_key]
        # A restarted job's events may be the work of several runs.
        if not share.events or share.reported_by.restarts:
            return tuple(kept)
        number = self.samples[-1].number + 1 if self.samples else 0
        thinned = (
            each
            for each in kept
            if not each.number % (1 << ((number - each.number) // RECENT_SAMPLES).bit_length())
        )
        return (*thinned, WorkSample(number, run_key, share.events, share.power))


def work_per_event(campaign: Campaign, measured: Sequence[Fraction]) -> tuple[Fraction, str]:
    """From what jobs took for an event, the newest first; and in words, how it was found."""
    if len(measured) < MIN_MEASURED:
        return Fraction(campaign.work_per_event), "first guess"
    newest = measured[:MAX_MEASURED]
    return median(newest), f"median of {len(newest)} accounted jobs"


def campaigns_in(changes: Iterable[object]) -> dict[str, Campaign]:
    """As they stand now, the oldest first."""
    return {change.name: change for change in changes if isinstance(change, Campaign)}
