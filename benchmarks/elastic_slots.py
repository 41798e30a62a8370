"""The share of short and uneven slots that elastic and fixed-size jobs use, in a seeded simulation.

    python benchmarks/elastic_slots.py [SEED]
    python benchmarks/elastic_slots.py --cost [JOBS]    a job's cost, early and late in a campaign

Sizes, counts, the learnt work per event and the number of jobs to submit come from the product's core.
"""

import random
import sys
import tempfile
import time
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from gridtally.ledger.journal.entries import Campaign
from gridtally.scheduling.elastic.rules.campaigns import CampaignTotals, JobShare, JobStart, work_per_event
from gridtally.scheduling.elastic.rules.sizing import Sizing

TARGET = 100_000
TRUE_WORK, GUESS = 500, 650
START_UP_SECONDS = 60
FAILURES = 0.03
SLOTS_A_ROUND = 50
ROUND_SECONDS = 13 * 3600
FIXED_SIZES = (25, 50, 100, 200, 400, 800)


class Result(NamedTuple):
    share: float
    """Of the time of all slots offered: that spent on events which were reported."""
    slots: int
    produced: int
    work_per_event: float


def simulate(seed: int, fixed: int = 0) -> Result:
    """One job a slot. A fixed-size job is given only a slot in which it fits with the same margin."""
    chance = random.Random(seed)
    campaign = Campaign(
        name="sim", project="p", target_events=TARGET, work_per_event=Decimal(GUESS), cap=fixed
    )
    tally, now, slots, offered, used = CampaignTotals(), 0, 0, 0, 0.0
    measured: list[Fraction] = []
    while count := min(tally.jobs_to_submit(campaign, now), SLOTS_A_ROUND):
        work, running = work_per_event(campaign, measured)[0], []
        for _ in range(count):
            # The same draws whatever happens to the job, so that every kind of job meets the same slots.
            seconds, power = round(600 * 72 ** chance.random()), Fraction(chance.randint(8, 20))
            true_work, fails = TRUE_WORK * chance.lognormvariate(0, 0.1), chance.random() < FAILURES
            sizing, share = Sizing(power, work), JobShare((JobStart(now, 0),))
            fit = sizing.events_in(seconds)
            events = min(fit if not fixed else fixed if fit >= fixed else 0, tally.wanted(campaign, now))
            slots, offered = slots + 1, offered + seconds
            claim = share.claiming(events, str(power), now, seconds, sizing.seconds_for(events))
            tally = tally.after(share, claim, str(slots), now, 0)
            busy = events * true_work / power
            if events and not fails and START_UP_SECONDS + busy <= seconds:
                running.append((str(slots), claim, busy, power))
        now += ROUND_SECONDS
        for key, claim, busy, power in running:
            tally = tally.after(claim, claim.reporting(claim.claimed_events, claim.starts[0]), key, now, 0)
            measured.insert(0, round(START_UP_SECONDS + busy) * power / claim.claimed_events)
            used += busy
    return Result(used / offered, slots, tally.produced_events, float(work_per_event(campaign, measured)[0]))


def cost(jobs: int) -> None:
    from gridtally.app.startup import open_service
    from gridtally.ledger.context import Caller
    from gridtally.scheduling.elastic.service import campaigns
    from gridtally.scheduling.elastic.service import sizing as elastic
    from gridtally_probe.wire import elastic_pb2 as wire
    from gridtally_probe.wire.usage_pb2 import UsageBatch
    from tests.settings import Settings

    with tempfile.TemporaryDirectory() as home:
        service = open_service(Path(home), Settings())
        call, now = service.context_for(Caller("bench", "operator")), int(time.time())

        def job(number: int) -> wire.ElasticJob:
            record = elastic.slot_record(now - 600)
            record.site, record.account, record.local_id, record.job_id = (
                "local",
                "p",
                str(number),
                str(number),
            )
            record.state, record.finished = "COMPLETED", True
            record.attempts[0].end_time, record.attempts[0].wall_seconds = now, 600
            return wire.ElasticJob(record=record)

        def report(number: int) -> None:
            campaigns.report_events(call, wire.ReportEventsRequest(campaign="c", job=job(number), events=10))

        def measure(first: int) -> float:
            numbers = range(first, first + 200)
            service.submit(UsageBatch(format_version=2, records=[job(number).record for number in numbers]))
            began = time.process_time()
            for number in numbers:
                elastic.size_job(
                    call, wire.SizeJobRequest(seconds=3600, power="12", campaign="c", job=job(number))
                )
                report(number)
                campaigns.list_campaigns(call, wire.ListCampaignsRequest(name="c"))
            return (time.process_time() - began) / len(numbers)

        service.submit(UsageBatch(format_version=2, records=[job(0).record]))
        terms = wire.SetCampaignRequest(name="c", project="p", target_events=10**9, work_per_event="500")
        campaigns.set_campaign(call, terms)
        early = measure(1)
        for number in range(201, jobs):
            report(number)
        late = measure(jobs)
        print(f"CPU a job: {1000 * early:.1f} ms at first, {late / early:.2f} times that after {jobs:,}")
        service.close()


def main() -> None:
    if sys.argv[1:2] == ["--cost"]:
        cost(int(sys.argv[2]) if sys.argv[2:] else 100_000)
        return
    for fixed in (0, *FIXED_SIZES):
        result = simulate(int(sys.argv[1]) if sys.argv[1:] else 1, fixed)
        print(
            f"{fixed or 'elastic':<8} {result.share:6.1%} of {result.slots:5,} slots, "
            f"{result.produced:,} events, work per event {result.work_per_event:.0f}"
        )


if __name__ == "__main__":
    main()
