"""A campaign's tally in the store: each job counts once, without a transaction and at a fixed cost.

A change is made by one compare-and-set of the tally, which holds the job's new share as well. The
job's own doc is written by the next change, before the tally forgets it. So a crash at any line,
or any number of writers, leaves sums and shares in step.
"""

from collections.abc import Callable
from fractions import Fraction
from itertools import islice

from more_itertools import chunked

from gridtally.ledger.books import Books
from gridtally.ledger.documents import model_kind
from gridtally.ledger.journal.entries import Campaign
from gridtally.ledger.posting import follow
from gridtally.scheduling.elastic.rules.campaigns import (
    MAX_MEASURED,
    CampaignTotals,
    JobShare,
    JobShares,
    JobStart,
    work_per_event,
)
from gridtally.scheduling.elastic.rules.slots import work_of_event
from gridtally_probe.errors import InputError
from gridtally_probe.reading import run_key
from gridtally_probe.wire.elastic_pb2 import ElasticJob

TOTALS = model_kind("campaign-tally", CampaignTotals)
SHARES = model_kind("campaign-job", JobShares)
MAX_STARTS = 10_000


def read_totals(books: Books, campaign: Campaign) -> CampaignTotals:
    return TOTALS.get(books.store, campaign.name) or CampaignTotals()


def _write_shares(books: Books, shares: JobShares) -> None:
    SHARES.update(
        books.store, shares.id, lambda known: None if known and known.step >= shares.step else shares
    )


def change_share(
    books: Books,
    campaign: Campaign,
    job: ElasticJob,
    change: Callable[[CampaignTotals, JobShare, JobStart], JobShare],
) -> tuple[JobShare, JobShare, CampaignTotals]:
    """The job's share before and after, and the tally after. `change` is asked again after a conflict."""
    record, day = job.record, books.today(books.policy())
    name = f"{campaign.name}/{record.site}/{record.cluster}/{record.local_id}"
    start = JobStart(record.submit_time, job.restarts)
    outcome: tuple[JobShare, JobShare, CampaignTotals] | None = None

    def changed(tally: CampaignTotals | None) -> CampaignTotals | None:
        nonlocal outcome
        tally = tally or CampaignTotals()
        shares = tally.last if tally.last and tally.last.id == name else SHARES.get(books.store, name)
        old, others = (shares or JobShares(id=name)).split(start)
        new = change(tally, old, start)
        if new == old:
            outcome = old, new, tally
            return None
        if sum(len(each.starts) for each in (*others, new)) > MAX_STARTS:
            raise InputError(f"job {record.job_id} has passed the limit of {MAX_STARTS:,} starts of one id")
        if tally.last and tally.last.id != name:
            _write_shares(books, tally.last)
        tally = tally.after(old, new, run_key(record), books.now(), day)
        tally = tally.model_copy(update={"last": JobShares(id=name, step=tally.step, jobs=(*others, new))})
        outcome = old, new, tally
        return tally

    TOTALS.update(books.store, campaign.name, changed)
    assert outcome
    return outcome


def measured_work(books: Books, campaign: Campaign, tally: CampaignTotals) -> tuple[Fraction, str]:
    """The work per event, and how it was found. Runs are read afresh, so that a void counts at once."""
    pricer = books.pricer()
    works = (
        work_of_event(pricer, runs[sample.run_key], sample.events, sample.power)
        for some in chunked(reversed(tally.samples), 2 * MAX_MEASURED)
        for runs in [follow(books.store, [each.run_key for each in some])]
        for sample in some
        if sample.run_key in runs
    )
    return work_per_event(campaign, list(islice(filter(None, works), MAX_MEASURED)))
