"""Stores a campaign's totals so that each job counts once, without a transaction and at a fixed cost.

A change is one compare-and-set of the totals, which also carry the job's new share. The next change
writes that share to the job's own document before the totals forget it. So totals and shares stay
in step after a crash at any line, and with any number of writers.
"""

from collections.abc import Callable
from fractions import Fraction
from itertools import islice

from more_itertools import chunked

from gridtally.ledger.books import Books
from gridtally.ledger.documents import model_kind
from gridtally.ledger.journal.entries import Campaign
from gridtally.ledger.revising import follow
from gridtally.scheduling.elastic.rules import campaigns
from gridtally.scheduling.elastic.rules.slots import work_of_event
from gridtally_probe.errors import InputError
from gridtally_probe.reading import run_key
from gridtally_probe.wire.elastic_pb2 import ElasticJob

TOTALS = model_kind("campaign-tally", campaigns.CampaignTotals)
SHARES = model_kind("campaign-job", campaigns.JobShares)
MAX_STARTS = 10_000


def read_totals(books: Books, campaign: Campaign) -> campaigns.CampaignTotals:
    return TOTALS.get(books.store, campaign.name) or campaigns.CampaignTotals()


def _write_shares(books: Books, shares: campaigns.JobShares) -> None:
    SHARES.update(
        books.store, shares.id, lambda known: None if known and known.step >= shares.step else shares
    )


Change = Callable[[campaigns.CampaignTotals, campaigns.JobShare, campaigns.JobStart], campaigns.JobShare]
Outcome = tuple[campaigns.JobShare, campaigns.JobShare, campaigns.CampaignTotals]


def change_share(books: Books, campaign: Campaign, job: ElasticJob, change: Change) -> Outcome:
    """Returns the job's old and new share, and the new totals. `change` is called again after a conflict."""
    record, day = job.record, books.today(books.policy())
    name = f"{campaign.name}/{record.site}/{record.cluster}/{record.local_id}"
    start = campaigns.JobStart(record.submit_time, job.restarts)
    outcome: Outcome | None = None

    def changed(totals: campaigns.CampaignTotals | None) -> campaigns.CampaignTotals | None:
        nonlocal outcome
        totals = totals or campaigns.CampaignTotals()
        shares = totals.last if totals.last and totals.last.id == name else SHARES.get(books.store, name)
        old, others = (shares or campaigns.JobShares(id=name)).split(start)
        new = change(totals, old, start)
        if new == old:
            outcome = old, new, totals
            return None
        if sum(len(share.starts) for share in (*others, new)) > MAX_STARTS:
            raise InputError(f"job {record.job_id} has passed the limit of {MAX_STARTS:,} starts of one id")
        if totals.last and totals.last.id != name:
            _write_shares(books, totals.last)
        totals = totals.after(old, new, run_key(record), books.now(), day)
        last = campaigns.JobShares(id=name, step=totals.step, jobs=(*others, new))
        totals = totals.model_copy(update={"last": last})
        outcome = old, new, totals
        return totals

    TOTALS.update(books.store, campaign.name, changed)
    assert outcome
    return outcome


def measured_work(books: Books, campaign: Campaign, totals: campaigns.CampaignTotals) -> tuple[Fraction, str]:
    """Returns the work per event and its basis. Runs are read afresh, so that a void counts at once."""
    pricer = books.pricer()
    works = (
        work_of_event(pricer, runs[sample.run_key], sample.events, sample.power)
        for batch in chunked(reversed(totals.samples), 2 * campaigns.MAX_MEASURED)
        for runs in [follow(books.store, [sample.run_key for sample in batch])]
        for sample in batch
        if sample.run_key in runs
    )
    return campaigns.work_per_event(campaign, list(islice(filter(None, works), campaigns.MAX_MEASURED)))
